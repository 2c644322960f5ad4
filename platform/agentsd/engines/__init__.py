"""Engines perform the interpreter's effects durably."""
