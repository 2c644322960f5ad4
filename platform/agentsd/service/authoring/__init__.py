"""What the built-in host works with: its manifests, its tools, and the drafts that it makes."""
