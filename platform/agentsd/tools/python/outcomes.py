"""Tells from an exception whether a request may have been sent and left unanswered.

Classes are known by package and name, so that none of these libraries has to be imported.
"""

_NEVER_CONNECTED = frozenset(
    {
        "aiohttp.ClientConnectorError",
        "aiohttp.ConnectionTimeoutError",
        "httpx.ConnectError",
        "httpx.ConnectTimeout",
        "httpx.PoolTimeout",
        "requests.ConnectTimeout",
        "urllib3.ConnectTimeoutError",
    }
)
_UNANSWERED = frozenset(
    {
        "aiohttp.ClientOSError",
        "aiohttp.ClientPayloadError",
        "aiohttp.ServerDisconnectedError",
        "aiohttp.SocketTimeoutError",
        "http.BadStatusLine",
        "http.IncompleteRead",
        "httpx.ReadError",
        "httpx.ReadTimeout",
        "httpx.RemoteProtocolError",
        "httpx.WriteError",
        "httpx.WriteTimeout",
        "requests.ChunkedEncodingError",
        "requests.Timeout",
        "subprocess.TimeoutExpired",
        "urllib3.ProtocolError",
        "urllib3.ReadTimeoutError",
    }
)
_INTERRUPTED = (TimeoutError, ConnectionResetError, ConnectionAbortedError, BrokenPipeError)


def may_have_been_sent(error: BaseException) -> bool:
    """Whether the error, or any that led to it, is a timeout or a connection lost after it was made."""
    pending = [(error, False)]
    seen = set()
    while pending:
        error, connecting = pending.pop()
        if id(error) in seen:
            continue
        seen.add(id(error))

        names = _names(type(error))
        if names & _NEVER_CONNECTED:
            # The built-in timeout or reset beneath such an error happened before anything was sent.
            connecting = True
        elif names & _UNANSWERED or (isinstance(error, _INTERRUPTED) and not connecting):
            return True
        members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        pending += [
            (cause, connecting) for cause in (error.__cause__, error.__context__, *members) if cause is not None
        ]
    return False


def _names(kind: type) -> set[str]:
    """The names of a class and its bases. httpx2 has the classes of httpx."""
    return {f"{base.__module__.partition('.')[0].removesuffix('2')}.{base.__name__}" for base in kind.__mro__}
