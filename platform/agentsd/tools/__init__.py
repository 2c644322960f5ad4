"""The tool catalog, the gate in front of it, and the sources of tools."""
