"""The harnesses that are connected to this server, and the calls that they owe an answer."""

import asyncio
import math
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import Failure, Fault, InvalidInput, NotFound, OutcomeUnknown
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import Json, JsonObject, digest, encode
from agentsd.contracts.waiting import wait_at_most
from agentsd.manifests.toolset import Toolset
from agentsd.supplies import Supplies
from agentsd.tools.guard import time_limit
from agentsd.tools.sources import remote_protocol as protocol
from agentsd.tools.sources.pins import check_spec, drift
from agentsd.tools.sources.remote_memory import Asks
from agentsd.tools.tool import CallContext

_NAME = re.compile(r"[A-Za-z0-9_]{1,128}")
_MAX_ERROR = 10_000


class Link:
    """One connection of a harness."""

    def __init__(self, toolset: str, send: Callable[[str], None]) -> None:
        self.toolset = toolset
        self.send = send
        self.opened_at = time.monotonic()
        self.harness: str | None = None
        """None until it has registered."""
        self.tools: dict[str, ToolSpec] = {}


class _Owed(NamedTuple):
    link: Link
    answer: asyncio.Future[Json]
    context: CallContext
    grace: float
    asks: Asks


class Harnesses:
    """A call is sent once, to one harness. If the connection drops, only that harness can say what became of it."""

    def __init__(self, supplies: Supplies) -> None:
        self._supplies = supplies
        self._links: dict[str, list[Link]] = defaultdict(list)
        self._owed: dict[str, _Owed] = {}
        self._arrived: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._recorded: dict[str, str] = {}
        self._expected_since: dict[str, float] = {}
        self._serving_since: float | None = None

    def start_serving(self) -> None:
        self._serving_since = time.monotonic()

    def absence(self, toolset: str) -> str | None:
        if self._serving_since is None:
            serving = self._supplies.folder.in_use and self._supplies.folder.server_lock.held
            return None if serving else "its harness is offline, since no server is running"
        return None if self._links[toolset] else "its harness is offline"

    async def online(self, toolset: Toolset) -> None:
        """A harness that lost its connection, or whose server has just started, is given time to come back."""
        assert toolset.remote
        name = toolset.name
        if not self._links[name] and self._serving_since is not None:
            until = self._expected_since.get(name, self._serving_since) + toolset.remote.grace
            await wait_at_most(self._arrived[name], max(0, until - time.monotonic()))
        if not self._links[name]:
            first = "`platform serve` here, and " if self._serving_since is None else ""
            raise Failure(
                f"the harness of the Toolset '{name}' is offline, so nothing was done; "
                f"run {first}`platform connect {name}` where its tools are"
            )

    async def call(self, toolset: Toolset, pinned: ToolSpec, arguments: JsonObject, context: CallContext) -> Json:
        await self.online(toolset)
        assert toolset.remote
        link, call_id = self._choose(toolset.name, pinned), uuid.uuid4().hex
        caller = protocol.Caller(context.run_id, context.agent, context.user, context.thread, context.idempotency_key)
        call = protocol.Call(call_id, pinned.name.partition(".")[2], arguments, caller, time_limit(toolset, pinned))
        try:
            link.send(protocol.check_fit(encode(call)))
        except InvalidInput as error:
            raise Failure(f"{pinned.name} was not called: {error}", Fault.INVALID) from None
        answer = asyncio.get_running_loop().create_future()
        asks = Asks(toolset, context, lambda frame: self._owed[call_id].link.send(frame))
        self._owed[call_id] = _Owed(link, answer, context, toolset.remote.grace, asks)
        try:
            await asks.serve_until(answer)
            return await answer
        finally:
            self._owed.pop(call_id).link.send(encode(protocol.Release(call_id)))

    async def pinned(self, toolset: str) -> dict[str, ToolSpec]:
        """What the live revision says of a remote Toolset's tools."""
        live = await self._supplies.live()
        resource = live.revision.toolsets.resources.get(toolset) if live else None
        if resource is None or "remote" not in resource.spec:
            raise NotFound(f"no Toolset '{toolset}' with `remote` is applied on this server")
        return resource.tools

    async def receive(self, link: Link, message: protocol.FromHarness) -> None:
        if isinstance(message, protocol.Register):
            return await self._register(link, message)
        owed = self._owed.get(message.id)
        if owed is None or owed.link is not link or owed.answer.done():
            return None
        if isinstance(message, protocol.Log):
            owed.context.log(message.level, message.text)
        elif isinstance(message, protocol.Ask):
            owed.asks.add(message)
        elif isinstance(message, protocol.Result):
            owed.answer.set_result(message.value)
        else:
            text = self._supplies.secrets.mask(message.message)[:_MAX_ERROR]
            owed.answer.set_exception(Failure(text, Fault(message.fault)))
        return None

    def leave(self, link: Link, *, for_good: bool) -> None:
        links = self._links[link.toolset]
        if link not in links:
            return
        links.remove(link)
        for call_id, owed in self._owed.items():
            if owed.link is link:
                asyncio.get_running_loop().call_later(0 if for_good else owed.grace, self._give_up, call_id, link)
        if not links:
            self._arrived[link.toolset].clear()
            self._expected_since[link.toolset] = -math.inf if for_good else time.monotonic()
            self._report(link.toolset, "down", f"its harness {'left' if for_good else 'lost its connection'}")

    def _choose(self, toolset: str, pinned: ToolSpec) -> Link:
        """The harness that connected last, among those that have the tool as it is pinned."""
        problem = None
        for link in reversed(self._links[toolset]):
            if (problem := drift(pinned, link.tools.get(pinned.name), "its harness")) is None:
                return link
        raise Failure(str(problem), Fault.INVALID)

    async def _register(self, link: Link, message: protocol.Register) -> None:
        if message.protocol != protocol.VERSION:
            raise InvalidInput(f"this server speaks version {protocol.VERSION} of the protocol, not {message.protocol}")
        name = link.toolset
        tools, pinned = await asyncio.to_thread(_checked, name, message.tools), await self.pinned(name)
        link.tools = tools
        if link.harness is None:
            link.harness = message.harness
            self._join(link, set(message.calls))
        if self._recorded.get(name) != (mark := digest(tools)):
            self._recorded[name] = mark
            data = {"name": name, "host": message.host, "tools": len(tools)}
            self._supplies.record(events.TOOLSET_REGISTERED, data, list(tools.values()))
            await self._supplies.store.committed()
        unpinned = [it for it, spec in tools.items() if it not in pinned or drift(pinned[it], spec, "")]
        link.send(encode(protocol.Registered([it.partition(".")[2] for it in unpinned])))

    def _join(self, link: Link, received: set[str]) -> None:
        """A harness keeps each call until it is released, so one that it does not list never reached it."""
        links = self._links[link.toolset]
        known = (*links, *(owed.link for owed in self._owed.values()))
        if any(other.harness == link.harness and other.opened_at > link.opened_at for other in known):
            return  # it has connected again since, so this list is out of date
        if not links:
            self._report(link.toolset, "up", "its harness connected")
        links[:] = [*(other for other in links if other.harness != link.harness), link]
        self._arrived[link.toolset].set()
        for call_id, owed in self._owed.items():
            if (owed.link.toolset, owed.link.harness) == (link.toolset, link.harness):
                self._owed[call_id] = owed._replace(link=link)
                if call_id not in received and not owed.answer.done():
                    owed.answer.set_exception(Failure("the call never reached the harness, so nothing was done"))
        for call_id in received - self._owed.keys():
            link.send(encode(protocol.Release(call_id)))

    def _give_up(self, call_id: str, link: Link) -> None:
        if (owed := self._owed.get(call_id)) and owed.link is link and not owed.answer.done():
            owed.answer.set_exception(OutcomeUnknown("its harness went offline during the call"))

    def _report(self, toolset: str, state: str, reason: str) -> None:
        self._supplies.record(events.TOOLSET_HEALTH, {"name": toolset, "state": state, "reason": reason})


def _checked(toolset: str, specs: list[ToolSpec]) -> dict[str, ToolSpec]:
    tools = {}
    for spec in sorted(specs, key=lambda spec: spec.name):
        name = f"{toolset}.{spec.name}"
        if not _NAME.fullmatch(spec.name) or name in tools:
            raise InvalidInput("each tool has a name of its own, of up to 128 ASCII letters, digits and _")
        check_spec(spec)
        tools[name] = replace(spec, name=name)
    return tools
