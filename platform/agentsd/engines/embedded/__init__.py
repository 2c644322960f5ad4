"""The engine that runs in this process, on the store alone."""
