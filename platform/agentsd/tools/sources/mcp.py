"""Tools from an MCP server, which is started or connected to when it is first needed."""

import asyncio
from collections.abc import Callable
from functools import partial

import httpx2
import mcp_types as types
import msgspec
from mcp.shared.exceptions import MCPError

from agentsd.compiler.revision import Resource
from agentsd.contracts.errors import Failure, Fault, OutcomeUnknown
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.manifests.toolset import Toolset
from agentsd.supplies import Supplies
from agentsd.tools.sources.mcp_http import Status
from agentsd.tools.sources.mcp_results import result_of
from agentsd.tools.sources.mcp_session import Session
from agentsd.tools.sources.mcp_specs import chosen_specs, spec_of
from agentsd.tools.sources.opened import Opened, Unreachable
from agentsd.tools.sources.pins import drift
from agentsd.tools.tool import CallContext, Tool

_NO_ANSWER = (types.CONNECTION_CLOSED, types.PARSE_ERROR, types.INVALID_REQUEST, types.REQUEST_TIMEOUT)
"""The codes that the SDK gives a request whose answer was lost or could not be read."""


async def open_source(toolset: Toolset, resource: Resource, supplies: Supplies) -> Opened:
    server = Server(toolset, supplies)
    tools = {name: Tool(spec, partial(server.call, spec)) for name, spec in resource.tools.items()}
    return Opened(tools, server.aclose, server.session, server.discover, server.listen)


class _Forgotten(Unreachable):
    """The server does not know the session, as after a restart, and so turned the request away."""


class Server:
    def __init__(self, toolset: Toolset, supplies: Supplies) -> None:
        assert toolset.mcp
        self._toolset = toolset
        self._source = toolset.mcp
        self._supplies = supplies
        self._title = f"the MCP server '{toolset.name}'"
        self._session: Session | None = None
        self._turn = asyncio.Lock()
        self._emit: Callable[[JsonObject], None] | None = None

    async def session(self) -> Session:
        """A session whose list of tools is fresh. Callers who wait for the same start share its failure."""
        async with self._turn:
            session = self._session = await self._kept() or self._start()
        await session.started()
        if session.lost:
            where = f" at {self._source.url}" if self._source.url else ""
            raise Unreachable(f"{self._title}{where} cannot be reached, so nothing was done: {session.explain()}")
        return session

    async def call(self, pinned: ToolSpec, arguments: JsonObject, context: CallContext) -> object:
        session = await self.session()
        try:
            result = await self._send(session, pinned, arguments, context)
        except _Forgotten:
            await session.idle.wait()
            result = await self._send(await self.session(), pinned, arguments, context)
        return await result_of(pinned, result, context, self._supplies)

    async def discover(self) -> list[ToolSpec]:
        specs = chosen_specs(self._toolset.name, self._source, (await self.session()).tools)
        if not specs and not self._source.notifications:
            raise Failure(f"{self._title} has no tools", Fault.INVALID)
        return list(map(self._masked, specs))

    async def listen(self, emit: Callable[[JsonObject], None]) -> None:
        assert self._source.notifications
        self._emit = emit
        try:
            session = await self.session()
            try:
                await session.subscribe(self._source.notifications.resources)
            except (MCPError, RuntimeError, ValueError) as error:
                raise Failure(f"the subscription to {self._title} failed: {session.explain(error)}") from None
        finally:
            self._emit = None

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    async def _kept(self) -> Session | None:
        """The session so far, unless it must be replaced. One with calls under way is left to finish them."""
        if (session := self._session) is None:
            return None
        if session.idle.is_set() and (session.deaf.is_set() or session.secrets != self._secrets()):
            session.end("it was restarted")
        if session.is_ready and not session.is_listed:
            try:
                async with asyncio.timeout(self._source.startup_timeout):
                    await session.list_tools()
            except (MCPError, Failure, ValueError, TimeoutError) as error:
                if not session.idle.is_set() and not session.lost:
                    raise Unreachable(f"{self._title} does not list its tools: {session.explain(error)}") from None
                session.end(session.explain(error))
        if session.lost:
            await session.close()
            return None
        return session

    def _start(self) -> Session:
        return Session(self._source, self._secrets(), self._supplies.root, self._supplies.secrets.mask, self._notice)

    def _secrets(self) -> dict[str, str]:
        names = self._toolset.secrets if self._source.command else self._source.secret_names()
        values = {name: self._supplies.secrets.get(name) or "" for name in names}
        if missing := [name for name, value in values.items() if not value]:
            raise Failure(f"{self._title} needs the secret {', '.join(missing)}, which is not set", Fault.INVALID)
        return values

    def _notice(self, notification: JsonObject) -> None:
        if self._emit:
            self._emit(notification)

    async def _send(
        self, session: Session, pinned: ToolSpec, arguments: JsonObject, context: CallContext
    ) -> types.CallToolResult:
        name = pinned.name.partition(".")[2]
        tool = session.tools.get(name)
        current = self._masked(spec_of(self._toolset.name, self._source, name, tool)) if tool else None
        if problem := drift(pinned, current, self._title):
            raise Failure(problem, Fault.INVALID)
        assert tool
        try:
            return await session.call(tool.name, arguments, dict(context.trace) or None)
        except (MCPError, RuntimeError, ValueError) as error:
            raise self._failure(session, error) from None

    def _masked(self, spec: ToolSpec) -> ToolSpec:
        """A server may quote its key in a description or a default, and the lock is committed."""
        return msgspec.json.decode(self._supplies.secrets.encode(spec), type=ToolSpec)

    def _failure(self, session: Session, error: Exception) -> Failure:
        cause, reason = error.__cause__, session.explain(error)
        refused = isinstance(cause, Status) and cause.code < 500
        if refused or isinstance(cause, (httpx2.ConnectError, httpx2.ConnectTimeout)):
            message = f"{self._title} did not take the call, so nothing was done: {reason}"
            if isinstance(cause, Status) and cause.code in (400, 404):
                session.deaf.set()
                return _Forgotten(message)
            return Failure(message) if refused else Unreachable(message)
        if isinstance(error, MCPError) and error.code not in _NO_ANSWER:
            return Failure(reason, Fault.INVALID if error.code == types.INVALID_PARAMS else Fault.ERROR)
        return OutcomeUnknown(f"{self._title} gave no result: {reason}")
