"""Prefect's plumbing: its server, its client, and steps as tasks."""
