"""The ledger: its typed entries, their hash chain, and the database and bundle that hold them."""
