"""The HTTP server: thin adapters over the service."""
