"""Browsers that are signed in, and the one-time links that sign one in. Each stands for a token, and ends with it."""

import secrets
import time
from typing import NamedTuple

from agentsd.service.tokens import hash_of
from agentsd.store.tokens import Token

LINK_SECONDS = 60
SESSION_SECONDS = 14 * 86400
MAX_PER_TOKEN = 100


class Ticket(NamedTuple):
    token: Token
    ends_at: float


class Tickets:
    """Random secrets that each stand for a token for a while. Past its share, a token's oldest gives way."""

    def __init__(self, lifetime: float) -> None:
        self._lifetime = lifetime
        self._tickets: dict[str, Ticket] = {}

    def issue(self, token: Token, secret: str | None = None) -> str:
        now, secret = time.time(), secret or new_secret()
        self._tickets = {hashed: ticket for hashed, ticket in self._tickets.items() if ticket.ends_at > now}
        own = [hashed for hashed, ticket in self._tickets.items() if ticket.token.name == token.name]
        if len(own) >= MAX_PER_TOKEN:
            del self._tickets[own[0]]
        self._tickets[hash_of(secret)] = Ticket(token, now + self._lifetime)
        return secret

    def find(self, secret: str) -> Token | None:
        ticket = self._tickets.get(hash_of(secret))
        return ticket.token if ticket and ticket.ends_at > time.time() else None

    def take(self, secret: str) -> Token | None:
        token = self.find(secret)
        self._tickets.pop(hash_of(secret), None)
        return token


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def cookie_of(proof: str) -> str:
    """A browser sends its cookie to every port of a host, so a request also needs the proof that the cookie is made
    from. Only the dashboard's own origin can read that, and it cannot be worked out from the cookie."""
    return hash_of(f"cookie {proof}")
