"""A run as a caller sees it who wants an answer: its words as they come, and how it stands at the end."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

import anyio

from agentsd.contracts import events
from agentsd.contracts.errors import AgentsdError
from agentsd.contracts.events import Event
from agentsd.contracts.runs import Run, Wait
from agentsd.contracts.values import as_text
from agentsd.service.platform import Platform
from agentsd.service.waits import is_open

_OWN_TURN = re.compile(r"turn\d+(#\d+)?")
_LOOK_AGAIN = 0.5


@asynccontextmanager
async def tethered(
    platform: Platform, start: Coroutine[Any, Any, Run], is_welcome: Callable[[], bool]
) -> AsyncIterator[Run]:
    """A run that is cancelled with the task that started it. It goes on if that was the server's doing: because it
    stops, or the caller is no longer welcome."""
    starting = asyncio.create_task(start)
    try:
        yield await asyncio.shield(starting)
    except asyncio.CancelledError:
        with anyio.CancelScope(shield=True), suppress(AgentsdError):  # it was refused, or has ended
            run = await starting
            if is_welcome() and not platform.core.engine.draining:
                await platform.runs.cancel(run.id)
        raise


async def settled(platform: Platform, run_id: str) -> Run:
    """The run, once it has ended, needs a person, or is left for the server's next start."""
    while _sleeps(platform, run := await platform.runs.finish(run_id)):
        await asyncio.sleep(_LOOK_AGAIN)
    return run


async def follow(platform: Platform, run_id: str, after: int = 0) -> AsyncGenerator[Event | Run]:
    """Its events, and last what `settled` gives."""
    while True:
        run = None
        async with aclosing(platform.runs.events(run_id, after)) as items:
            async for item in items:
                if isinstance(item, Run):
                    run = item
                else:
                    after = after if item.type == events.MODEL_DELTA else item.seq
                    yield item
        if run is None or not _sleeps(platform, run):
            yield run or await platform.runs.get(run_id)
            return
        await asyncio.sleep(_LOOK_AGAIN)
        if not (platform.core.store.server or platform.served):
            await platform.runs.finish(run_id)  # nobody else would wake it


def _sleeps(platform: Platform, run: Run) -> bool:
    return run.status == "waiting" and not open_waits(run) and not platform.core.engine.draining


def open_waits(run: Run) -> list[Wait]:
    return list(filter(is_open, run.waits)) if run.status == "waiting" else []


def why_no_output(run: Run) -> str:
    """For a run that has not succeeded."""
    if run.status == "failed":
        return f"the run {run.id} failed: {run.error}"
    if run.status == "cancelled":
        return f"the run {run.id} was cancelled"
    if waits := open_waits(run):
        return f"the run {run.id} waits for {' and '.join(map(_wanted, waits))}; it goes on once a person has decided"
    return f"the run {run.id} is paused, since its agent or the server was stopped; it goes on when that is started"


def _wanted(wait: Wait) -> str:
    if wait.kind == "question":
        choices = " or ".join(map(repr, wait.arguments["choices"] or ()))
        return f"an answer to {wait.arguments['question']!r}" + (f" ({choices})" if choices else "")
    return f"approval of {wait.tool}" if wait.kind == "approval" else f"a decision on whether {wait.tool} took effect"


class Speech:
    """What the agent itself says, a paragraph for each turn. Its skills' steps and the agents it calls are silent."""

    def __init__(self, run_id: str) -> None:
        self._run_id = run_id
        self._turn: str | None = None
        self._length = 0
        self.turns = 0

    def hear(self, item: Event | Run) -> str:
        """The text that this adds."""
        if isinstance(item, Run):
            return as_text(item.output) if item.status == "succeeded" and not self.turns else ""
        if item.run != self._run_id or not _OWN_TURN.fullmatch(item.position or ""):
            return ""
        if item.type == events.MODEL_DELTA:
            return self._add(item.position, item.data["offset"], item.payload)
        if item.type == events.MODEL_FINISHED:  # a late or slow reader has missed pieces
            return self._add(item.position, 0, item.payload.get("content") or "")
        return ""

    def _add(self, turn: str | None, offset: int, text: str) -> str:
        known = self._length if turn == self._turn else 0
        if offset > known or not (new := text[known - offset :]):
            return ""
        self._turn, self._length, self.turns = turn, known + len(new), self.turns + (not known)
        return new if known or self.turns == 1 else f"\n\n{new}"
