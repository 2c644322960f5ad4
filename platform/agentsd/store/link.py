"""A process's way to the store: the requests that it has made, kept until they are answered."""

import itertools
import secrets
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import msgspec

from agentsd.contracts.errors import InvalidInput, StoreError
from agentsd.contracts.events import Row
from agentsd.store import wire
from agentsd.store.peers import Job, Reply
from agentsd.store.requests import Listen, Request

Deliver: TypeAlias = Callable[[list[Row] | None], None]
"""Gets events as they are committed, or None if some may have been missed or a process has left."""


class Link(ABC):
    """When a connection is lost, the unanswered requests are sent on the next one, so no caller notices. News and
    replies come on other threads."""

    def __init__(self) -> None:
        self.clock: Callable[[], float] = time.monotonic
        self._name = secrets.token_hex(8)
        self._numbers = itertools.count()
        self._lock = threading.RLock()
        self._unanswered: dict[int, Job] = {}
        self._interest = Listen(frozenset(), everything=False)
        self._send: Callable[[int, Job], None] | None = None
        self._far = False
        """Whether `_send` leads to another process, where a request may take effect and its reply be lost."""
        self._closing = False
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._live, name="agentsd-link", daemon=True)

    def open(self, deliver: Deliver) -> None:
        self._deliver = deliver
        self._thread.start()

    @property
    @abstractmethod
    def served_elsewhere(self) -> bool:
        """Whether another process is the server."""

    @property
    def forsaken(self) -> bool:
        """Whether it has ended for good, and its process is giving up its runs for that reason."""
        return False

    @abstractmethod
    def _stay_linked(self) -> None:
        """Connect again and again until it is closing. Raises StoreError to give up."""

    @abstractmethod
    def _hang_up(self) -> None: ...

    def submit(self, request: Request[Any], reply: Reply) -> None:
        with self._lock:
            if isinstance(request, Listen):
                self._interest = request
            number = next(self._numbers)
            self._take(number, Job(request, partial(self._answer, number, reply), f"{self._name}.{number}"))

    def relay(self, job: Job) -> None:
        """Pass on another process's job, with its own receipt."""
        with self._lock:
            number = next(self._numbers)
            self._take(number, job._replace(reply=partial(self._answer, number, job.reply), relayed=True))

    def close(self) -> None:
        with self._lock:
            self._closing = True
            self._hang_up()
        self._thread.join()

    def _take(self, number: int, job: Job) -> None:
        if self._failure:
            return job.reply(None, self._failure)
        self._unanswered[number] = job._replace(resent=True) if self._send and self._far else job
        return self._send(number, job) if self._send else None

    def _answer(self, number: int, reply: Reply, result: Any, error: Exception | None) -> None:
        self._unanswered.pop(number, None)
        reply(result, error)

    def _live(self) -> None:
        failure = StoreError("the store is closed")
        try:
            self._stay_linked()
        except StoreError as error:
            failure = error
        with self._lock:
            self._failure = failure
            for job in list(self._unanswered.values()):
                job.reply(None, failure)

    def _attach(self, send: Callable[[int, Job], None], *, far: bool) -> None:
        with self._lock:
            self._send, self._far = send, far
            for number, job in sorted(self._unanswered.copy().items()):
                self._take(number, job)
            self.submit(self._interest, lambda *_: self._deliver(None))

    def _attach_far(self, write: Callable[[bytes], None]) -> None:
        def send(number: int, job: Job) -> None:
            try:
                write(wire.line(wire.write_request(number, job)))
            except UnicodeEncodeError:
                job.reply(None, InvalidInput("the request holds text that is not valid Unicode"))

        self._attach(send, far=True)

    def _detach(self) -> None:
        with self._lock:
            self._send = None

    def _hear(self, told: wire.Told) -> None:
        if told.number is None:
            if told.rows:
                self._deliver(told.rows)
        elif job := self._unanswered.get(told.number):
            job.reply(*_outcome(job, told))


def _outcome(job: Job, told: wire.Told) -> tuple[Any, Exception | None]:
    if told.error:
        return None, wire.read_error(*told.error)
    try:
        return wire.read_result(job.request, told.result), None
    except msgspec.ValidationError as error:
        return None, wire.other_version(error)
