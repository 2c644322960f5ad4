"""Runs tools on this machine for a server elsewhere."""
