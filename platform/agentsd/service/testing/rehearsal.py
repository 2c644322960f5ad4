"""Makes one test's run: the real runtime and gate, on a store and workspaces that are thrown away."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.runs import Heritage, Origin, Run, Task, new_run_id
from agentsd.contracts.values import JsonObject, encode
from agentsd.engines.deployments import Deployment
from agentsd.engines.intake import check_request
from agentsd.manifests.test import Test
from agentsd.service.platform import Platform
from agentsd.service.testing.script import Script
from agentsd.service.testing.stage import Stage
from agentsd.service.testing.stand_ins import ScriptedGateway, stand_in
from agentsd.service.waits import is_open
from agentsd.tools.plots import Plot
from agentsd.triggers.starters import Declared


class Rehearsal:
    def __init__(self, platform: Platform, deployment: Deployment, test: Test) -> None:
        self.platform = platform
        self.deployment = deployment
        self._test = test
        self._run_id = test.run.id or new_run_id()
        self.undecided = list(test.decisions)

    @classmethod
    @asynccontextmanager
    async def prepared(cls, stage: Stage, test: Test, script: Script, *, live: bool) -> "AsyncIterator[Rehearsal]":
        async with stage.fresh() as core:
            if not live:
                core.gateway = ScriptedGateway(core.secrets, script)
            deployment = await core.current()
            deployment.territory = stage.territory(core)
            await stand_in(deployment, core.sources, script, test.real)
            yield cls(Platform(core), deployment, test)

    def workspace(self, name: str, user: str | None) -> Path:
        agent = self.deployment.revision.agents[name]
        return self.deployment.territory.workspace(Plot.of(agent, name, user, self._run_id))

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
            file = self.workspace(origin.agent, origin.user) / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8", newline="")

        run_id, first = self._run_id, (encode(replace(origin, rehearsal="test")), encode(task))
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
