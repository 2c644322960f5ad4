"""The shortest ways to plan, apply and run, alike for a project that is open here and a server elsewhere."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from agentsd.contracts.events import Event
from agentsd.contracts.runs import Run

if TYPE_CHECKING:
    from agentsd.reconciler.plan import Plan
    from agentsd.service.revisions import Revisions
    from agentsd.service.runs import Runs
    from agentsd.store.revisions import RevisionRecord


class Shortcuts:
    runs: Runs

    if TYPE_CHECKING:

        @property
        def revisions(self) -> Revisions: ...

    async def plan(self, *, against: str | None = None) -> Plan:
        """What applying the files would change or, with a git ref, how they differ from that commit."""
        return await self.revisions.plan(against=against)

    async def apply(self, plan: Plan, *, force: bool = False) -> RevisionRecord | None:
        """Make a plan live, wholly or not at all. None if it changes nothing."""
        return await self.revisions.apply(plan, force=force)

    async def run(
        self,
        agent: str,
        message: str | None = None,
        *,
        skill: str | None = None,
        inputs: Mapping[str, object] | None = None,
        thread: str | None = None,
        user: str | None = None,
        attachments: Sequence[str | os.PathLike[str]] = (),
        on_event: Callable[[Event], None] | None = None,
    ) -> Run:
        """Run a skill or answer a message, and return once the run has ended or is left waiting."""
        stream = on_event is not None
        run = await self.runs.start(
            agent, message, skill=skill, inputs=inputs, thread=thread, user=user, attachments=attachments, stream=stream
        )
        return await self.runs.finish(run.id, on_event)
