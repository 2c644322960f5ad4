"""The parts of the visual skill editor."""
