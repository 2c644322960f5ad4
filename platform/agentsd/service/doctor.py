"""Checks of a project and its state, each with what to do about it."""

import asyncio
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.project import Compiled
from agentsd.compiler.reach import Reach
from agentsd.compiler.revision import Revision
from agentsd.contracts.errors import AgentsdError, Failure
from agentsd.engines.deployments import Deployment
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.skill import ModelOptions
from agentsd.models.providers import endpoint
from agentsd.service.applied import stopped_agents
from agentsd.service.core import Core
from agentsd.service.health import Health
from agentsd.store.runs import ListRuns
from agentsd.tools.library import BUILTIN_SPECS

_LOW_SPACE, _NO_SPACE = 1 << 30, 64 << 20
_RUNS_EXAMINED = 10_000

Verdict = Literal["ok", "warning", "failed"]


class Check(Struct, frozen=True):
    name: str
    status: Verdict
    message: str
    remedy: str | None = None


async def examine(core: Core) -> list[Check]:
    compiled = live = None
    workers = core.folder.staff()
    try:
        compiled = await asyncio.to_thread(core.project.compile)
        checks = [Check("files", "ok", "the manifests are valid"), _lock(compiled)]
    except AgentsdError as error:
        first = error.diagnostics[0] if isinstance(error, ProjectError) else None
        message = f"{first.file}: {first.message}" if first else str(error)
        checks = [Check("files", "failed", message, "run `platform validate`, and fix what it lists")]
    try:
        checks += _folder(core.folder.path)
        if live := await core.live():
            checks += [Check("store", "ok", "it opens"), await _runs(core, live), *_stopped(core, live)]
        checks.append(_applied(compiled, live))
        checks += [] if workers is None else await _workers(core, workers)
    except (AgentsdError, OSError) as error:
        checks.append(Check("store", "failed", str(error), "if it is damaged, `platform restore` a backup"))
    if revision := compiled.revision if compiled else live and live.revision:
        needs = [*_secrets(core, revision), *_models(core, revision), *await _sandbox(revision)]
        needs += _extras(core, revision) if compiled else ()
        checks += needs if workers is None else map(_left_to_workers, needs)
    return checks + list(_env_file(core.project.root))


def _lock(compiled: Compiled) -> Check:
    if stale := compiled.stale_toolsets:
        return Check("lock", "warning", f"it is stale for: {', '.join(stale)}", "run `platform tools lock`")
    return Check("lock", "ok", "it matches the tools' code")


def _applied(compiled: Compiled | None, live: Deployment | None) -> Check:
    if live is None:
        return Check("applied", "warning", "nothing has been applied", "run `platform apply`")
    if compiled is None or compiled.revision.digest != live.record.digest:
        return Check("applied", "warning", f"the files differ from revision {live.number}", "run `platform plan`")
    return Check("applied", "ok", f"revision {live.number} matches the files")


def _folder(state: Path) -> Iterator[Check]:
    if state.exists() and (mode := state.stat().st_mode & 0o777) & 0o077:
        yield Check("state", "failed", f"{state} has mode {mode:o}, so others can look in", f"run `chmod 700 {state}`")
    elif state.exists():
        yield Check("state", "ok", f"{state} is private")
    free = shutil.disk_usage(next(folder for folder in (state, *state.parents) if folder.exists())).free
    if free >= _LOW_SPACE:
        yield Check("space", "ok", f"{free / 2**30:,.1f} GiB is free")
    else:
        remedy = "free some: runs pause on a full disk. `platform gc` makes room within the store"
        yield Check("space", "failed" if free < _NO_SPACE else "warning", f"only {free >> 20} MiB is free", remedy)


async def _runs(core: Core, live: Deployment) -> Check:
    runs = [
        run
        for status in ("queued", "running", "waiting")
        for run in await core.store.ask(ListRuns(_RUNS_EXAMINED, status=status))
        if run.id == run.root
    ]
    if doubtful := [run.id for run in runs if any(wait.kind == "unknown" and not wait.answer for wait in run.waits)]:
        remedy = f"find out whether it took effect, then `platform resume {doubtful[0]} --retry` or `--skip`"
        return Check("runs", "warning", f"waiting on a write whose outcome is unknown: {len(doubtful)}", remedy)
    if core.folder.server_lock.held:
        return Check("runs", "ok", "a server is running")
    interrupted, waiting = [run for run in runs if run.interrupted], [run for run in runs if run.status == "waiting"]
    if interrupted or waiting:
        message = f"{len(interrupted)} interrupted and {len(waiting)} waiting, and no server is running"
        return Check(
            "runs", "warning", message, f"run `platform serve`, or `platform resume {(interrupted + waiting)[0].id}`"
        )
    if live.revision.triggers:
        return Check("runs", "warning", "no server is running, so no trigger fires", "run `platform serve`")
    return Check("runs", "ok", "none is interrupted or waiting")


async def _workers(core: Core, workers: list[str]) -> list[Check]:
    if down := [it for it in (await Health(core).report()).down if it.part == "engine"]:
        return [Check("workers", "failed", f"{it.name}: {it.reason}", "see the server's log") for it in down]
    if not workers:
        return [Check("workers", "warning", "none takes runs", "start `platform worker`, or see its log")]
    return [Check("workers", "ok", f"{len(workers)} taking runs")]


