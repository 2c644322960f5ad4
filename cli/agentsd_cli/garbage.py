"""How often garbage is collected. Python's default is so often that it slows both imports and runs."""

import gc


def collect_rarely() -> None:
    gc.set_threshold(300_000, 20, 20)


def collect_briefly() -> None:
    """For a server, whose event loop stands still meanwhile. Older objects are looked at no more often."""
    gc.set_threshold(100_000, 60, 20)
