"""Distils agents' conversations into summaries and preferences: in a server's background, or when asked."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from agentsd.contracts.errors import AgentsdError, Failure, Fault, InvalidInput, check_known
from agentsd.contracts.waiting import wait_at_most
from agentsd.engines.deployments import Deployment
from agentsd.memory.distiller import BYTES_PER_TOKEN, Distilled, Distiller, chunks
from agentsd.service.core import Core
from agentsd.store.distillation import Conversation, PendingTurns, Undistilled
from agentsd.store.folder import FileLock

_log = logging.getLogger("agentsd.memory")

_LONGEST_NAP = 60.0
_SHORTEST_NAP = 0.2
_FIRST_PAUSE, _LONGEST_PAUSE = 30.0, 3600.0
_FAILURES_IN_A_ROW = 3


class Distillate(Struct, kw_only=True):
    """What came of distilling one agent's conversations."""

    agent: str
    turns: int = 0
    summaries: int = 0
    preferences: int = 0
    replaced: int = 0
    """The older preferences that the new ones contradicted."""
    left: int = 0
    """The conversations that were not finished, and will be tried again."""
    error: str | None = None
    """Why the last of those that failed did."""

    def add(self, more: Distilled) -> None:
        for name in more.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(more, name))


class _Setback(NamedTuple):
    pause: float = 0.0
    until: float = 0.0

    def again(self) -> "_Setback":
        pause = min(self.pause * 2 or _FIRST_PAUSE, _LONGEST_PAUSE)
        return _Setback(pause, time.monotonic() + pause)


class Distillation:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._setbacks: dict[str, _Setback] = {}
        """By agent's identity."""
        self._failed: dict[str, dict[str, _Setback]] = {}
        """By identity, and then by the id of a conversation's last turn."""

    async def distil(self, agent: str) -> Distillate:
        """Distil all of an agent's conversations now, those that are still going on too."""
        live = await self._core.current()
        check_known("agent", agent, live.revision.agents)
        if live.revision.agents[agent].memory is None:
            raise InvalidInput(f"the agent '{agent}' has no `memory` setting; add `memory: {{}}` to it, and apply")
        return await self._round(live, agent, now=True)

    async def keep_up(self) -> None:
        """A server's duty: distil each conversation once it has ended."""
        changed = asyncio.Event()
        self._core.deployments.on_change.append(changed.set)
        try:
            while True:
                changed.clear()
                live = await self._core.live()
                nap = await self._visit_agents(live) if live else _LONGEST_NAP
                await wait_at_most(changed, nap)
        finally:
            self._core.deployments.on_change.remove(changed.set)

    async def _visit_agents(self, live: Deployment) -> float:
        """Returns how long to wait before the next visit."""
        nap = _LONGEST_NAP
        for name, resource in live.revision.agents.resources.items():
            if "memory" not in resource.spec or not (settings := live.revision.agents[name].memory):
                continue
            nap, identity = min(nap, max(settings.idle / 2, _SHORTEST_NAP)), live.identity(name)
            setback = self._setbacks.get(identity, _Setback())
            if identity in self._core.deployments.stopped or time.monotonic() < setback.until:
                continue
            done = await self._round(live, name, now=False)
            if done.error:
                _log.warning("the conversations of %s will be distilled later: %s", name, done.error)
            if done.turns:
                self._setbacks.pop(identity, None)
            elif done.error:
                self._setbacks[identity] = setback.again()
        return nap

    async def _round(self, live: Deployment, agent: str, *, now: bool) -> Distillate:
        """A conversation that failed goes last, so that one which always fails holds up no other."""
        settings, identity, done = live.revision.agents[agent].memory, live.identity(agent), Distillate(agent=agent)
        assert settings
        size = settings.chunk_tokens * BYTES_PER_TOKEN
        found = await self._core.store.ask(Undistilled(identity, settings.idle, 0 if now else size))
        pending = {it.turns[-1][0]: replace(it, ended=True) if now else it for it in found}
        failed = {last: setback for last, setback in self._failed.get(identity, {}).items() if last in pending}
        self._failed[identity], done.left, failures = failed, len(pending), 0
        for last in sorted(pending, key=lambda last: failed.get(last, _Setback()).until):
            setback = failed.get(last, _Setback())
            if failures == _FAILURES_IN_A_ROW or (not now and time.monotonic() < setback.until):
                break
            try:
                await self._conversation(identity, pending[last], size, done)
                done.left, failures = done.left - 1, 0
            except AgentsdError as error:
                done.error, failures = self._core.secrets.mask(str(error)), failures + 1
                if isinstance(error, Failure) and error.fault is Fault.BUDGET:
                    break
                failed[last] = setback.again()
        return done

    async def _conversation(self, identity: str, conversation: Conversation, size: int, done: Distillate) -> None:
        """Each chunk goes by the revision that is applied when its turn comes."""
        core = self._core
        for ids in chunks(conversation, size):
            async with self._alone(identity):
                live = await core.current()
                agent = live.revision.agents.get(live.name(identity))
                if agent and agent.memory and (turns := await core.store.ask(PendingTurns(identity, ids))):
                    models = core.gateway.choose(agent.memory.model or agent.model, live.revision.models, "chat")
                    done.add(await Distiller(core, agent.memory, models, turns).distil())

    @asynccontextmanager
    async def _alone(self, identity: str) -> AsyncIterator[None]:
        """So that two processes neither pay for one chunk twice nor miss each other's preferences."""
        lock = FileLock(self._core.folder.path / f"distilling-{identity}.lock")
        while not lock.acquire():
            await asyncio.sleep(0.05)
        try:
            yield
        finally:
            lock.release()
