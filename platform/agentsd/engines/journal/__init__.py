"""The effect seam on the journal. Both engines execute runs with it, and differ only in which process does."""
