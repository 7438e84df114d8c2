"""A study's own report."""
