"""Starting runs, seeing them through, and looking at them."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

import msgspec
from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import Conflict, InvalidInput, unknown
from agentsd.contracts.events import Event, Row
from agentsd.contracts.runs import ENDED, Attachment, Origin, Run, Standing, Status, Task
from agentsd.contracts.values import JsonObject
from agentsd.contracts.waiting import wait_at_most
from agentsd.engines.deployments import Deployment
from agentsd.engines.intake import check_request
from agentsd.service.attached import gather_attachments
from agentsd.service.beginnings import Beginnings
from agentsd.service.core import Core
from agentsd.service.drafts import Drafts
from agentsd.service.feed import follow
from agentsd.service.given import given_json
from agentsd.service.repeats import Repeats
from agentsd.service.who import current_trace, whoami
from agentsd.store.projections import STATUS_AFTER
from agentsd.store.runs import Cancel, GetRun, ListRuns
from agentsd.store.timeline import LastSeq, RunEvents, Timeline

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
        attachments: Sequence[Attachment | str | os.PathLike[str]] = (),
        stream: bool = False,
        detached: bool = False,
        dry_run: bool = False,
    ) -> Run:
        """Start a run on the applied revision, and return once it is on disk.

        A detached run is left for the server, or for whichever process resumes it.
        """
        given = await given_json(dict(inputs), "the inputs are not JSON values") if inputs else None
        deployment = await self._core.current()
        origin = Origin(
            agent=agent,
            revision=deployment.number,
            skill=skill,
            thread=thread,
            user=user,
            stream=stream,
            rehearsal="dry" if dry_run else None,
        )
        attached = await gather_attachments(attachments)
        task = Task(message=message, inputs=given, attachments=attached)
        return await self.queue(deployment, origin, task, detached)

    async def create(
        self,
        agent: str,
        message: str | None = None,
        *,
        skill: str | None = None,
        inputs: JsonObject | None = None,
        thread: str | None = None,
        user: str | None = None,
        attachments: Sequence[Attachment] = (),
        wait: bool = False,
        stream: bool | None = None,
        dry_run: bool = False,
    ) -> Run:
        """Start a run, and answer once it is on disk or, with `wait`, once it has ended or is left waiting.

        `stream` has its models' text sent to those who follow it. By default that is so unless `wait` is.
        A dry run makes no call that would change something: each is a `tool.previewed` event instead.
        """
        stream = not wait if stream is None else stream
        run = await self.start(
            agent,
            message,
            skill=skill,
            inputs=inputs,
            thread=thread,
            user=user,
            attachments=attachments,
            stream=stream,
            dry_run=dry_run,
        )
        return await self.finish(run.id) if wait else run

    async def rerun(self, run_id: str, *, stream: bool = False) -> Run:
        """Start a run afresh with the same task, on the revision that is applied now. Every call is made anew."""
        run = await self.get(run_id)
        if run.parent:
            raise Conflict(f"the run {run.id} was started by the run {run.parent}; rerun that one")
        deployment = await self._core.current()
        origin = Origin(
            agent=run.agent,
            revision=deployment.number,
            skill=run.skill,
            tool=run.tool,
            thread=run.thread,
            user=run.user,
            stream=stream,
            rehearsal="dry" if run.dry_run else None,
        )
        return await self.queue(deployment, origin, await self.task(run.id))

    async def task(self, run_id: str) -> Task:
        """What a run was given: its message or inputs, and its attachments."""
        run = await self.get(run_id)
        rows = await self._core.store.ask(RunEvents(run.root, types=(events.RUN_QUEUED,)))
        return msgspec.json.decode(next(row[8] for row in rows if row[3] == run.id) or "{}", type=Task)

    async def queue(self, deployment: Deployment, origin: Origin, task: Task, detached: bool = False) -> Run:
        """The way in for every run that someone asks for."""
        core, repeats = self._core, self._core.shared(Repeats)
        if earlier := repeats.earlier_run():
            await core.store.acknowledged()
            return await self.get(earlier)
        origin = replace(origin, by=whoami(), trace=current_trace(), request=repeats.request)
        core.check_backlog()
        check_request(deployment, origin, task)
        if deployment.identity(origin.agent) in core.deployments.stopped:
            raise Conflict(f"the agent '{origin.agent}' is stopped; `platform start {origin.agent}` starts it")
        core.store.check_writable()
        run_id = core.engine.submit(deployment, origin, task, detached=detached)
        repeats.note_run(run_id)
        now = time.time()
        run = Run.of(run_id, run_id, origin, "queued", Standing(), None, now, now)
        if origin.stream:
            core.shared(Drafts).expect_reader(run_id)
            if working := core.engine.active.get(run_id):
                core.shared(Beginnings).keep(run, working)
        await core.store.acknowledged()
        return run

    async def finish(self, run_id: str, on_event: Callable[[Event], None] | None = None, after: int = 0) -> Run:
        """See a run through until it ends or is left waiting. With no server, this process executes it."""
        if on_event is None:
            return await self._see_through(run_id)
        ending = asyncio.create_task(self._see_through(run_id))
        try:
            async with aclosing(self._events(run_id, after, ending)) as stream:
                async for event in stream:
                    on_event(event)
            return ending.result()
        finally:
            ending.cancel()

    async def events(self, run_id: str, after: int = 0) -> AsyncGenerator[Event | Run]:
        """The events of a run and those that it calls, and last the run itself, once it has ended or is left waiting.

        A reply that is still being written comes from its start. If this process stops first, the run does not come.
        """
        run = self._core.shared(Beginnings).queued(run_id) or await self.get(run_id)
        ending = asyncio.create_task(self._see_through(run.root, take_over=False))
        try:
            async with aclosing(self._events(run.root, after, ending)) as stream:
                async for event in stream:
                    if run.id in (run.root, event.run):
                        yield event
            if not (ending.result().status in ("queued", "running") and self._core.engine.draining):
                yield ending.result() if run.id == run.root else await self.get(run.id)
        finally:
            ending.cancel()

    async def cursor(self, run_id: str) -> int:
        """What to give as `after` to get only the run's events from now on."""
        await self.get(run_id)
        return await self._core.store.ask(LastSeq())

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
        return await asyncio.to_thread(lambda: [_event(row, live) for row in rows if live])

    async def cancel(self, run_id: str) -> Run:
        """End a run, with all that it started."""
        run = await self.get(run_id)
        request = Cancel(run_id, whoami())
        if not (unfinished := await self._core.store.ask(request)):
            raise already_ended(run if run.status in ENDED else await self.get(run_id))
        while unfinished:  # an owner may let go of a run, or start another, just as it is told
            for root in unfinished:
                await self._see_through(root, take_over=False)
            unfinished = await self._core.store.ask(request)
        return await self.get(run_id)

    async def _events(self, root: str, after: int, until: asyncio.Future[Any]) -> AsyncGenerator[Event]:
        live = await self._core.current()
        drafts, known = self._core.shared(Drafts), self._core.shared(Beginnings).rows(root)
        async with aclosing(follow(self._core.store, drafts, root, after, until, known)) as rows:
            async for row in rows:
                yield _event(row, live)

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
                if unattended and (engine.draining or await self._is_held(run)):
                    return run
                if unattended and not store.server and not store.served_elsewhere:
                    if not take_over:
                        return run
                    await engine.take_over(root)
                await wait_at_most(changed, _LOOK_AGAIN)

    async def _is_held(self, run: Run) -> bool:
        """Whether its agent is stopped, so that nobody will take it."""
        identity = (await self._core.current()).identity(run.agent)
        return identity in self._core.deployments.stopped and run.hook is None


def already_ended(run: Run) -> Conflict:
    return Conflict(f"the run {run.id} has already ended: it {'was ' * (run.status == 'cancelled')}{run.status}")


def _event_types(pattern: str) -> list[str]:
    if found := [name for name in events.TYPES if fnmatchcase(name, pattern) or name.startswith(f"{pattern}.")]:
        return found
    raise InvalidInput(unknown("event type", pattern, events.TYPES))


def _is_due(run: Run) -> bool:
    now = datetime.now(UTC)
    return run.status == "waiting" and any(wait.answer or (wait.until and wait.until <= now) for wait in run.waits)


def _named(run: Run, live: Deployment) -> Run:
    return replace(run, agent=live.name(run.agent), waits=[replace(it, agent=live.name(it.agent)) for it in run.waits])


def _event(row: Row, live: Deployment) -> Event:
    event = Event.of(row)
    return replace(event, agent=live.name(event.agent)) if event.agent else event
