"""Toolsets written in Python."""
