"""Tells from an exception whether a request may have been sent and left unanswered.

Classes are known by package and name, so that none of these libraries has to be imported.
"""

from typing import Any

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
        "smtplib.SMTPServerDisconnected",
        "subprocess.TimeoutExpired",
        "urllib3.ProtocolError",
        "urllib3.ReadTimeoutError",
    }
)
_INTERRUPTED = (TimeoutError, ConnectionResetError, ConnectionAbortedError, BrokenPipeError)
_GATEWAY_GAVE_UP = (502, 504)


def may_have_been_sent(error: BaseException) -> bool:
    """Whether the error, or any that led to it, is a timeout or a connection lost after it was made, at a proxy too."""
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
        elif names & _UNANSWERED or _says_so(error, names) or (isinstance(error, _INTERRUPTED) and not connecting):
            return True
        members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        pending += [
            (cause, connecting) for cause in (error.__cause__, error.__context__, *members) if cause is not None
        ]
    return False


def _says_so(error: Any, names: set[str]) -> bool:
    """For the errors whose class does not tell."""
    if "grpc.RpcError" in names:
        return hasattr(error, "code") and error.code().name == "DEADLINE_EXCEEDED"
    if "psycopg.OperationalError" in names:
        return "server closed the connection" in str(error) and "connection to server at" not in str(error)
    if names & {"httpx.HTTPStatusError", "requests.HTTPError", "openai.APIStatusError", "anthropic.APIStatusError"}:
        return getattr(error.response, "status_code", None) in _GATEWAY_GAVE_UP
    return bool(names & {"aiohttp.ClientResponseError", "urllib.HTTPError"}) and error.status in _GATEWAY_GAVE_UP


def _names(kind: type) -> set[str]:
    """The names of a class and its bases. httpx2 has the classes of httpx."""
    return {f"{base.__module__.partition('.')[0].removesuffix('2')}.{base.__name__}" for base in kind.__mro__}
