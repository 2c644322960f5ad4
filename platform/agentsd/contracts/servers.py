"""The address of a server, for the programs that dial out to one."""

from contextlib import suppress
from urllib.parse import urlsplit

from agentsd.contracts.errors import InvalidInput


def socket_url(server: str, path: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(server)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and parts.username is None:
            return f"ws{parts.scheme.removeprefix('http')}://{parts.netloc}{parts.path.rstrip('/')}{path}"
    raise InvalidInput("the server's address must start with http:// or https://, and hold no password")
