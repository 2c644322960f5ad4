"""Seeing a run through: following it to its end, or ending it."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Any

from agentsd.contracts.errors import Conflict
from agentsd.contracts.events import Event, Row
from agentsd.contracts.runs import ENDED, Run
from agentsd.contracts.waiting import wait_at_most
from agentsd.service.beginnings import Beginnings
from agentsd.service.drafts import Drafts
from agentsd.service.feed import follow
from agentsd.service.run_records import RunRecords, named_event
from agentsd.service.who import whoami
from agentsd.store.projections import STATUS_AFTER
from agentsd.store.runs import Cancel

_LOOK_AGAIN = 1.0


class RunFollowing(RunRecords):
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
                yield named_event(row, live)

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


def _is_due(run: Run) -> bool:
    now = datetime.now(UTC)
    return run.status == "waiting" and any(wait.answer or (wait.until and wait.until <= now) for wait in run.waits)
