"""Stopping and starting agents."""

from msgspec import Struct

from agentsd.contracts.errors import check_known
from agentsd.contracts.runs import Hook, Run
from agentsd.service.core import Core
from agentsd.service.runs import Runs
from agentsd.service.who import whoami
from agentsd.store.agents import SetStopped


class Switched(Struct, frozen=True):
    agent: str
    stopped: bool
    changed: bool
    hook: Run | None
    """The run of its `on_stop` or `on_start` skill."""


class Agents:
    def __init__(self, core: Core, runs: Runs) -> None:
        self._core = core
        self._runs = runs

    async def stop(self, agent: str) -> Switched:
        """Stop an agent. Its runs pause once their current calls end, deliveries queue, ticks are skipped
        and `run` is refused."""
        return await self._switch(agent, "on_stop")

    async def start(self, agent: str) -> Switched:
        """Start an agent that was stopped. A server then goes on with the runs that were paused or queued."""
        return await self._switch(agent, "on_start")

    async def _switch(self, agent: str, hook: Hook) -> Switched:
        live, stopped = await self._core.applied(), hook == "on_stop"
        check_known("agent", agent, live.revision.agents)
        changed = await self._core.store.ask(SetStopped(live.identity(agent), stopped, whoami()))
        run_id = self._core.engine.run_hook(live, agent, hook) if changed else None
        return Switched(agent, stopped, changed, await self._runs.finish(run_id) if run_id else None)
