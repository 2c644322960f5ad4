"""Changes a value in a YAML file, and no more of its text than that takes."""
