"""Who is acting, for the record."""

import getpass
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

_actor: ContextVar[tuple[str, dict[str, str]] | None] = ContextVar("actor", default=None)


@contextmanager
def acting(name: str, trace: Mapping[str, str]) -> Iterator[None]:
    """All that is done meanwhile is done in that name, and the runs that it starts keep those tracing headers."""
    before = _actor.set((name, dict(trace)))
    try:
        yield
    finally:
        _actor.reset(before)


def current_trace() -> dict[str, str]:
    return actor[1] if (actor := _actor.get()) else {}


def whoami() -> str:
    return actor[0] if (actor := _actor.get()) else _local_user()


@cache
def _local_user() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):  # a container may run as a user that has no name
        return f"uid {os.getuid()}"
