"""The messages between the holder of the store and the other processes, on a private Unix socket or a worker's
WebSocket."""

import socket
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any, get_args

import msgspec
from msgspec import Raw, Struct

from agentsd.contracts import errors
from agentsd.contracts.events import Row
from agentsd.contracts.values import encode, well_formed
from agentsd.store.fingerprints import Fingerprint
from agentsd.store.peers import Job
from agentsd.store.requests import Request

_NULL = Raw(b"null")
_PACKAGE = "agentsd.store."


class Asked(Struct):
    number: int
    kind: str
    request: Raw
    receipt: str
    resent: bool


class Told(Struct):
    """A reply to the request with that number or, with none, news of events or of secrets to mask.

    The first is a greeting, so a process has the holder's fingerprints before any reply.
    """

    number: int | None = None
    result: Raw = _NULL
    error: tuple[str, str] | None = None
    rows: list[Row] = []
    fingerprints: list[Fingerprint] = []


def line(message: Struct) -> bytes:
    return msgspec.json.encode(message) + b"\n"


def read_told(text: bytes) -> Told:
    return msgspec.json.decode(text, type=Told)


def receive(connection: socket.socket) -> Iterator[bytes]:
    """Each whole message, until the other side is gone."""
    with suppress(OSError), connection.makefile("rb") as stream:
        yield from (text for text in stream if text.endswith(b"\n"))


def write_request(number: int, job: Job) -> Asked:
    kind = type(job.request)
    name = f"{kind.__module__.removeprefix(_PACKAGE)}:{kind.__name__}"
    return Asked(number, name, Raw(msgspec.json.encode(job.request)), job.receipt or "", job.resent)


def read_request(asked: Asked) -> Request[Any]:
    module, _, name = asked.kind.partition(":")
    try:
        request = msgspec.json.decode(asked.request, type=getattr(import_module(_PACKAGE + module), name))
    except (ImportError, AttributeError, msgspec.ValidationError) as error:
        raise other_version(error) from None
    assert isinstance(request, Request)
    return request


def other_version(error: Exception) -> errors.StoreError:
    return errors.StoreError(f"another version of agentsd holds the store; restart it ({error})")


def read_result(request: Request[Any], raw: Raw | str) -> Any:
    [result_type] = get_args(type(request).__orig_bases__[0])  # type: ignore[attr-defined]
    return msgspec.json.decode(raw, type=result_type)


def write_reply(number: int, result: object, error: Exception | None) -> Told:
    return Told(number, Raw(encode(result)), (type(error).__name__, well_formed(str(error))) if error else None)


def read_error(name: str, message: str) -> Exception:
    known = (errors.NotFound, errors.InvalidInput, errors.Conflict, errors.Unwritable)
    return next((kind for kind in known if kind.__name__ == name), errors.StoreError)(message)
