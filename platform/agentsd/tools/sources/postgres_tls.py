"""How a PostgreSQL server must prove itself.

By default libpq gives the password to whoever answers, even in clear. That is left to private networks.
"""

import os
import socket
import ssl
from pathlib import Path
from typing import Any

import psycopg

from agentsd.policy.addresses import is_public

_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")


def options(parts: dict[str, Any], root: Path) -> dict[str, str]:
    """What to add to the parts of an address, whose files are relative to `root`. This blocks."""
    added = {name: str(root / parts[name]) for name in _FILES if parts.get(name) not in (None, "", "system")}
    authority = parts.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    mode = parts.get("sslmode") or os.environ.get("PGSSLMODE")
    if not mode and (parts.get("sslrootcert") or _may_be_public(parts)):
        mode = added["sslmode"] = "verify-full"
    has_own = authority != "system" if authority else Path("~/.postgresql/root.crt").expanduser().exists()
    if mode == "verify-full" and not has_own:
        # The OpenSSL within psycopg's wheel does not know where this system keeps its authorities.
        added["sslrootcert"] = ssl.get_default_verify_paths().cafile or "system"
    return added


def _may_be_public(parts: dict[str, Any]) -> bool:
    hosts = parts.get("hostaddr") or parts.get("host") or os.environ.get("PGHOST", "")
    names = (host for host in hosts.split(",") if host and host[0] not in "/@")
    try:
        return any(is_public(str(found[4][0])) for name in names for found in socket.getaddrinfo(name, None))
    except (OSError, UnicodeError) as error:  # no pool is made, so the next call asks again
        raise psycopg.OperationalError(f"its host cannot be looked up: {error}") from None
