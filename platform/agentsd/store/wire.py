"""The messages between the holder of the store and the other processes, on a private Unix socket."""

import socket
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, reduce
from operator import or_
from typing import Any, get_args

import msgspec
from msgspec import Raw, Struct

from agentsd.contracts import errors
from agentsd.contracts.events import Row
from agentsd.store import memory, revisions, runs, timeline, uses, waits
from agentsd.store.requests import Append, Command, Listen, Query, Request, StepDown

_NULL = Raw(b"null")
_REQUEST_MODULES = (memory, revisions, runs, timeline, uses, waits)


class Asked(Struct):
    number: int
    request: Raw
    receipt: str
    resent: bool


class Told(Struct):
    """A reply to the request with that number or, with none, news of events."""

    number: int | None = None
    result: Raw = _NULL
    error: tuple[str, str] | None = None
    rows: list[Row] = []


def send(connection: socket.socket, message: Asked | Told) -> None:
    connection.sendall(msgspec.json.encode(message) + b"\n")


def receive(connection: socket.socket) -> Iterator[bytes]:
    """Each whole message, until the other side is gone."""
    with suppress(OSError), connection.makefile("rb") as stream:
        yield from (line for line in stream if line.endswith(b"\n"))


@cache
def _request_decoder() -> msgspec.json.Decoder[Any]:
    kinds = [
        kind
        for module in _REQUEST_MODULES
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, (Query, Command)) and kind.__module__ == module.__name__
    ]
    return msgspec.json.Decoder(reduce(or_, kinds, Append | Listen | StepDown))


def read_request(raw: Raw) -> Request[Any]:
    try:
        request: Request[Any] = _request_decoder().decode(raw)
    except msgspec.ValidationError as error:
        raise errors.StoreError(f"another version of agentsd holds the store; restart it ({error})") from None
    return request


def read_result(request: Request[Any], raw: Raw | str) -> Any:
    [result_type] = get_args(type(request).__orig_bases__[0])  # type: ignore[attr-defined]
    return msgspec.json.decode(raw, type=result_type)


def write_error(error: Exception) -> tuple[str, str]:
    return type(error).__name__, str(error)


def read_error(name: str, message: str) -> Exception:
    known = (errors.NotFound, errors.InvalidInput, errors.Conflict)
    return next((kind for kind in known if kind.__name__ == name), errors.StoreError)(message)
