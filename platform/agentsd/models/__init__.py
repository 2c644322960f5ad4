"""The model gateway: one request shape for every provider."""
