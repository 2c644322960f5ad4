"""Looking at what is applied."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from agentsd.compiler.revision import Manifests
from agentsd.contracts.errors import AgentsdError, check_known
from agentsd.contracts.values import JsonObject
from agentsd.engines.deployments import Deployment
from agentsd.manifests.files import ProjectFiles
from agentsd.manifests.skill import Skill
from agentsd.reconciler.claims import authored, with_known_tools
from agentsd.service.core import Core
from agentsd.service.reloads import Reloads
from agentsd.service.reports import Reports
from agentsd.store.revisions import RevisionRecord

FilesState: TypeAlias = Literal["applied", "changed", "invalid"]


class AgentSummary(Struct, frozen=True):
    name: str
    description: str
    model: str
    skills: list[str]
    tools: list[str]
    triggers: list[str]
    stopped: bool


class SkillSummary(Struct, frozen=True):
    name: str
    description: str
    inputs: JsonObject
    steps: list[str]
    agents: list[str]


class Fingerprint(Struct, frozen=True):
    """What is applied, in a form that files elsewhere can be compared with."""

    environment: str
    revision: int
    """0 if nothing has been applied."""
    digest: str | None
    authored: str | None
    """Like `digest`, but leaving out what platform.lock says."""


class Status(Struct, frozen=True):
    environment: str
    revision: RevisionRecord | None
    files: FilesState
    server: bool
    reload: JsonObject | None
    """What the server's `--watch` made of the files, if it is watching."""
    runs: dict[str, int]
    """The unfinished runs, by status."""
    stopped: list[str]
    """The agents that are stopped."""
    workers: list[str] | None
    """The names of the server's workers, if it is on Temporal."""


class _Compared(NamedTuple):
    files: ProjectFiles
    digest: str | None
    state: FilesState


def stopped_agents(core: Core, live: Deployment) -> list[str]:
    return [name for name in live.revision.agents if live.identity(name) in core.deployments.stopped]


class Applied:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._compared: _Compared | None = None

    async def agents(self) -> Sequence[AgentSummary]:
        """The agents, with what each may use."""
        live = await self._core.applied()
        return await asyncio.to_thread(self._summaries, live, live.revision.agents)

    async def agent(self, name: str) -> AgentSummary:
        """An agent, with what it may use."""
        live = await self._core.applied()
        check_known("agent", name, live.revision.agents)
        return self._summaries(live, [name])[0]

    def _summaries(self, live: Deployment, names: Iterable[str]) -> list[AgentSummary]:
        triggers: dict[str, list[str]] = {}
        for name, trigger in live.revision.triggers.resources.items():
            triggers.setdefault(trigger.spec["agent"], []).append(name)
        summaries, stopped = [], set(stopped_agents(self._core, live))
        for name in names:
            agent, granted = live.revision.agents[name], live.granted(name)
            skills = [tool.removeprefix("skill.") for tool in granted if tool.startswith("skill.")]
            tools = [tool for tool in granted if not tool.startswith("skill.")]
            model, started_by = agent.model or "default", triggers.get(name, [])
            summaries.append(AgentSummary(name, agent.description, model, skills, tools, started_by, name in stopped))
        return summaries

    async def skills(self) -> Sequence[SkillSummary]:
        """The skills, with their inputs and the agents that may run them."""
        users: dict[str, list[str]] = {}
        for agent in await self.agents():
            for skill in agent.skills:
                users.setdefault(skill, []).append(agent.name)
        skills = (await self._core.applied()).revision.skills
        return await asyncio.to_thread(
            lambda: [
                SkillSummary(name, it.description, it.inputs, list(it.steps), users.get(name, []))
                for name, it in skills.items()
            ]
        )

    async def skill(self, name: str) -> JsonObject:
        """The skill's manifest, with its prompts in place."""
        from agentsd.reconciler.export import skill_manifest  # a run needs no YAML library

        return skill_manifest((await self._skills_with(name)).resources[name])

    async def inputs(self, name: str) -> JsonObject:
        """The schema of each of a skill's inputs."""
        return (await self._skills_with(name))[name].inputs

    async def _skills_with(self, name: str) -> Manifests[Skill]:
        skills = (await self._core.applied()).revision.skills
        check_known("skill", name, skills)
        return skills

    async def fingerprint(self) -> Fingerprint:
        """The environment, and the number and hashes of the applied revision."""
        environment, live = self._core.project.environment, await self._core.live()
        if live is None:
            return Fingerprint(environment, 0, None, None)
        return Fingerprint(
            environment, live.number, live.record.digest, await asyncio.to_thread(authored, live.revision)
        )

    async def files(self) -> FilesState:
        """How the files stand to the applied revision."""
        return await asyncio.to_thread(self._compare, await self._core.live())

    def _compare(self, live: Deployment | None) -> FilesState:
        digest, readings = live.record.digest if live else None, list[ProjectFiles]()
        if (last := self._compared) and last.digest == digest and last.files.unchanged():
            return last.state
        try:
            compiled = self._core.project.compile(on_read=readings.append)
        except AgentsdError:
            return "invalid"
        same = live and digest == with_known_tools(compiled, live.revision).digest
        state: FilesState = "applied" if same else "changed"
        self._compared = _Compared(readings[-1], digest, state)
        return state

    async def status(self) -> Status:
        """The applied revision, how the files stand to it, and the unfinished runs."""
        core = self._core
        live, serving = await core.live(), core.folder.server_lock.held
        runs = await Reports(core).unfinished() if live else {}
        reload = await core.shared(Reloads).latest() if serving else None
        record, stopped = (live.record, stopped_agents(core, live)) if live else (None, [])
        files, workers = await self.files(), core.folder.staff()
        return Status(core.project.environment, record, files, serving, reload, runs, stopped, workers)