def _left_to_workers(check: Check) -> Check:
    """What runs need is looked for on this machine, and they are executed on others."""
    if check.status != "failed":
        return check
    return replace(check, status="warning", message=f"{check.message}; that is on this machine, not on the workers")


def _stopped(core: Core, live: Deployment) -> Iterator[Check]:
    if names := stopped_agents(core, live):
        yield Check("agents", "warning", f"stopped: {', '.join(names)}", f"run `platform start {names[0]}`")


def _secrets(core: Core, revision: Revision) -> list[Check]:
    try:
        missing = {name: users for name, users in revision.secret_names().items() if not core.secrets.get(name)}
    except Failure as failure:
        return [Check("secrets", "failed", failure.message, "mend that, then see `platform secrets list`")]
    return [
        Check("secrets", "failed", f"{name} is not set, for {', '.join(users)}", f"run `platform secrets set {name}`")
        for name, users in missing.items()
    ] or [Check("secrets", "ok", "each that a manifest names is set")]


def _extras(core: Core, revision: Revision) -> Iterator[Check]:
    from agentsd.service.deploy.needs import Needs
    from agentsd.service.deploy.wheel import Release

    release = Release.running()
    for extra, use in Needs(revision).extras.items():
        if release.lacks(extra):
            remedy = f"run `pip install 'agentsd[{extra}]'`"
            yield Check("extras", "warning", f"`{extra}` is not installed, for {use}", remedy)


async def _sandbox(revision: Revision) -> list[Check]:
    from agentsd.tools.sandbox import bubblewrap

    confined: dict[str, set[str]] = {"shell.run": set(), "guide.run": set(), "code.execute": set()}
    unconfined: set[str] = set()
    reach = Reach(Catalog(revision, BUILTIN_SPECS))
    for agent in revision.agents:
        for tool in confined.keys() & reach.granted(agent):
            for granted in revision.policy(agent).about(tool):
                if granted.rule.allow:
                    (unconfined if granted.rule.sandbox == "none" else confined[tool]).add(agent)
    checks = []
    if unconfined:
        message = f"programs run unconfined for: {', '.join(sorted(unconfined))}"
        checks.append(Check("sandbox", "warning", message, "remove `sandbox: none` unless they need it"))
    if not any(confined.values()):
        return checks
    try:
        await asyncio.to_thread(bubblewrap.find)
    except bubblewrap.Unavailable as reason:
        remedy = "on Linux, install bubblewrap and let it make user namespaces"
        for tool in ("shell.run", "guide.run"):
            if refused := ", ".join(sorted(confined[tool])):
                return [*checks, Check("sandbox", "failed", f"{reason}, so {tool} is refused, for: {refused}", remedy)]
        return [*checks, Check("sandbox", "warning", f"{reason}, so code.execute uses Monty, a Python subset", remedy)]
    return [Check("sandbox", "ok", "programs run in bubblewrap"), *checks]


def _models(core: Core, revision: Revision) -> list[Check]:
    problems: dict[tuple[Verdict, str], dict[str, None]] = {}
    for agent, name, verdict in _models_needed(revision):
        try:
            for model in core.gateway.choose(name, revision.models):
                endpoint(model, model.model.partition("/")[0], core.secrets)
        except Failure as failure:
            problems.setdefault((verdict, failure.message), {})[agent] = None
    return [
        Check("models", verdict, f"a model cannot be called, for: {', '.join(agents)}", message)
        for (verdict, message), agents in problems.items()
    ] or [Check("models", "ok", "each agent that needs one has one")]


def _models_needed(revision: Revision) -> Iterator[tuple[str, str | None, Verdict]]:
    """Each agent and model, and how bad it is to lack it. An agent with skills may never be sent a message."""
    reach = Reach(Catalog(revision, BUILTIN_SPECS))
    messaged = {trigger.agent for trigger in revision.triggers.values() if trigger.skill is None}
    for name, agent in revision.agents.items():
        skills = [tool.removeprefix("skill.") for tool in reach.granted(name) if tool.startswith("skill.")]
        steps = [step for skill in skills for step in revision.skills[skill].steps.values()]
        needed = {step.model or agent.model for step in steps if isinstance(step, ModelOptions)}
        if name in messaged or not skills:
            needed.add(agent.model)
        yield from ((name, model, "failed") for model in needed)
        if agent.instructions and agent.model not in needed:
            yield name, agent.model, "warning"


def _env_file(root: Path) -> Iterator[Check]:
    def git_finds(*arguments: str) -> bool:
        command = ["git", "ls-files", *arguments, "--", ".env"]
        return bool(subprocess.run(command, cwd=root, capture_output=True, stdin=subprocess.DEVNULL).stdout)

    if not shutil.which("git"):
        return
    if git_finds("--cached"):
        remedy = "run `git rm --cached .env`, add it to .gitignore, and change the keys that it held"
        yield Check(".env", "failed", "git tracks it", remedy)
    elif git_finds("--others", "--exclude-standard"):
        yield Check(".env", "warning", "git does not ignore it", "add `.env` to .gitignore")
    elif (root / ".env").exists():
        yield Check(".env", "ok", "git does not track it")
