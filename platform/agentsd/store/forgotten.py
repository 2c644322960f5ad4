"""Who was forgotten, and when, so that a restore does not bring them back.

It is a file of its own, since it must outlast a damaged store. It holds salted hashes, and no name.
"""

import hashlib
import os
import secrets
import time
from collections.abc import Iterable

from agentsd.contracts.disk import sync
from agentsd.store.folder import StateFolder


def note(folder: StateFolder, user: str) -> None:
    """All lines share the first one's salt, so that a user is looked up with one hash."""
    salt = next((salt for _, salt, _ in _lines(folder)), None) or secrets.token_hex(16)
    with folder.forgotten.open("a") as file:
        file.write(f"\n{time.time()} {salt} {_hashed(salt, user)}")  # a line that a kill cut short spoils no other
        file.flush()
        os.fsync(file.fileno())
    sync(folder.path)


def among(folder: StateFolder, users: Iterable[str], since: float) -> list[str]:
    later = [(salt, hashed) for at, salt, hashed in _lines(folder) if float(at) > since]
    salts, hashes = {salt for salt, _ in later}, {hashed for _, hashed in later}
    return [user for user in users if any(_hashed(salt, user) in hashes for salt in salts)]


def _lines(folder: StateFolder) -> list[list[str]]:
    lines = folder.forgotten.read_text().splitlines() if folder.forgotten.exists() else []
    return [fields for fields in map(str.split, lines) if len(fields) == 3]


def _hashed(salt: str, user: str) -> str:
    return hashlib.sha256(f"{salt}{user}".encode()).hexdigest()
