"""Runs a project's tests against its files."""

import asyncio
import os
import statistics
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import Struct

from agentsd.compiler.project import Compiled
from agentsd.compiler.revision import Revision
from agentsd.contracts.errors import AgentsdError, NotFound, unknown
from agentsd.engines.deployments import Deployment
from agentsd.manifests.documents import Document
from agentsd.manifests.places import Problem
from agentsd.manifests.test import Test
from agentsd.reconciler.documents import files_between, read_contents
from agentsd.reconciler.project import OnRead, Project
from agentsd.service.core import Core
from agentsd.service.revisions import Revisions
from agentsd.service.testing.judge import objection
from agentsd.service.testing.rehearsal import Rehearsal
from agentsd.service.testing.script import Script
from agentsd.service.testing.stage import Stage
from agentsd.service.testing.verdict import mismatches
from agentsd.store.documents import ReadContents

_AT_ONCE = min(max(os.cpu_count() or 1, 4), 8)
"""Most of a test's time is DuckDB's, which runs outside the interpreter's lock."""


class Attempt(Struct, frozen=True):
    problems: list[str]
    seconds: float
    """How long the run took."""
    usd: float = 0.0


class Result(Struct, frozen=True):
    name: str
    file: str
    line: int
    passed: bool
    problems: list[str]
    seconds: float


class Figures(Struct, frozen=True):
    runs: int
    pass_rate: float
    usd: float
    """For one run, on average."""
    median_seconds: float
    problems: list[str]

    @classmethod
    def of(cls, attempts: Sequence[Attempt]) -> "Figures":
        return cls(
            len(attempts),
            sum(not it.problems for it in attempts) / len(attempts),
            statistics.fmean(it.usd for it in attempts),
            statistics.median(it.seconds for it in attempts),
            list(dict.fromkeys(problem for it in attempts for problem in it.problems)),
        )


class Evaluation(Struct, frozen=True):
    name: str
    file: str
    line: int
    now: Figures
    before: Figures | None
    """On the previous revision, if that has what the test starts from."""


class Baseline(NamedTuple):
    """An applied revision to compare the files with, and the contents of its Knowledge."""

    deployment: Deployment
    documents: list[bytes]


class Suite:
    def __init__(self, project: Project, compiled: Compiled, patterns: Sequence[str]) -> None:
        self._project = project
        self.compiled = compiled
        self._slots = asyncio.Semaphore(_AT_ONCE)
        names = [test.name for test, _ in compiled.tests]
        for pattern in patterns:
            if not any(fnmatchcase(name, pattern) for name in names):
                raise NotFound(unknown("test", pattern, names))
        self.tests = [it for it in compiled.tests if any(fnmatchcase(it[0].name, glob) for glob in patterns or "*")]

    @classmethod
    async def load(cls, project: Project, patterns: Sequence[str] = (), on_read: OnRead | None = None) -> "Suite":
        """Those whose names match. A stale `platform.lock` is refreshed first."""
        compiled = await asyncio.to_thread(project.compile, None, on_read)
        if compiled.stale_toolsets:
            core = Core(project, server=False)
            try:
                await Revisions(core).lock()
            finally:
                await core.close(0)
            compiled = await asyncio.to_thread(project.compile, None, on_read)
        return cls(project, compiled, patterns)

    async def run(self, on_result: Callable[[Result], None] = lambda _: None) -> list[Result]:
        """Offline: no model is called, and nothing outside is touched unless a test lists it as `real`."""

        async def one(test: Test, document: Document) -> Result:
            attempt = await self._attempt(stage, test, live=False)
            result = Result(test.name, *_place(document), not attempt.problems, attempt.problems, attempt.seconds)
            on_result(result)
            return result

        if not self.tests:
            return []
        async with self._stage(live=False) as stage:
            return await asyncio.gather(*(one(*it) for it in self.tests))

    async def baseline(self, core: Core) -> Baseline | None:
        """The last applied revision that differs from the files."""
        revisions = Revisions(core)
        for record in await revisions.history(2):
            applied = await revisions.get(record.number)
            if applied.revision.digest != self.compiled.revision.digest:
                digests = [it.digest for it in files_between(Revision({}), applied.revision) if it.digest]
                return Baseline(applied, list((await core.store.ask(ReadContents(digests))).values()))
        return None

    async def evaluate(
        self,
        repeat: int,
        judge: str | None,
        previous: Baseline | None,
        on_result: Callable[[Evaluation], None] = lambda _: None,
    ) -> list[Evaluation]:
        """On real models, each test so many times. Tools keep their stand-ins."""

        async def figures(stage: Stage, test: Test) -> Figures:
            attempts = (self._attempt(stage, test, live=True, judge=judge) for _ in range(repeat))
            return Figures.of(await asyncio.gather(*attempts))

        evaluations = []
        async with AsyncExitStack() as stack:
            stage, earlier, new = await stack.enter_async_context(self._stage(live=True)), None, set[str]()
            if previous:
                old = previous.deployment
                building = Stage.built(self._project, old.revision, old.includes, previous.documents, live=True)
                earlier = await stack.enter_async_context(building)
                new = self.compiled.revision.resources.keys() - old.revision.resources.keys()
            for test, document in self.tests:
                now = await figures(stage, test)
                starts = {f"Agent/{test.agent}", f"Skill/{test.skill}", f"Trigger/{test.trigger}"}
                before = await figures(earlier, test) if earlier and starts.isdisjoint(new) else None
                evaluations.append(Evaluation(test.name, *_place(document), now, before))
                on_result(evaluations[-1])
        return evaluations

    @asynccontextmanager
    async def _stage(self, *, live: bool) -> AsyncIterator[Stage]:
        revision = self.compiled.revision
        holders = self.compiled.contents
        documents = await asyncio.to_thread(read_contents, self._project.root, holders, Revision({}), revision)
        async with Stage.built(self._project, revision, list(self.compiled.includes), documents, live=live) as stage:
            yield stage

    async def _attempt(self, stage: Stage, test: Test, *, live: bool, judge: str | None = None) -> Attempt:
        script, criterion = Script(test, live=live), test.expect.judge if live else None
        async with self._slots, Rehearsal.prepared(stage, test, script, live=live) as rehearsal:
            began = time.monotonic()
            try:
                run = await rehearsal.run()
            except (AgentsdError, OSError) as error:
                return Attempt([*script.unanswered, str(error)], time.monotonic() - began)
            seconds, problems = time.monotonic() - began, list(dict.fromkeys(script.unanswered))
            if not problems:  # whatever else is wrong follows from those
                checking = mismatches(rehearsal, run, test.expect, self.compiled.vars, judged=bool(criterion))
                problems = [problem async for problem in checking] or list(script.leftovers())
            if run and criterion and not problems and (problem := await objection(rehearsal, run, criterion, judge)):
                problems.append(problem)
            return Attempt(problems, seconds, run.usage.usd if run else 0.0)


def _place(document: Document) -> tuple[str, int]:
    return document.file.path, document.diagnose(Problem(("name",), "")).line
