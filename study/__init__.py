"""A study's state, read off its ledger, and what is due."""
