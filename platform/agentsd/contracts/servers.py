"""Servers' addresses and tokens, for the programs that dial out to one."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from agentsd.contracts.errors import InvalidInput


def socket_url(server: str, path: str) -> str:
    if is_web_address(server) and (parts := urlsplit(server)).username is None:
        return f"ws{parts.scheme.removeprefix('http')}://{parts.netloc}{parts.path.rstrip('/')}{path}"
    raise InvalidInput("the server's address must start with http:// or https://, and hold no password")


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def reachable(host: str) -> str:
    """Where this machine reaches a server that listens on the host. Every address includes loopback."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_sendable(token: str) -> bool:
    """Whether a header can carry it. A client's own complaint about one that it cannot would quote it."""
    return bool(token) and token.isascii() and token.isprintable()
