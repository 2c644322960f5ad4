"""The calling agent's `memory.*` tools, as a running call has them."""

import asyncio
from collections.abc import Callable
from itertools import count

from agentsd.contracts.errors import ToolError
from agentsd.contracts.tools import ToolContext
from agentsd.contracts.values import Json, JsonObject
from agentsd.store.secrets import Secrets
from agentsd.tools.sources import remote_protocol as protocol

_ENDED = "memory can be used only while the call lasts"


class Asking:
    """One call's asks that have no reply yet."""

    def __init__(self, call_id: str, secrets: Secrets, send: Callable[[str], None]) -> None:
        self._call_id = call_id
        self._secrets = secrets
        self._send = send
        self._loop = asyncio.get_running_loop()
        self._numbers = count(1)
        self._open: dict[int, tuple[str, asyncio.Future[Json]]] = {}
        self._closed = False

    async def ask(self, tool: str, arguments: JsonObject) -> Json:
        """From any thread's loop."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._ask(tool, arguments), self._loop))

    def receive(self, reply: protocol.Reply) -> None:
        if (asked := self._open.get(reply.number)) and not asked[1].done():
            if reply.error is None:
                asked[1].set_result(reply.value)
            else:
                asked[1].set_exception(ToolError(reply.error))

    def send_again(self) -> None:
        for frame, _ in self._open.values():
            self._send(frame)

    def close(self) -> None:
        self._closed = True
        for number in self._open:
            self.receive(protocol.Reply(self._call_id, number, error=_ENDED))

    async def _ask(self, tool: str, arguments: JsonObject) -> Json:
        if self._closed:
            raise ToolError(_ENDED)
        number, reply = next(self._numbers), self._loop.create_future()
        frame = protocol.check_fit(self._secrets.encode(protocol.Ask(self._call_id, number, tool, arguments)))
        self._open[number] = frame, reply
        self._send(frame)
        try:
            return await reply
        finally:
            del self._open[number]


class Memory:
    """Each method passes the agent's grants, and raises `ToolError` if it is denied or fails."""

    def __init__(self, context: ToolContext) -> None:
        if not isinstance(asking := getattr(context, "asking", None), Asking):
            raise ToolError("`Memory` is for tools that run in a harness")
        self._asking = asking

    async def call(self, name: str, /, **arguments: Json) -> Json:
        """Any tool of the family, such as "recall"."""
        return await self._asking.ask(f"memory.{name}", arguments)

    async def get(self, key: str, default: Json = None) -> Json:
        return await self.call("get", key=key, default=default)

    async def set(self, key: str, value: Json, *, ttl: str | float | None = None) -> None:
        await self.call("set", key=key, value=value, ttl=ttl)

    async def delete(self, key: str) -> None:
        await self.call("delete", key=key)

    async def keys(self, prefix: str = "", *, after: str = "", limit: int = 1000) -> list[str]:
        return list(await self.call("keys", prefix=prefix, after=after, limit=limit))

    async def increment(self, key: str, by: float = 1, *, ttl: str | float | None = None) -> float:
        """Atomic. Gives the sum."""
        total: float = await self.call("increment", key=key, by=by, ttl=ttl)
        return total

    async def set_if_absent(self, key: str, value: Json, *, ttl: str | float | None = None) -> bool:
        """Atomic. True if this call saved it."""
        return bool(await self.call("set_if_absent", key=key, value=value, ttl=ttl))
