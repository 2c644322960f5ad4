"""Threads for tools that block. The standard pool joins its threads at exit, so a hung call would hold that up."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import Empty, SimpleQueue

_IDLE_SECONDS = 30.0


class Threads:
    """A pool of daemon threads that grows with the calls in flight, and shrinks to nothing when idle."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[object], Callable[[], object]]] = SimpleQueue()
        self._lock = threading.Lock()
        self._threads = 0
        self._unfinished = 0

    def run(self, function: Callable[[], object]) -> asyncio.Future[object]:
        """Call the function on a thread, at once: its intent is on disk and its clock is running."""
        future: Future[object] = Future()
        with self._lock:
            if self._threads <= self._unfinished:
                threading.Thread(target=self._work, name="agentsd-tool", daemon=True).start()
                self._threads += 1
            self._unfinished += 1
        self._jobs.put((future, partial(contextvars.copy_context().run, function)))
        return asyncio.wrap_future(future)

    def _work(self) -> None:
        while True:
            try:
                self._perform(*self._jobs.get(timeout=_IDLE_SECONDS))
            except Empty:
                with self._lock:
                    if self._threads > self._unfinished:
                        self._threads -= 1
                        return

    def _perform(self, future: Future[object], function: Callable[[], object]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)
        with self._lock:
            self._unfinished -= 1
