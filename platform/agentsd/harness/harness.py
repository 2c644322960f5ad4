"""Dials out to a server, offers it tools, and keeps doing so."""

import asyncio
import inspect
import logging
import os
import random
import socket
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote

from msgspec.structs import replace
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from agentsd.contracts.errors import AgentsdError, Forbidden, InvalidInput, reason_of
from agentsd.contracts.servers import is_sendable, socket_url
from agentsd.harness.calls import Calls
from agentsd.harness.folder import PATTERNS, Folder
from agentsd.store.secrets import Secrets
from agentsd.tools.python.loader import add_functions
from agentsd.tools.sources import remote_protocol as protocol
from agentsd.tools.sources.pins import MAX_MESSAGE_BYTES
from agentsd.tools.tool import Tool

_log = logging.getLogger("agentsd.harness")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_PING = 5.0

Callback: TypeAlias = Callable[..., object] | None


class Harness:
    """Serves a remote Toolset with `tools`, or else with the files in `folder`, which are reloaded on save.

    Secrets, and `token` if it is not given (PLATFORM_TOKEN), come from the environment or from `folder`'s `.env`.
    A callback may be async. It only observes: what it raises is logged.

    Args:
        on_connect: Takes nothing. Called when a connection has been accepted.
        on_register: Takes the tools' names, and those that are not pinned. Called then too, and after a reload.
        on_disconnect: Takes the reason. Called when a connection ends, or cannot be made.
        on_call: Takes the `Call`, with its `tool`, `arguments` and `context`.
        on_result: Takes the `Call`, and its `Result` or `Error`.
        on_error: Takes the message of a reload that failed.
    """

    def __init__(
        self,
        server: str,
        toolset: str,
        *,
        token: str | None = None,
        tools: Iterable[Callable[..., Any]] | None = None,
        folder: str | os.PathLike[str] = ".",
        on_connect: Callback = None,
        on_register: Callback = None,
        on_disconnect: Callback = None,
        on_call: Callback = None,
        on_result: Callback = None,
        on_error: Callback = None,
    ) -> None:
        self.on_connect, self.on_register, self.on_disconnect = on_connect, on_register, on_disconnect
        self.on_call, self.on_result, self.on_error = on_call, on_result, on_error
        self._url = socket_url(server, protocol.PATH.format(toolset=quote(toolset, safe="")))
        self._toolset = toolset
        self._root = Path(folder).resolve()
        self._secrets = Secrets(self._root / ".env")
        self._token = (token or self._secrets.get("PLATFORM_TOKEN") or "").strip()
        if not is_sendable(self._token):
            raise InvalidInput(f"set PLATFORM_TOKEN to a token with the scope `connect:{toolset}`")
        self._secrets.hide(self._token)
        self._functions = None if tools is None else list(tools)
        self._folder = Folder(self._root)
        self._tools: dict[str, Tool] = {}
        self._id = ""
        self._calls = Calls(self._root, self._secrets, self._send)
        self._outbox: asyncio.Queue[str] | None = None
        self._callbacks: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        """Serve until cancelled. Raises AgentsdError if the tools cannot be loaded, or the server refuses."""
        self._id = uuid.uuid4().hex
        self._tools = await asyncio.to_thread(self._load)
        reloading = asyncio.create_task(self._reload())
        try:
            await self._stay_connected()
        finally:
            reloading.cancel()
            await self._calls.aclose()

    def _load(self) -> dict[str, Tool]:
        tools: dict[str, Tool] = {}
        try:
            if self._functions is None:
                self._folder.add_to(tools, self._toolset)
            else:
                add_functions(tools, self._toolset, self._functions)
        except AgentsdError as error:
            raise InvalidInput(self._secrets.mask(str(error))) from None
        if not tools:
            place = f"{' or '.join(PATTERNS)} under {self._root}" if self._functions is None else "`tools`"
            raise InvalidInput(f"there are no @tool functions in {place}")
        return {name.partition(".")[2]: tool for name, tool in sorted(tools.items())}

    async def _reload(self) -> None:
        while self._functions is None:
            await self._folder.saved()
            try:
                self._tools = await asyncio.to_thread(self._load)
                self._register()
            except InvalidInput as error:
                _log.warning("the last good tools stay: %s", error)
                self._tell(self.on_error, str(error))

    async def _stay_connected(self) -> None:
        pause, said = _FIRST_PAUSE, None
        while True:
            try:
                connection = await connect(
                    self._url,
                    additional_headers={"Authorization": f"Bearer {self._token}"},
                    max_size=MAX_MESSAGE_BYTES,
                    ping_interval=_PING,
                    ping_timeout=2 * _PING,
                    close_timeout=1,
                    proxy=None,
                )
                if await self._converse(connection):
                    pause, said = _FIRST_PAUSE, None
                reason = "the connection was lost"
            except (OSError, WebSocketException) as error:
                status = error.response.status_code if isinstance(error, InvalidStatus) else None
                if status in (401, 403):
                    scope = f"connect:{self._toolset}"
                    raise Forbidden(f"the server refused the token; it needs one with the scope `{scope}`") from None
                reason = reason_of(error)
            if not self.on_disconnect and reason != said:
                _log.warning("not connected: %s; trying again", said := reason)
            self._tell(self.on_disconnect, reason)
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(pause * 2, _LONGEST_PAUSE)

    async def _converse(self, connection: ClientConnection) -> bool:
        """Serve one connection to its end. True if the server accepted it."""
        self._outbox, accepted = asyncio.Queue(), False
        sending = asyncio.create_task(_send_all(self._outbox, connection))
        try:
            self._register()
            self._calls.send_again()
            with suppress(ConnectionClosed):
                async for frame in connection:
                    message = protocol.read(frame, protocol.FromServer)
                    if isinstance(message, protocol.Registered) and not accepted:
                        accepted = True
                        self._tell(self.on_connect)
                    self._receive(message)
            return accepted
        finally:
            self._outbox = None
            sending.cancel()
            await connection.close()

    def _receive(self, message: protocol.FromServer) -> None:
        match message:
            case protocol.Refused():
                raise Forbidden(f"the server refused the harness: {message.message}")
            case protocol.Registered():
                if message.unpinned and not self.on_register:
                    _log.warning("not called until `platform tools lock` and `apply`: %s", ", ".join(message.unpinned))
                self._tell(self.on_register, list(self._tools), message.unpinned)
            case protocol.Reply():
                self._calls.receive(message)
            case protocol.Release():
                self._calls.release(message.id)
            case protocol.Call():
                self._tell(self.on_call, message)
                self._calls.start(message, self._tools.get(message.tool), partial(self._tell, self.on_result, message))

    def _register(self) -> None:
        specs = [replace(tool.spec, name=name) for name, tool in self._tools.items()]
        message = protocol.Register(protocol.VERSION, self._id, specs, self._calls.ids, socket.gethostname())
        self._send(protocol.check_fit(self._secrets.encode(message)))

    def _send(self, frame: str) -> None:
        if self._outbox:
            self._outbox.put_nowait(frame)

    def _tell(self, callback: Callback, *arguments: object) -> None:
        async def tell() -> None:
            try:
                if callback and inspect.isawaitable(result := callback(*arguments)):
                    await result
            except Exception:
                _log.exception("a callback failed")

        task = asyncio.create_task(tell())
        self._callbacks.add(task)
        task.add_done_callback(self._callbacks.discard)


async def _send_all(outbox: asyncio.Queue[str], connection: ClientConnection) -> None:
    with suppress(ConnectionClosed):
        while True:
            await connection.send(await outbox.get())
