"""What a shell offers for a name: those in the project's files, and the ids of runs in this machine's state."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import typer

from agentsd.contracts.errors import AgentsdError
from agentsd_cli.session import LOCAL, Session

if TYPE_CHECKING:
    from agentsd.contracts.runs import Run, Status
    from agentsd.reconciler.project import Project

Offer = str | tuple[str, str]
"""A value, or a value and what to show beside it."""

_LATEST_RUNS = 30


def _completer(find: Callable[[Project, typer.Context], Iterable[Offer]]) -> Callable[[typer.Context], list[Offer]]:
    """Whatever is wrong with the project, the command will say so. Half a command line is no place for it."""

    def complete(context: typer.Context) -> list[Offer]:
        from agentsd.reconciler.project import Project

        session, options = Session(), context.find_root().params
        session.directory = options.get("directory")
        try:
            return list(find(Project(session.root, options.get("env")), context))
        except (AgentsdError, OSError):
            return []

    return complete


def named(*kinds: str) -> Callable[[typer.Context], list[Offer]]:
    def find(project: Project, _: typer.Context) -> Iterable[str]:
        keys = (key.partition("/") for key in project.draft().resources)
        return sorted({name for kind, _, name in keys if kind in kinds})

    return _completer(find)


@_completer
def environments(project: Project, _: typer.Context) -> Iterable[str]:
    return project.settings.environments


@_completer
def tests(project: Project, _: typer.Context) -> Iterable[str]:
    return (test.name for test, _ in project.compile().tests)


@_completer
def secrets(project: Project, _: typer.Context) -> Iterable[str]:
    return project.draft().secret_names()


@_completer
def tools(project: Project, _: typer.Context) -> Iterable[str]:
    from agentsd.compiler.catalog import Catalog
    from agentsd.tools.library import BUILTIN_SPECS

    return sorted(Catalog(project.draft(), BUILTIN_SPECS))


@_completer
def skills(project: Project, context: typer.Context) -> Iterable[str]:
    """Those of the agent on the command line, once it names one. An option is read before the arguments."""
    draft = project.draft()
    agent = next(filter(None, map(draft.agents.get, (context.params.get("agent") or "", *context.args))), None)
    return sorted(agent.skills if agent else draft.skills)


@_completer
def inputs(project: Project, context: typer.Context) -> Iterable[str]:
    skill = project.draft().skills.get(context.params.get("skill") or "")
    return (f"{name}=" for name in skill.inputs) if skill else ()


def runs(status: Status | None = None) -> Callable[[typer.Context], list[Offer]]:
    """A key press sends nothing over the network, so a server elsewhere has no runs to offer."""

    async def latest(project: Project, local: bool) -> Iterable[Run]:
        from agentsd.service.platform import Platform

        async with Platform.open(project, local=local) as platform:
            return await platform.runs.list(status=status, limit=_LATEST_RUNS, brief=True)

    def find(project: Project, context: typer.Context) -> Iterable[Offer]:
        import asyncio

        server = context.find_root().params.get("server")
        found = asyncio.run(latest(project, server == LOCAL)) if server in (None, LOCAL) else ()
        top = (run for run in found if not run.parent)
        return ((run.id, " ".join(filter(None, (run.agent, run.skill, run.status)))) for run in top)

    return _completer(find)


def templates() -> list[Offer]:
    from agentsd_cli.scaffold import TEMPLATES

    return [(name, template.summary) for name, template in TEMPLATES.items()]
