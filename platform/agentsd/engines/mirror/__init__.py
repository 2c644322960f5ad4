"""A worker's copies of the workspaces and artifacts that the server keeps."""
