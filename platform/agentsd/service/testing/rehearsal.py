"""Makes one test's run: the real runtime and gate, on a store and workspaces that are thrown away."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from agentsd.compiler.revision import Revision
from agentsd.contracts import events
from agentsd.contracts.runs import Heritage, Origin, Run, Task, new_run_id
from agentsd.contracts.values import JsonObject, encode
from agentsd.engines.deployments import Deployment
from agentsd.engines.intake import check_request
from agentsd.manifests.test import Test
from agentsd.reconciler.project import Project
from agentsd.service.core import Core
from agentsd.service.platform import Platform
from agentsd.service.testing.script import Script
from agentsd.service.testing.stand_ins import ScriptedGateway, stand_in
from agentsd.service.waits import is_open
from agentsd.store.revisions import AddRevision, RevisionRecord, StoredRevision
from agentsd.triggers.starters import Declared

_GRACE = 1.0


class Rehearsal:
    def __init__(self, platform: Platform, deployment: Deployment, test: Test) -> None:
        self.platform = platform
        self.deployment = deployment
        self._test = test
        self.undecided = list(test.decisions)

    @classmethod
    @asynccontextmanager
    async def prepared(
        cls, project: Project, revision: Revision, test: Test, script: Script, *, live: bool
    ) -> "AsyncIterator[Rehearsal]":
        with tempfile.TemporaryDirectory(prefix="agentsd-test-") as folder:
            core = Core(project, server=False, state=Path(folder))
            try:
                if not live:
                    core.gateway = ScriptedGateway(core.secrets, script)
                await core.store.ask(AddRevision(_stored(revision, project.environment)))
                deployment = await core.current()
                await stand_in(deployment, core.sources, script, test.real)
                yield cls(Platform(core), deployment, test)
            finally:
                await core.close(_GRACE)

    def workspace(self, agent: str) -> Path:
        return self.deployment.territory.workspace(agent, None)

    async def run(self) -> Run | None:
        """None if the trigger starts no run."""
        test, platform = self._test, self.platform
        started = datetime.fromisoformat(test.run.started_at) if test.run.started_at else datetime.now(UTC)
        started = started.replace(tzinfo=started.tzinfo or UTC)
        if (start := self._start(started)) is None:
            return None
        origin, task = start
        check_request(self.deployment, origin, task)
        for key, value in test.memory.items():
            await platform.memory.set(origin.agent, key, value, user=origin.user)
        for path, text in test.files.items():
            (self.workspace(origin.agent) / path).parent.mkdir(parents=True, exist_ok=True)
            (self.workspace(origin.agent) / path).write_text(text, "utf-8", newline="")

        run_id, first = test.run.id or new_run_id(), (encode(replace(origin, rehearsal="test")), encode(task))
        platform.core.store.append((started.timestamp(), run_id, run_id, origin.agent, events.RUN_QUEUED, None, *first))
        run = await platform.runs.finish(run_id)
        while self.undecided and (wait := next((it for it in run.waits if is_open(it)), None)):
            run = await platform.waits.decide(run.id, self.undecided.pop(0), call=wait.id, by="the test")
        await platform.core.finish_offshoots()
        return run

    def _start(self, started: datetime) -> tuple[Origin, Task] | None:
        test = self._test
        if test.trigger is None:
            origin = Origin(agent=test.agent or "", revision=1, skill=test.skill, thread=test.thread, user=test.user)
            return origin, Task(message=test.message, inputs=test.inputs or None)
        starter = Declared(self.deployment, test.trigger)
        event: JsonObject = {"scheduled_at": started.isoformat()} | test.event
        if starter.trigger.webhook:
            headers = {name.lower(): value for name, value in test.event.get("headers", {}).items()}
            event = {"body": None, "query": {}} | test.event | {"headers": headers}
        elif starter.trigger.event:
            event = {"channel": starter.trigger.event, "data": None} | test.event
        start = starter.prepare(event, Heritage())
        return start and (start.origin, start.task)


def _stored(revision: Revision, environment: str) -> StoredRevision:
    """Each agent gets a private workspace, so that no test touches the project's files."""
    resources = {
        key: replace(it, spec={name: it.spec[name] for name in it.spec if not name.startswith("workspace")})
        if key.startswith("Agent/")
        else it
        for key, it in revision.resources.items()
    }
    record = RevisionRecord(
        number=1,
        digest=revision.digest,
        project="test",
        environment=environment,
        applied_at=datetime.now(UTC),
        applied_by="the test",
        how="test",
        commit=None,
        committed_at=None,
        dirty=False,
        summary="",
    )
    identities = {key: key.partition("/")[2] for key in resources if key.startswith(("Agent/", "Trigger/"))}
    return StoredRevision(record, identities, [], Revision(resources).to_json())
