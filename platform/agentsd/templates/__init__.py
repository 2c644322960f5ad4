"""Sandboxed Jinja."""
