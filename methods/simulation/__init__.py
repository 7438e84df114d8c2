"""Simulated studies, and how well a design does in them."""
