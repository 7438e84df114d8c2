"""Bring the roster and the opt-outs into the ledger."""
