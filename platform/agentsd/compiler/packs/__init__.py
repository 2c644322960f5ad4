"""Packs: signed sets of manifests from elsewhere, and what a project takes of them."""
