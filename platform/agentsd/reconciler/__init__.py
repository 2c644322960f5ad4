"""Compares the files with the applied revision, and applies the difference."""
