"""Where a Toolset's tools can come from."""
