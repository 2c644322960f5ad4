"""Starting runs, seeing them through, and looking at them."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.contracts.events import Event, Row
from agentsd.contracts.runs import ENDED, Origin, Run, Standing, Status, Task
from agentsd.contracts.values import check_depth, plain
from agentsd.engines.deployments import Deployment
from agentsd.engines.intake import check_request
from agentsd.service.core import Core
from agentsd.service.feed import follow
from agentsd.service.who import whoami
from agentsd.store.projections import STATUS_AFTER
from agentsd.store.runs import Cancel, GetRun, ListRuns
from agentsd.store.timeline import Timeline

_LOOK_AGAIN = 1.0


class Runs:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def start(
        self,
        agent: str,
        message: str | None = None,
        *,
        skill: str | None = None,
        inputs: Mapping[str, object] | None = None,
        thread: str | None = None,
        user: str | None = None,
        stream: bool = False,
    ) -> Run:
        """Start a run on the applied revision, and return once it is on disk."""
        core = self._core
        deployment = await core.current()
        origin = Origin(agent=agent, revision=deployment.number, skill=skill, thread=thread, user=user, stream=stream)
        try:
            task = Task(message=message, inputs=plain(dict(inputs)) if inputs else None)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInput(f"the inputs are not JSON values: {error}") from None
        check_depth(task.inputs)
        check_request(deployment, origin, task)
        if core.store.failure:
            await core.store.acknowledged()
        run_id = core.engine.submit(deployment, origin, task)
        await core.store.acknowledged()
        now = time.time()
        return Run.of(run_id, run_id, origin, "queued", Standing(), None, now, now)

    async def finish(self, run_id: str, on_event: Callable[[Event], None] | None = None, after: int = 0) -> Run:
        """See a run through until it ends or is left waiting. With no server, this process executes it."""
        if on_event is None:
            return await self._see_through(run_id)
        ending = asyncio.create_task(self._see_through(run_id))
        try:
            async with aclosing(self._events(run_id, after, ending)) as stream:
                async for event in stream:
                    if event:
                        on_event(event)
            return ending.result()
        finally:
            ending.cancel()

    async def events(self, run_id: str, after: int = 0, *, idle: float | None = None) -> AsyncGenerator[Event | None]:
        """The events of a run and those that it calls, until it ends or is left waiting.

        With `idle`, it gives None whenever that many seconds pass without one.
        """
        run = await self.get(run_id)
        ending = asyncio.create_task(self._see_through(run.root, take_over=False))
        try:
            async with aclosing(self._events(run.root, after, ending, idle)) as stream:
                async for event in stream:
                    if event is None or run.id in (run.root, event.run):
                        yield event
            ending.result()
        finally:
            ending.cancel()

    async def get(self, run_id: str) -> Run:
        live = await self._core.current()
        return _named(await self._core.store.ask(GetRun(run_id)), live)

    async def list(
        self, agent: str | None = None, *, status: Status | None = None, limit: int = 50, before: str | None = None
    ) -> Sequence[Run]:
        """The newest first. `before` is the id of the last run of the page before."""
        identity = await self._core.identity(agent) if agent else None
        live = await self._core.live()
        return (
            [_named(run, live) for run in await self._core.store.ask(ListRuns(limit, identity, status, before))]
            if live
            else []
        )

    async def timeline(
        self,
        agent: str | None = None,
        *,
        run: str | None = None,
        types: Sequence[str] = (),
        limit: int = 200,
        before: int | None = None,
    ) -> Sequence[Event]:
        """The latest events, oldest first. A type may be a glob, or just its first word."""
        identity = await self._core.identity(agent) if agent else None
        root = (await self.get(run)).root if run else None
        live = await self._core.live()
        globs = tuple(glob if "." in glob or "*" in glob else f"{glob}.*" for glob in types)
        return (
            [_event(row, live) for row in await self._core.store.ask(Timeline(limit, identity, root, globs, before))]
            if live
            else []
        )

    async def cancel(self, run_id: str, *, by: str | None = None) -> Run:
        await self._core.current()
        request = Cancel(run_id, by or whoami())
        await self._core.store.ask(request)
        # Its owner may have let go of it just as it was told.
        while (run := await self._see_through(run_id, take_over=False)).status not in ENDED:
            with suppress(Conflict):
                await self._core.store.ask(request)
        return run

    async def _events(
        self, root: str, after: int, until: asyncio.Future[Any], idle: float | None = None
    ) -> AsyncGenerator[Event | None]:
        live = await self._core.current()
        async with aclosing(follow(self._core.store, root, after, until, idle)) as rows:
            async for row in rows:
                yield _event(row, live) if row else None

    async def _see_through(self, root: str, *, take_over: bool = True) -> Run:
        store, engine = self._core.store, self._core.engine
        if (working := engine.active.get(root)) and (ended := await asyncio.shield(working)):
            return ended
        changed = asyncio.Event()

        def notice(rows: Sequence[Row] | None) -> None:
            if rows is None or any(row[5] in STATUS_AFTER for row in rows):
                changed.set()

        with store.following(root, notice):
            while True:
                changed.clear()
                run = await self.get(root)
                unattended = run.interrupted or _is_due(run)
                if run.status in ENDED or (run.status == "waiting" and not unattended):
                    return run
                if unattended and engine.draining:
                    return run
                if unattended and not store.server and not store.served_elsewhere:
                    if not take_over:
                        return run
                    await engine.take_over(root)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_AGAIN):
                        await changed.wait()


def _is_due(run: Run) -> bool:
    now = datetime.now(UTC)
    return run.status == "waiting" and any(wait.answer or (wait.until and wait.until <= now) for wait in run.waits)


def _named(run: Run, live: Deployment) -> Run:
    return replace(run, agent=live.name(run.agent), waits=[replace(it, agent=live.name(it.agent)) for it in run.waits])


def _event(row: Row, live: Deployment) -> Event:
    event = Event.of(row)
    return replace(event, agent=live.name(event.agent)) if event.agent else event
