"""Gives each call on a worker the files that it needs, and has the server keep what it changed before it ends."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import cast
from weakref import WeakKeyDictionary, WeakSet

from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import Failure
from agentsd.contracts.values import JsonObject, digest
from agentsd.contracts.waiting import in_thread
from agentsd.engines.deployments import Deployment
from agentsd.engines.journal.run import ActiveRun
from agentsd.engines.mirror.courier import Courier
from agentsd.engines.mirror.latecomers import Latecomer
from agentsd.engines.mirror.mirrors import Mirror, Visit, described, require_kept
from agentsd.engines.mirror.needs import EVERYTHING, PROGRAMS, Need, file_arguments, needs, roams
from agentsd.engines.mirror.protocol import Place
from agentsd.engines.mirror.territories import Mirrored, Nowhere
from agentsd.store.folder import StateFolder
from agentsd.tools import artifacts
from agentsd.tools.context import Caller, Context
from agentsd.tools.plots import Plot
from agentsd.tools.sandbox.clearing import empty
from agentsd.tools.sandbox.runner import result_of
from agentsd.tools.sandbox.supervised import Outcome
from agentsd.tools.territory import Borders, Territory
from agentsd.tools.tool import CallContext, Tool

_Call = Callable[[JsonObject, CallContext], Awaitable[object]]
SWEEP_EVERY = 30.0


class WorkerFiles:
    def __init__(self, url: str, token: str, folder: StateFolder) -> None:
        self._folder = folder
        self._courier = Courier(url, token, folder)
        self._reach: WeakKeyDictionary[Deployment, dict[str, frozenset[str] | None]] = WeakKeyDictionary()
        """For each tool, the arguments that name files, or None if it roams."""
        self._territories: WeakKeyDictionary[Deployment, Territory] = WeakKeyDictionary()
        self._mirrors: dict[str | Plot | None, dict[Path, Mirror]] = {}
        """By the top run or the user's plot that they belong to. Those under None are shared, and stay."""
        self._runs: WeakSet[ActiveRun] = WeakSet()
        self._sweeper: asyncio.Task[None] | None = None
        self._home = folder.path.resolve()

    async def prepare(self, run: ActiveRun, tool: Tool, arguments: JsonObject) -> tuple[Caller, Tool]:
        """The caller and the tool as they are on a worker. From now on the paths in the arguments resolve rightly."""
        self._runs.add(run)
        deployment, name = run.deployment, tool.spec.name
        reach = self._reach.setdefault(deployment, {})
        if name not in reach:
            reach[name] = None if roams(tool, deployment.revision) else file_arguments(tool, deployment.revision)
        tool = replace(tool, call=partial(self._keeping_artifacts, run, tool.call))
        if (names := reach[name]) is not None and tool.takes_context:
            late = Latecomer(partial(self._workspace, run))
            return run.caller._replace(territory=late), replace(tool, call=partial(late.around, tool.call))
        if names is not None and not (name.startswith("fs.") or any(map(arguments.get, names))):
            return run.caller._replace(territory=Nowhere()), tool

        if deployment not in self._territories:
            borders = await self._courier.ask("borders", deployment.number, Borders)
            self._territories[deployment] = Territory.within(borders)
        place, mirror = self._workspace(run)
        if names is None:
            tool = _roaming(tool, mirror, place)
        else:
            await mirror.refresh(place, Need(needs(name, names, arguments)[0].paths, content=0))
            tool = replace(tool, call=partial(self._with_named_files, run, tool, names))
        territory = Mirrored(self._territories[deployment], mirror.copy, deployment.territory.private)
        return run.caller._replace(territory=territory), tool

    async def adopt(self, run: ActiveRun, result: str, maker: str | None) -> list[JsonObject] | None:
        """Like `artifacts.adopt`."""
        self._runs.add(run)
        with suppress(Failure):
            if maker and (names := artifacts.named_in(result)):
                place, mirror = self._artifacts(maker)
                await mirror.refresh(place, Need(names))
            if found := await artifacts.adopt(self._folder, result, maker, run.root):
                await self._save_artifacts(run, found)
            return found
        return None

    async def aclose(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
        await self._courier.aclose()

    async def _keeping_artifacts(
        self, run: ActiveRun, call: _Call, arguments: JsonObject, context: CallContext
    ) -> object:
        """However the call ends. Artifacts that do not reach the server are not recorded."""
        recorded = cast(Context, context).recorded
        try:
            return await call(arguments, context)
        finally:
            if kept := [data for kind, data, _ in recorded if kind == events.ARTIFACT_KEPT]:
                try:
                    await self._save_artifacts(run, kept)
                except BaseException:
                    recorded.clear()
                    raise

    async def _save_artifacts(self, run: ActiveRun, kept: list[JsonObject]) -> None:
        place, mirror = self._artifacts(run.root)
        require_kept(await mirror.add(place, [it["name"] for it in kept]))

    async def _with_named_files(
        self, run: ActiveRun, tool: Tool, names: frozenset[str], arguments: JsonObject, context: CallContext
    ) -> object:
        need, kept = needs(tool.spec.name, names, arguments)
        if kept.paths:
            place, mirror = self._artifacts(run.root)
            await mirror.refresh(place, kept)
        place, mirror = self._workspace(run)
        if need.changes and tool.spec.name.startswith("fs."):
            change = partial(tool.call, arguments, context)
            return await mirror.alone(place, need, change, harmless=tool.spec.effect != "write")
        async with mirror.visit(place, need) as visit:
            result = await tool.call(arguments, context)
            if need.changes:
                require_kept(await mirror.save(visit))
            return result

    def _workspace(self, run: ActiveRun) -> tuple[Place, Mirror]:
        plot = run.caller.plot
        top = self._home / "mirrors" / digest([bool(plot.declared), plot.path])[:32]
        place = Place(run.deployment.number, run.caller.agent, plot.run, plot.user)
        return place, self._mirror(plot.run or (plot if plot.user else None), top)

    def _artifacts(self, root: str) -> tuple[Place, Mirror]:
        return Place(0, None, root), self._mirror(root, self._folder.artifacts / root)

    def _mirror(self, holder: str | Plot | None, top: Path) -> Mirror:
        self._sweeper = self._sweeper or asyncio.create_task(self._sweep())
        mirrors = self._mirrors.setdefault(holder, {})
        if top not in mirrors:
            mirrors[top] = Mirror(top, self._courier)
        return mirrors[top]

    async def _sweep(self) -> None:
        """Keep removing the copies that belong to runs and users that have left. One may return, so they move first."""
        while True:
            await asyncio.sleep(SWEEP_EVERY)
            left = self._mirrors.keys() - {None, *(it for run in self._runs for it in (run.root, run.caller.plot))}
            with suppress(OSError), self._folder.scratch() as trash:
                copies = [mirror.copy for holder in left for mirror in self._mirrors.pop(holder).values()]
                for folder in (it for copy in copies for it in (copy.top, copy.siding)):
                    with suppress(OSError):
                        folder.rename(Path(trash, folder.name))
                await in_thread(empty, Path(trash))


def _roaming(tool: Tool, mirror: Mirror, place: Place) -> Tool:
    """The workspace comes during its turn, before the intent is recorded, so a crash meanwhile leaves no doubt."""
    visit: Visit

    @asynccontextmanager
    async def turn() -> AsyncIterator[None]:
        nonlocal visit
        async with AsyncExitStack() as stack:
            if tool.turn:
                await stack.enter_async_context(tool.turn())
            visit = await stack.enter_async_context(mirror.visit(place, EVERYTHING))
            yield

    async def call(arguments: JsonObject, context: CallContext) -> object:
        result = await tool.call(arguments, context)
        refused = await mirror.save(visit)
        if refused and tool.spec.name in PROGRAMS:
            return result_of(Outcome(**cast(JsonObject, result), stopped=None), described(refused))
        require_kept(refused)
        return result

    return replace(tool, turn=turn, call=call)
