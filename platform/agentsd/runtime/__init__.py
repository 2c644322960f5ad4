"""The one interpreter of skill graphs and agent loops. It is deterministic and does no I/O."""
