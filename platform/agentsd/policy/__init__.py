"""Grants and budgets, as pure functions."""
