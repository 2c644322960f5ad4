"""The gRPC server. Each call passes the same check of its token as an HTTP request does."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from typing import Any

import grpc
import msgspec
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from starlette.requests import HTTPConnection, empty_receive
from starlette.types import Message, Receive, Scope, Send

from agentsd.api.errors import Refusal, Unauthorized
from agentsd.api.operation import MAX_BODY_BYTES
from agentsd.contracts.errors import AgentsdError
from agentsd.contracts.waiting import race
from agentsd.server.auth import RequireToken, until_revoked
from agentsd.server.http import refusal_of
from agentsd.server.protocols.following import why_no_output
from agentsd.server.protocols.grpc_calls import Calls, NoOutput
from agentsd.server.protocols.grpc_messages import compile_service
from agentsd.service.daemon import Daemon
from agentsd.service.keyring import Keyring
from agentsd.service.platform import Platform

_log = logging.getLogger("agentsd.server")

_OPTIONS = (("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MAX_BODY_BYTES))
_STATUSES = {
    "invalid": grpc.StatusCode.INVALID_ARGUMENT,
    "unauthorized": grpc.StatusCode.UNAUTHENTICATED,
    "forbidden": grpc.StatusCode.PERMISSION_DENIED,
    "not_found": grpc.StatusCode.NOT_FOUND,
    "conflict": grpc.StatusCode.FAILED_PRECONDITION,
    "overloaded": grpc.StatusCode.RESOURCE_EXHAUSTED,
    "unavailable": grpc.StatusCode.UNAVAILABLE,
}
# A run that was begun is never UNAVAILABLE, which clients take as leave to send the request again.
_ENDINGS = {"cancelled": grpc.StatusCode.CANCELLED}
_LONGEST_DETAILS = 600
"""Clients refuse metadata past 8 KiB, and a character may take 12 bytes there."""


@asynccontextmanager
async def bound(daemon: Daemon, host: str, port: int) -> AsyncIterator[Callable[[], Awaitable[None]]]:
    """Take the port, and give the function that starts answering."""
    platform, service = daemon.platform, await asyncio.to_thread(compile_service)
    keyring, checks = Keyring(platform.core.store, daemon.token), _Health(platform)
    handlers = {method.name: _Method(platform, keyring, method).handler() for method in service.methods}
    server = grpc.aio.server(options=_OPTIONS)
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    try:
        port = server.add_insecure_port(f"{host}:{port}")
    except RuntimeError:
        raise AgentsdError(f"cannot listen on {host}:{port}; choose another --grpc-port") from None

    async def start() -> None:
        await checks.set(service.full_name, health_pb2.HealthCheckResponse.SERVING)
        await server.start()
        _log.info("gRPC is on %s:%s", host, port)

    try:
        yield start
    finally:
        await checks.enter_graceful_shutdown()
        await server.stop(1)


class _Health(health.aio.HealthServicer):
    def __init__(self, platform: Platform) -> None:
        super().__init__()
        self._platform = platform

    async def Check(self, request: Any, context: Any) -> Any:
        answer, core = await super().Check(request, context), self._platform.core
        if core.engine.draining or core.store.failure:
            answer.status = answer.NOT_SERVING
        return answer


class _Method:
    def __init__(self, platform: Platform, keyring: Keyring, method: Any) -> None:
        self._platform = platform
        self._keyring = keyring
        self._method = method
        self._answer = GetMessageClass(method.output_type)

    def handler(self) -> Any:
        streams = self._method.server_streaming
        kind = grpc.unary_stream_rpc_method_handler if streams else grpc.unary_unary_rpc_method_handler
        return kind(self._handle, GetMessageClass(self._method.input_type).FromString, self._answer.SerializeToString)

    async def _handle(self, request: Any, context: Any) -> Any:
        answers: list[Any] = []

        async def answer(caller: HTTPConnection) -> None:
            call = getattr(Calls(self._platform, caller), self._method.name.lower())
            async with aclosing(call(request)) as given:
                async for fields in given:
                    if self._method.server_streaming:
                        await context.write(self._answer(**fields))
                    else:
                        answers.append(self._answer(**fields))

        try:
            await self._admitted(context, answer)
        except NoOutput as ending:
            status = _ENDINGS.get(ending.run.status, grpc.StatusCode.ABORTED)
            await context.abort(status, why_no_output(ending.run)[:_LONGEST_DETAILS], (("run-id", ending.run.id),))
        except Exception as error:
            if not isinstance(error, AgentsdError) and not context.done():
                _log.exception("the gRPC call %s failed", self._method.name)
            problem = refusal_of(error)[1].error
            await context.abort(
                _STATUSES.get(problem.code, grpc.StatusCode.INTERNAL), problem.message[:_LONGEST_DETAILS]
            )
        return answers[0] if answers else None

    async def _admitted(self, context: Any, work: Callable[[HTTPConnection], Any]) -> None:
        """Metadata are HTTP/2 headers, so the call goes through the middleware as the request that it is."""

        async def revoked(caller: HTTPConnection) -> None:
            await until_revoked(caller)
            raise Unauthorized("the token has expired, or was revoked")

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            await race(work(HTTPConnection(scope)), revoked(HTTPConnection(scope)))

        async def refuse(message: Message) -> None:
            if body := message.get("body"):
                raise msgspec.json.decode(body, type=Refusal).error.exception()

        headers = [(name.encode(), it.encode()) for name, it in context.invocation_metadata() if isinstance(it, str)]
        path = f"/{self._method.containing_service.full_name}/{self._method.name}"
        scope = {"type": "http", "method": "POST", "path": path, "query_string": b"", "headers": headers}
        await RequireToken(app, self._keyring)(scope, empty_receive, refuse)
