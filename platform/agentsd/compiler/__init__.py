"""Turns manifests into a checked, immutable, content-addressed revision."""
