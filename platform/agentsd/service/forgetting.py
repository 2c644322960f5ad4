"""Forgets one user wholly: their runs, what agents remember of them, and the files that their runs made."""

import asyncio
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from agentsd.contracts.errors import AgentsdError, Conflict, NotFound
from agentsd.service.core import Core
from agentsd.service.runs import Runs
from agentsd.service.who import whoami
from agentsd.tools.plots import Plot, folder_of, workspaces_in

if TYPE_CHECKING:
    from agentsd.store.erasure import TheirRun

_ATTEMPTS = 5


class Forgotten(Struct, frozen=True, kw_only=True):
    """How much of a user's was removed."""

    runs: int
    events: int
    values: int
    items: int
    graph: int
    schedules: int
    copies: list[str]
    """Other copies of the store in the state folder. They may hold the user's text, and were left alone."""


async def forget(core: Core, user: str) -> Forgotten:
    """Files go before the rows that lead to them, so that doing this again completes what a kill cut short."""
    from agentsd.store import forgotten
    from agentsd.store.erasure import DeleteUser, RewriteFile, RunsOf

    await core.current()
    for _ in range(_ATTEMPTS):
        runs = await core.store.ask(RunsOf(user))
        await asyncio.gather(*(_cancel(core, root) for root in {run.root for run in runs if not run.ended}))
        await asyncio.to_thread(_remove, await _folders(core, user, runs))
        if counts := await core.store.ask(DeleteUser(user, [run.id for run in runs], whoami())):
            break
    else:
        raise Conflict("new runs keep starting for that user, so they are not forgotten yet; stop those, and try again")
    await asyncio.to_thread(forgotten.note, core.folder, user)
    await core.store.ask(RewriteFile())
    return Forgotten(
        runs=counts["runs"],
        events=counts["events"],
        values=counts["memory"],
        items=counts["items"],
        graph=counts["graph"],
        schedules=counts["schedules"],
        copies=sorted(str(path) for copy in ("replaced-*", "scratch-*") for path in core.folder.path.glob(copy)),
    )


async def _cancel(core: Core, root: str) -> None:
    with suppress(Conflict, NotFound):  # it ended meanwhile
        await Runs(core).cancel(root)


async def _folders(core: Core, user: str, runs: "list[TheirRun]") -> set[Path]:
    """Their own workspaces, and each run's artifacts and own folder, wherever the revision that it ran on had that."""
    folders = {workspaces_in(core.folder.path) / folder_of(user), *(core.folder.artifacts / run.root for run in runs)}
    deployments = {number: await core.deployments.numbered(number) for number in {run.revision for run in runs}}
    for run in runs:
        deployment = deployments[run.revision]
        agent = deployment.revision.agents.get(deployment.name(run.agent))
        if agent and agent.workspace_per_run:
            folders.add(deployment.territory.workspace(Plot.of(agent, run.agent, user, run.root)))
    return folders


def _remove(folders: set[Path]) -> None:
    for folder in folders:
        try:
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
        except OSError as error:
            raise AgentsdError(f"the user is not forgotten yet, since {folder} cannot be removed: {error}") from None
