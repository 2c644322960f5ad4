"""A run's trace as rows, each with a bar on the run's own stretch of time."""

import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from agentsd.service.trace import Span

_GOING = ("queued", "running", "waiting")
_TROUBLE = ("failed", "denied", "tolerated", "interrupted", "rejected", "expired", "timeout")
_DECIDED = {"approve": "approved", "reject": "rejected", "answer": "answered", "retry": "retried", "skip": "skipped"}


class Bar(NamedTuple):
    key: str
    """It stays the same as the run goes on, so it can stand in a link."""
    span: Span
    depth: int
    step: str | None
    """The step of the run's own skill that it is part of."""
    status: str
    seconds: float | None
    left: float
    width: float

    @property
    def troubled(self) -> bool:
        return self.status in _TROUBLE or self.span.kind in ("retry", "recovery")


class Waterfall(NamedTuple):
    bars: list[Bar]
    seconds: float

    @property
    def steps(self) -> dict[str, str]:
        """The status of each step that has begun. One with a call that waits for a person is waiting."""
        own = {bar.span.name: bar.status for bar in self.bars if bar.depth == 0 and bar.span.kind == "step"}
        return own | {bar.step: "waiting" for bar in self.bars if bar.step and bar.status == "waiting"}


def waterfall_of(top: Span) -> Waterfall:
    going = top.status in _GOING
    length = max((datetime.now(UTC) - top.started_at).total_seconds() if going else top.seconds or 0, 0.001)

    def bars(span: Span, depth: int, step: str | None) -> Iterator[Bar]:
        start, status, seconds = (span.started_at - top.started_at).total_seconds(), span.status or "", span.seconds
        if going and status in ("unfinished", *_GOING):
            status, seconds = "waiting" if span.kind == "wait" or status == "waiting" else "running", length - start
        elif span.kind == "wait":
            status = "ended" if span.name.startswith("sleeping") else _DECIDED.get(status, status)
        left = min(100 * start / length, 99.6)
        width = min(max(100 * (seconds or 0) / length, 0.4), 100 - left)
        mark = zlib.crc32(f"{span.run} {span.position} {span.name * (span.kind == 'log')}".encode())
        key = f"{span.kind}-{start * 1e6:.0f}-{mark:x}"
        yield Bar(key, span, depth, step, status, seconds, round(left, 2), round(width, 2))
        for child in span.children:
            yield from bars(child, depth + 1, step)

    found = [bar for span in top.children for bar in bars(span, 0, span.name if span.kind == "step" else None)]
    return Waterfall(found, length)
