"""Other protocols than the REST API. Each is an adapter over the same facades, tokens and limits."""
