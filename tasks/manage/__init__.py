"""Start, plan, register, change and look at a study."""
