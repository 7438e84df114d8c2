"""Checks of logged propensities. They estimate nothing."""
