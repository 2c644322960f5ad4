"""Making packs, and adding them to a project. All of it works on files alone, and needs no state."""
