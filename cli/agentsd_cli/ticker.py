"""The line on a terminal that says what silent work is under way, and for how long."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_QUIET = 1.0
"""Quick work shows nothing, and nor does work that has just told of itself."""
_ERASE = "\r\x1b[K"


class Ticker:
    """It draws from a thread, since the work may hold the main one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._drawn = False
        self._paused = False
        self._last_heard = 0.0

    @contextmanager
    def showing(self, doing: str) -> Iterator[None]:
        began, ended = time.monotonic(), threading.Event()

        def tick() -> None:
            while not ended.wait(_QUIET):
                with self._lock:
                    now = time.monotonic()
                    if not (self._paused or ended.is_set()) and now - self._last_heard >= _QUIET:
                        self._drawn = True
                        _draw(f"{doing}… {now - began:.0f}s")

        threading.Thread(target=tick, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            self.give_way()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """While a person is asked something."""
        self._paused = True
        try:
            yield
        finally:
            self._paused = False

    def give_way(self) -> None:
        """Before anything else is written."""
        with self._lock:
            self._last_heard = time.monotonic()
            if self._drawn:
                self._drawn = False
                _draw("")


def _draw(text: str) -> None:
    with suppress(OSError):  # a terminal that has hung up
        os.write(2, (_ERASE + text).encode())
