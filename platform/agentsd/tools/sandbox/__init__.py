"""Runs programs for agents, confined to a workspace and within limits."""
