"""What a worker and its server say to each other, beside the requests that any process makes of the store."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, TypeAlias

import msgspec
from msgspec import Struct

from agentsd.contracts.events import Row
from agentsd.store.fingerprints import Fingerprint, Fingerprints
from agentsd.store.folder import WORKER
from agentsd.store.peers import CONTROL
from agentsd.store.projections import RUNS
from agentsd.store.requests import EVENT_COLUMNS, Query, Request, sql_list

if TYPE_CHECKING:
    from agentsd.store.database import Reader

PATH = "/api/v1/workers/connect"
GOODBYE = 4000
"""The code with which a worker closes its connection for good."""
BEATS = 5
"""Each side gives this many signs of life in the time after which a worker would count as dead."""

SIGN_OF_LIFE = b"\n"

_FRAME_BYTES = 1 << 20

Verdict: TypeAlias = Literal["yours", "busy", "gone"]


class Hello(Struct, frozen=True):
    name: str
    version: str
    labels: list[str]
    heard: int | None
    """The last event that it was told of. None until a server has welcomed it."""


class Welcome(Struct, frozen=True, tag=True):
    namespace: str
    queue: str
    takeover: float
    heard: int


class Refusal(Struct, frozen=True, tag=True):
    reason: str
    dismissed: bool = False
    """Its runs have gone to others. It may come back under a new name, with nothing of what it had."""


class Lent(Struct, frozen=True):
    verdict: Verdict
    lanes: list[str] = []
    """Those in which the run has its turn already."""
    rows: list[Row] = []
    """The run's events, if the server has them at hand."""


class TakeRun(Request[Lent], frozen=True):
    """Become the owner of a run that is on offer. The server's engine answers this and the next three, not the store,
    and sending one twice does no harm."""

    root: str
    leg: int


class EnterLane(Request[None], frozen=True):
    root: str
    lane: str
    width: int
    party: str | None


class LeaveLane(Request[None], frozen=True):
    root: str
    lane: str


class TakingRuns(Request[None], frozen=True):
    """Whether the worker is asking Temporal for runs, and reaches it."""

    taking: bool


class OnWorkers(Query[list[tuple[str, str]]], frozen=True):
    """Each run that a worker owns, oldest first, with that worker."""

    needs = (RUNS,)

    def run(self, db: Reader) -> list[tuple[str, str]]:
        return db.rows(
            "SELECT id, standing ->> 'owner' AS owner FROM runs "
            "WHERE id = root AND status IN ('queued', 'running') AND starts_with(owner, ?) ORDER BY first_seq",
            WORKER,
        )


class Missed(Query[list[Row]], frozen=True):
    """The events that every process is sent, since this one."""

    after: int

    def run(self, db: Reader) -> list[Row]:
        clause = f"seq > ? AND type IN {sql_list(sorted(CONTROL))}"
        return db.rows(f"SELECT {EVENT_COLUMNS} FROM events WHERE {clause} ORDER BY seq", self.after)


class Framing:
    """One end of one connection. A message may be larger than a server or a proxy lets a frame be.

    The fingerprints that the other end lacks go ahead of each batch, so it can mask a secret before it hears of
    anything that was done with it. They are the only lines that hold a list.
    """

    def __init__(self, fingerprints: Fingerprints) -> None:
        self._fingerprints = fingerprints
        self._shared = 0
        self._parts: list[bytes] = []

    def frames(self, lines: list[bytes]) -> Iterator[bytes]:
        if news := self._fingerprints.known[self._shared :]:
            self._shared += len(news)
            lines = [msgspec.json.encode(news) + b"\n", *lines]
        stream = b"".join(lines)
        return (stream[start : start + _FRAME_BYTES] for start in range(0, len(stream), _FRAME_BYTES))

    def completed_by(self, frame: bytes) -> Iterator[bytes]:
        self._parts.append(frame)
        if b"\n" in frame:
            *lines, rest = b"".join(self._parts).split(b"\n")
            self._parts = [rest]
            for line in filter(None, lines):
                if line.startswith(b"["):
                    self._fingerprints.learn(msgspec.json.decode(line, type=list[Fingerprint]))
                else:
                    yield line
