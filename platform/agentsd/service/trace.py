"""A run's events, folded into a tree of its steps, calls, waits and sub-agents."""

import asyncio
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.events import Event
from agentsd.contracts.models import Usage
from agentsd.contracts.values import Json
from agentsd.service.core import Core
from agentsd.service.log_messages import waiting_for
from agentsd.store.projections import STATUS_AFTER
from agentsd.store.runs import GetRun
from agentsd.store.timeline import RunEvents

_LAST_PART = re.compile(r"(\[\d+\]|\?|[/.@#!~][\w-]*|[\w-]+|.)$")
_ATTEMPT = re.compile(r"([#!@]\d+)+$")
_OPENS: dict[str, "Kind"] = {
    events.STEP_STARTED: "step",
    events.TOOL_STARTED: "tool",
    events.MODEL_STARTED: "model",
    events.WAIT_STARTED: "wait",
}
_CLOSES: dict[str, tuple["Kind", str]] = {
    events.STEP_FINISHED: ("step", "succeeded"),
    events.STEP_SKIPPED: ("step", "skipped"),
    events.STEP_FAILED: ("step", "failed"),
    events.TOOL_FINISHED: ("tool", "succeeded"),
    events.TOOL_FAILED: ("tool", "failed"),
    events.TOOL_DENIED: ("tool", "denied"),
    events.TOOL_ADMITTED: ("tool", "admitted"),
    events.MODEL_FINISHED: ("model", "succeeded"),
    events.MODEL_FAILED: ("model", "failed"),
    events.WAIT_FINISHED: ("wait", "ended"),
}

Kind = Literal["run", "step", "tool", "model", "wait", "retry", "recovery", "cache", "log"]


class Span(Struct, kw_only=True):
    kind: Kind
    name: str
    status: str | None = None
    run: str
    position: str | None
    started_at: datetime
    seconds: float | None = None
    attempt: int = 1
    arguments: Json = None
    result: Json = None
    error: str | None = None
    usage: Usage | None = None
    children: list["Span"] = []


class _RunTree:
    """Positions are paths, so a span's parent is the one whose position is the longest start of its own."""

    def __init__(self, event: Event, agent: str) -> None:
        name = " ".join(filter(None, (agent, event.data.get("skill"))))
        self.top = _span("run", name, event, status="queued", arguments=event.payload)
        self._spans: dict[tuple[Kind, str], Span] = {}
        self._attempts: dict[tuple[Kind, str], int] = {}
        self._callers: dict[str, Span] = {}

    def take(self, event: Event) -> None:
        data = event.data
        if event.type in STATUS_AFTER:
            self._change(event)
        elif event.type in _OPENS:
            self._open(_OPENS[event.type], event).arguments = event.payload
        elif event.type in _CLOSES and (event.position or event.type != events.TOOL_ADMITTED):
            self._close(*_CLOSES[event.type], event)
        elif event.type == events.STEP_RETRYING:
            self.place(_span("retry", f"attempt {data['attempt']} in {data['pause']:g}s", event))
        elif event.type == events.CACHE_HIT:
            self.place(_span("cache", "from the cache", event, result=event.payload))
        elif event.type == events.LOG:
            line = _span("log", str(data.get("level")), event, result=event.payload)
            self._spans.get(("tool", event.position or ""), self.top).children.append(line)

    def place(self, span: Span, position: str | None = None) -> None:
        position, parent = position or span.position or "", None
        while position and not parent:
            parent = self._spans.get(("step", position))
            cut = _LAST_PART.search(position)
            assert cut
            position = position[: cut.start()]
            if not parent and cut[0][0] in "/.":
                parent = self._callers.get(_ATTEMPT.sub("", position))
        (parent or self.top).children.append(span)

    def _change(self, event: Event) -> None:
        top = self.top
        if event.type == events.RUN_RELEASED:
            top.children.append(_span("recovery", "interrupted, and left for another process", event))
        elif event.type == events.RUN_REOPENED:
            top.children.append(_span("recovery", "resumed after it had failed", event))
        elif event.type == events.RUN_CLAIMED and top.status == "running":
            top.children.append(_span("recovery", "recovered after its process died", event))
        top.status, top.error, top.result = STATUS_AFTER[event.type], event.data.get("error"), event.payload
        top.usage, top.seconds = msgspec.convert(event.data.get("usage", {}), Usage), _since(top, event)

    def _open(self, kind: Kind, event: Event) -> Span:
        position, data = event.position or "", event.data
        name = waiting_for(data) if kind == "wait" else data.get(kind, position.rpartition("/")[2])
        span = _span(kind, name, event, status="unfinished")
        earlier = self._spans.pop((kind, position), None)
        if earlier and earlier.status == "unfinished":
            earlier.status = "interrupted"
        # The call that follows an approval has a `!` too, and so attempts are counted, not read from the position.
        call = kind, re.sub(r"([#!]\d+)+$", "", position)
        span.attempt = self._attempts[call] = self._attempts.get(call, 0) + 1
        self.place(span)
        self._spans[kind, position] = span
        if kind == "model" or event.type == events.TOOL_ADMITTED:
            self._callers[_ATTEMPT.sub("", position)] = span
        return span

    def _close(self, kind: Kind, status: str, event: Event) -> None:
        span, data = self._spans.get((kind, event.position or "")), event.data
        if span and (span.status == "unfinished" or kind == "step"):
            span.seconds = _since(span, event)
        else:
            span = self._open(kind, event)
        span.status = "tolerated" if data.get("tolerated") else data.get("decision", status)
        span.error, span.name = data.get("error"), data.get(kind, span.name)
        span.usage = msgspec.convert(data["usage"], Usage) if "usage" in data else None
        if status == "admitted":
            span.arguments = event.payload
        else:
            span.result = event.payload


def _span(kind: Kind, name: str, event: Event, **fields: Json) -> Span:
    return Span(kind=kind, name=name, run=event.run or "", position=event.position, started_at=event.at, **fields)


def _since(span: Span, event: Event) -> float:
    return (event.at - span.started_at).total_seconds()


def fold(history: Iterable[Event], name_of: Callable[[str], str]) -> dict[str, Span]:
    """Each run's tree, by its id."""
    trees: dict[str | None, _RunTree] = {}
    for event in history:
        if event.type == events.RUN_QUEUED:
            trees[event.run] = _RunTree(event, name_of(event.agent or ""))
        elif event.type == events.CHILD_STARTED:
            child = trees.get(event.data["run"])
            apart = _span("run", f"{event.data['agent']}, in the background", event)
            apart.run = event.data["run"]
            trees[event.run].place(child.top if child else apart, event.position)
        elif event.run in trees:
            trees[event.run].take(event)
    return {tree.top.run: tree.top for tree in trees.values()}


async def trace(core: Core, run_id: str) -> Span:
    live = await core.current()
    run = await core.store.ask(GetRun(run_id))
    history = map(Event.of, await core.store.ask(RunEvents(run.root)))
    top = (await asyncio.to_thread(fold, history, live.name))[run.id]
    top.status = "interrupted" if run.interrupted else top.status
    return top
