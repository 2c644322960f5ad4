"""Finds, before any run, the mistakes that no single field shows."""
