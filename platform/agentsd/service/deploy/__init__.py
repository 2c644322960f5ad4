"""Running a project away from its terminal: in the background, or on another machine."""
