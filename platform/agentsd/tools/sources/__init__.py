"""The sources of Toolsets. Each is a module of that name, with `open_source(toolset, resource, supplies)`."""
