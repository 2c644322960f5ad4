"""Where workers connect."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, cast

import msgspec
from starlette.routing import BaseRoute, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from agentsd.contracts.errors import StoreError
from agentsd.contracts.waiting import race
from agentsd.server.auth import holds, until_revoked
from agentsd.service.core import Core
from agentsd.store import wire
from agentsd.store.timeline import LastSeq
from agentsd.store.workers import GOODBYE, PATH, Hello, Missed, Refusal, Welcome

if TYPE_CHECKING:
    from agentsd.engines.temporal.engine import TemporalEngine
    from agentsd.engines.temporal.visit import Visit

_log = logging.getLogger("agentsd.server")


def worker_routes(core: Core) -> list[BaseRoute]:
    async def connect(socket: WebSocket) -> None:
        if not holds(socket, "admin"):
            return await socket.close()
        await socket.accept()
        try:
            with suppress(WebSocketDisconnect):
                if refusal := await _receive_worker(socket, core):
                    await socket.send_bytes(wire.line(refusal))
        except (StoreError, OSError, KeyError, msgspec.DecodeError) as error:
            _log.warning("a worker was disconnected: %s", error)
        return None

    return [WebSocketRoute(PATH, connect)]


async def _receive_worker(socket: WebSocket, core: Core) -> Refusal | None:
    hello = msgspec.json.decode(await socket.receive_bytes(), type=Hello)
    if not core.engine.has_workers:
        return Refusal("the server executes its own runs; start it with --engine temporal://HOST:PORT")
    engine = cast("TemporalEngine", core.engine)
    member = engine.fleet.admit(hello)
    if isinstance(member, Refusal):
        return member
    with engine.visited_by(member) as visit:
        welcome = Welcome(engine.namespace, engine.queue, engine.takeover, await core.store.ask(LastSeq()))
        await socket.send_bytes(wire.line(welcome))
        # Before any reply, so that a run which was cancelled meanwhile makes no further call.
        missed = [] if hello.heard is None else await core.store.ask(Missed(hello.heard))
        await _send(socket, visit.framing.frames([wire.line(wire.Told(rows=missed))]))
        try:
            await _exchange(socket, visit)
        except WebSocketDisconnect as closed:
            if closed.code == GOODBYE:
                _log.info("%s has left", member.name)
                engine.fleet.part(member)
    return None


async def _exchange(socket: WebSocket, visit: "Visit") -> None:
    async def receive() -> None:
        while True:
            visit.receive(await socket.receive_bytes())

    async def send() -> None:
        while True:
            with suppress(WebSocketDisconnect, RuntimeError):  # what has arrived is still read, to the end
                await _send(socket, await visit.batch())

    await race(visit.ended.wait(), receive(), send(), until_revoked(socket))


async def _send(socket: WebSocket, frames: Iterable[bytes]) -> None:
    for frame in frames:
        await socket.send_bytes(frame)
