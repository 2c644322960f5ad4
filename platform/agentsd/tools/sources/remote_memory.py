"""Lets a remote call use the `memory.*` tools of the agent that made it."""

import asyncio
from collections import Counter
from collections.abc import Callable

from agentsd.contracts.errors import Failure, InvalidInput
from agentsd.contracts.values import Json, digest, encode
from agentsd.manifests.toolset import Toolset
from agentsd.tools.sources import remote_protocol as protocol
from agentsd.tools.tool import CallContext

MAX_ASKS = 1000


class Asks:
    """Those of one call. They are carried out in order, each once, however often it is sent."""

    def __init__(self, toolset: Toolset, context: CallContext, send: Callable[[str], None]) -> None:
        self._toolset = toolset
        self._context = context
        self._send = send
        self._waiting: asyncio.Queue[protocol.Ask | None] = asyncio.Queue()
        self._replies: dict[int, str | None] = {}
        self._alike: Counter[str] = Counter()

    def add(self, ask: protocol.Ask) -> None:
        if ask.number in self._replies:
            if reply := self._replies[ask.number]:
                self._send(reply)
        elif len(self._replies) >= MAX_ASKS:
            self._send(_refusal(ask, f"a call may use memory at most {MAX_ASKS} times"))
        else:
            self._replies[ask.number] = None
            self._waiting.put_nowait(ask)

    async def serve_until(self, answer: asyncio.Future[Json]) -> None:
        """Those that came before the answer are still carried out."""
        answer.add_done_callback(lambda _: self._waiting.put_nowait(None))
        while ask := await self._waiting.get():
            try:
                reply = protocol.check_fit(encode(protocol.Reply(ask.id, ask.number, await self._make(ask))))
            except (Failure, InvalidInput) as error:
                reply = _refusal(ask, str(error))
            self._replies[ask.number] = reply
            self._send(reply)

    async def _make(self, ask: protocol.Ask) -> Json:
        if not (self._toolset.remote and self._toolset.remote.memory):
            raise Failure(f"to use memory, the Toolset '{self._toolset.name}' needs `remote: {{memory: true}}`")
        if not ask.tool.startswith("memory."):
            raise Failure(f"a harness may ask only for `memory.*` tools, and not for {ask.tool}")
        # It is named for what it asks, since a call that is made again may ask in another order.
        mark = digest([ask.tool, ask.arguments])[-16:]
        self._alike[mark] += 1
        return await self._context.call_tool(f"{mark}-{self._alike[mark]}", ask.tool, ask.arguments)


def _refusal(ask: protocol.Ask, reason: str) -> str:
    return encode(protocol.Reply(ask.id, ask.number, error=reason))
