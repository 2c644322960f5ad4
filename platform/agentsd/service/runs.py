"""Starting runs. The facade's bases follow them and look at them."""

import asyncio
import os
import time
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from agentsd.contracts.errors import Conflict
from agentsd.contracts.runs import Attachment, Origin, Run, Standing, Task
from agentsd.contracts.values import JsonObject
from agentsd.engines.deployments import Deployment
from agentsd.engines.intake import check_request
from agentsd.service.attachments import gather_attachments
from agentsd.service.beginnings import Beginnings
from agentsd.service.drafts import Drafts
from agentsd.service.given import given_json
from agentsd.service.repeats import Repeats
from agentsd.service.run_following import RunFollowing
from agentsd.service.who import current_trace, whoami


class Runs(RunFollowing):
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

    async def queue(self, deployment: Deployment, origin: Origin, task: Task, detached: bool = False) -> Run:
        """The way in for every run that someone asks for."""
        core, repeats = self._core, self._core.shared(Repeats)
        masked = await asyncio.to_thread(core.secrets.encode, task) if task.attachments else None
        if earlier := repeats.earlier_run():
            await core.store.acknowledged()
            return await self.get(earlier)
        origin = replace(origin, by=whoami(), trace=current_trace(), request=repeats.request)
        core.check_backlog()
        check_request(deployment, origin, task)
        if deployment.identity(origin.agent) in core.deployments.stopped:
            raise Conflict(f"the agent '{origin.agent}' is stopped; `platform start {origin.agent}` starts it")
        core.store.check_writable()
        run_id = core.engine.submit(deployment, origin, task, detached=detached, masked=masked)
        repeats.note_run(run_id)
        now = time.time()
        run = Run.of(run_id, run_id, origin, "queued", Standing(), None, now, now)
        if origin.stream:
            core.shared(Drafts).expect_reader(run_id)
            if working := core.engine.active.get(run_id):
                core.shared(Beginnings).keep(run, working)
        await core.store.acknowledged()
        return run
