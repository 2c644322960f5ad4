"""The runtimes that are compared. Each syncs a step's result to disk before the next step starts.

A module has `graphs(variant, folder)`, and may have `loop(variant, folder, url)`: async context managers that give
the functions to time. `cold(variant, folder)` gives the command that runs one step in a new process.
"""
