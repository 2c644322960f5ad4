"""Keeps a server connected to the Toolsets that send notifications, and records those as events for triggers."""

import asyncio
import logging
import time

from agentsd.compiler.revision import Resource
from agentsd.contracts import events
from agentsd.contracts.errors import Failure
from agentsd.contracts.values import JsonObject, digest, encode
from agentsd.manifests.sources.mcp import McpNotifications
from agentsd.policy.globs import matcher
from agentsd.service.core import Core

_log = logging.getLogger("agentsd.tools")

BURST = 100
PER_SECOND = 10
MAX_BYTES = 256 << 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0


async def keep_listening(core: Core) -> None:
    """A server's duty. It follows the live revision."""
    changed = asyncio.Event()
    listeners: dict[str, asyncio.Task[None]] = {}
    core.deployments.on_change.append(changed.set)
    try:
        async with asyncio.TaskGroup() as group:
            while True:
                changed.clear()
                wanted = await _notifying(core)
                for key in listeners.keys() - wanted.keys():
                    listeners.pop(key).cancel()
                for key in wanted.keys() - listeners.keys():
                    listeners[key] = group.create_task(_listen(core, wanted[key]))
                await changed.wait()
    finally:
        core.deployments.on_change.remove(changed.set)


async def _notifying(core: Core) -> dict[str, Resource]:
    live = await core.live()
    toolsets = live.revision.toolsets.resources.values() if live else ()
    return {digest(it): it for it in toolsets if "notifications" in it.spec.get("mcp", ())}


async def _listen(core: Core, toolset: Resource) -> None:
    name, pause = toolset.spec["name"], _FIRST_PAUSE
    recorder = _Recorder(core, name, McpNotifications.model_validate(toolset.spec["mcp"]["notifications"]))
    while True:
        started = time.monotonic()
        try:
            opened = await core.sources.open(name, toolset)
            assert opened.listen
            await opened.listen(recorder.record)
            problem = "its connection ended"
        except Failure as failure:
            problem = failure.message
        pause = _FIRST_PAUSE if time.monotonic() - started > _LONGEST_PAUSE else min(pause * 2, _LONGEST_PAUSE)
        _log.warning("no notifications from the Toolset '%s': %s; trying again in %gs", name, problem, pause)
        await asyncio.sleep(pause)


class _Recorder:
    """Each event may start a run, so their rate is bounded, by a token bucket."""

    def __init__(self, core: Core, name: str, settings: McpNotifications) -> None:
        self._core = core
        self._name = name
        self._channel = settings.channel
        self._methods = [matcher(pattern) for pattern in settings.methods]
        self._room, self._counted_at = float(BURST), time.monotonic()
        self._warn_at = 0.0

    def record(self, notification: JsonObject) -> None:
        if not any(matches(notification["method"]) for matches in self._methods):
            return
        now = time.monotonic()
        self._room, self._counted_at = min(BURST, self._room + (now - self._counted_at) * PER_SECOND), now
        if self._room >= 1 and len(encode(notification).encode()) <= MAX_BYTES:
            self._room -= 1
            self._core.record(events.EMITTED, {"channel": self._channel, "by": f"Toolset {self._name}"}, notification)
        elif now >= self._warn_at:
            self._warn_at = now + 60
            limits = f"more than {PER_SECOND} a second, or larger than {MAX_BYTES >> 10} KiB"
            _log.warning("notifications from the Toolset '%s' are being dropped: they are %s", self._name, limits)
