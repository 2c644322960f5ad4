"""The engine for several machines: Temporal brings each run to a worker, which executes it on the server's journal."""
