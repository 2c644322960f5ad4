"""The kinds of manifest, and how they are read from a project's files."""
