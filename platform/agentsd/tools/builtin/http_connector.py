"""Connections that reach a private address only when the request they serve may."""

import socket
from contextvars import ContextVar
from dataclasses import dataclass
from ipaddress import ip_address

from aiohttp import ClientRequest, ClientTimeout, ServerDisconnectedError, TCPConnector, ThreadedResolver
from aiohttp.abc import ResolveResult
from aiohttp.connector import Connection
from aiohttp.tracing import Trace

from agentsd.contracts.errors import Failure, Fault
from agentsd.policy.addresses import is_public

# Below the five seconds after which many servers hang up: a write on a closing connection has an unknown outcome.
_KEEP_ALIVE = 4.0


@dataclass(slots=True)
class Passage:
    """One request's way to its host: where it may go, and whether it got there."""

    host: str
    named: bool
    """Whether a rule names the host exactly, which alone permits an address that is not public."""
    once: bool
    connected: bool = False

    def check(self, address: str) -> None:
        if not self.named and not is_public(address):
            raise Failure(
                f"{self.host} is a loopback, private or reserved address; "
                f"to reach it, a rule must name it exactly, as in where: {{host: '{self.host}'}}",
                Fault.DENIED,
            )


class _Resolver(ThreadedResolver):
    """Checks the very answers that the connection is made from."""

    def __init__(self, passage: ContextVar[Passage]) -> None:
        super().__init__()
        self._passage = passage

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        answers = await super().resolve(host, port, family)
        for answer in answers:
            self._passage.get().check(answer["host"])
        return answers


class Connector(TCPConnector):
    """A pool that holds each request to the `passage` set for it. It caches no DNS answer, so none skips the check."""

    def __init__(self) -> None:
        self.passage = ContextVar[Passage]("passage")
        super().__init__(resolver=_Resolver(self.passage), use_dns_cache=False, limit=0, keepalive_timeout=_KEEP_ALIVE)

    async def connect(self, req: ClientRequest, traces: list[Trace], timeout: ClientTimeout) -> Connection:
        passage = self.passage.get()
        if passage.once and passage.connected:
            # aiohttp asks again in order to resend a PUT or DELETE whose connection was lost.
            raise ServerDisconnectedError
        if _is_address(passage.host):
            passage.check(passage.host)

        connection = await super().connect(req, traces, timeout)
        try:
            # A pooled connection may have been opened for a caller with wider grants.
            peer = connection.transport and connection.transport.get_extra_info("peername")
            if not peer:
                raise ServerDisconnectedError
            passage.check(peer[0])
        except BaseException:
            connection.close()
            raise
        passage.connected = True
        return connection


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
