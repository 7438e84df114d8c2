"""Ids and contact details, which stay out of the ledger."""
