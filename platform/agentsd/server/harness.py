"""Where remote tools connect."""

import asyncio
import logging
from contextlib import suppress

from starlette.routing import BaseRoute, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from agentsd.contracts.errors import AgentsdError, Forbidden, InvalidInput, NotFound
from agentsd.contracts.values import encode
from agentsd.contracts.waiting import race
from agentsd.server.auth import holds
from agentsd.service.daemon import Daemon
from agentsd.tools.sources import remote_protocol as protocol
from agentsd.tools.sources.remote_harnesses import Harnesses, Link

_log = logging.getLogger("agentsd.server")

_NORMAL, _POLICY = 1000, 1008
_RECHECK = 1.0


def harness_routes(daemon: Daemon) -> list[BaseRoute]:
    harnesses = daemon.platform.core.shared(Harnesses)
    harnesses.start_serving()

    async def connect(socket: WebSocket) -> None:
        await socket.accept()
        with suppress(WebSocketDisconnect):
            await _Connection(socket, harnesses).serve()

    return [WebSocketRoute(protocol.PATH, connect)]


class _Connection:
    def __init__(self, socket: WebSocket, harnesses: Harnesses) -> None:
        self._socket = socket
        self._harnesses = harnesses
        self._outbox: asyncio.Queue[str] = asyncio.Queue()
        self._link = Link(socket.path_params["toolset"], self._outbox.put_nowait)

    async def serve(self) -> None:
        for_good = False
        try:
            await self._admit()
            for_good = await self._exchange() == _NORMAL
        except (Forbidden, InvalidInput, NotFound) as error:
            self._harnesses.leave(self._link, for_good=True)
            await self._socket.send_text(encode(protocol.Refused(str(error))))
            await self._socket.close(_POLICY)
        except AgentsdError as error:
            _log.warning("a harness was disconnected: %s", error)
        finally:
            self._harnesses.leave(self._link, for_good=for_good)

    async def _admit(self) -> None:
        if not holds(self._socket, scope := f"connect:{self._link.toolset}"):
            raise Forbidden(f"its token lacks the scope `{scope}`, has expired, or was revoked")
        await self._harnesses.pinned(self._link.toolset)

    async def _exchange(self) -> int | None:
        """Gives the code with which the harness closed the connection."""
        return await race(self._receive(), self._send(), self._recheck())

    async def _receive(self) -> int | None:
        while (event := await self._socket.receive())["type"] == "websocket.receive":
            frame = event.get("text") or event.get("bytes") or ""
            await self._harnesses.receive(
                self._link, await asyncio.to_thread(protocol.read, frame, protocol.FromHarness)
            )
        return event.get("code")

    async def _send(self) -> None:
        while True:
            frame = await self._outbox.get()
            await self._admit()
            with suppress(WebSocketDisconnect, RuntimeError):  # what has arrived is still read, to the end
                await self._socket.send_text(frame)

    async def _recheck(self) -> None:
        """The token may be revoked, or the Toolset deleted, while the connection lasts."""
        while True:
            await asyncio.sleep(_RECHECK)
            await self._admit()
