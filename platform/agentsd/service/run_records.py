"""Looking at runs and their events, under the names that their agents have now."""

import asyncio
from collections.abc import Sequence
from fnmatch import fnmatchcase

import msgspec
from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import InvalidInput, unknown
from agentsd.contracts.events import Event, Row
from agentsd.contracts.runs import Run, Status, Task
from agentsd.engines.deployments import Deployment
from agentsd.service.core import Core
from agentsd.store.runs import GetRun, ListRuns
from agentsd.store.timeline import LastSeq, RunEvents, Timeline


class RunRecords:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def get(self, run_id: str) -> Run:
        """A run as it stands."""
        live = await self._core.current()
        return _named(await self._core.store.ask(GetRun(run_id)), live)

    async def list(
        self,
        agent: str | None = None,
        *,
        status: Status | None = None,
        limit: int = 50,
        before: str | None = None,
        brief: bool = False,
    ) -> Sequence[Run]:
        """Runs, the newest first. `before` is the id of the last run of the page before.

        With `brief`, an output of more than 20,000 bytes comes as text, cut to 5,000 characters.
        """
        identity = await self._core.identity(agent) if agent else None
        if not (live := await self._core.visible()):
            return []
        return [
            _named(run, live) for run in await self._core.store.ask(ListRuns(limit, identity, status, before, brief))
        ]

    async def timeline(
        self,
        agent: str | None = None,
        *,
        run: str | None = None,
        types: Sequence[str] = (),
        limit: int = 200,
        before: int | None = None,
        brief: bool = False,
    ) -> Sequence[Event]:
        """The latest events, oldest first. A type may be a glob, or just its first word.

        With `brief`, a payload of more than 20,000 bytes comes as text, cut to 5,000 characters.
        """
        identity = await self._core.identity(agent) if agent else None
        root = (await self.get(run)).root if run else None
        live = await self._core.visible()
        chosen = tuple(found for pattern in types for found in _event_types(pattern))
        rows = await self._core.store.ask(Timeline(limit, identity, root, chosen, before, brief)) if live else []
        return await asyncio.to_thread(lambda: [named_event(row, live) for row in rows if live])

    async def task(self, run_id: str) -> Task:
        """What a run was given: its message or inputs, and its attachments."""
        run = await self.get(run_id)
        rows = await self._core.store.ask(RunEvents(run.root, types=(events.RUN_QUEUED,)))
        return msgspec.json.decode(next(row[8] for row in rows if row[3] == run.id) or "{}", type=Task)

    async def cursor(self, run_id: str) -> int:
        """What to give as `after` to get only the run's events from now on."""
        await self.get(run_id)
        return await self._core.store.ask(LastSeq())


def _event_types(pattern: str) -> list[str]:
    if found := [name for name in events.TYPES if fnmatchcase(name, pattern) or name.startswith(f"{pattern}.")]:
        return found
    raise InvalidInput(unknown("event type", pattern, events.TYPES))


def _named(run: Run, live: Deployment) -> Run:
    return replace(run, agent=live.name(run.agent), waits=[replace(it, agent=live.name(it.agent)) for it in run.waits])


def named_event(row: Row, live: Deployment) -> Event:
    event = Event.of(row)
    return replace(event, agent=live.name(event.agent)) if event.agent else event
