"""Simulate designs before one is fielded."""
