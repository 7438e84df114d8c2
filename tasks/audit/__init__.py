"""Audit one of our own studies."""
