"""The HTTP API's operations, and a client for them."""
