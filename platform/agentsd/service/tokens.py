"""Making, listing and revoking the tokens of the API."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from agentsd.contracts.errors import Conflict, InvalidInput, unknown
from agentsd.service.core import Core
from agentsd.service.reports import length_of
from agentsd.service.who import whoami
from agentsd.store.tokens import AddToken, ReadTokens, RevokeToken, Token

ROOT = "root"
"""The name under which the server's own token acts."""
SCOPES = ("read", "run", "approve", "admin")

_NAME = "[a-z0-9][a-z0-9_-]{0,63}"


class NewToken(Struct, frozen=True):
    token: Token
    secret: str
    """What to send as `Authorization: Bearer`. It is not kept, and cannot be shown again."""


def hash_of(secret: str) -> str:
    """A secret is 256 random bits, so a fast hash with no salt gives nothing away."""
    return hashlib.sha256(secret.encode()).hexdigest()


class Tokens:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def create(self, name: str, scopes: Sequence[str], *, expires_in: str | None = None) -> NewToken:
        """Make a token.

        A scope is `read`, `run`, `approve`, `admin` or `connect:TOOLSET`. `expires_in` is a duration such as `90d`.
        """
        if not re.fullmatch(_NAME, name):
            raise InvalidInput("a token's name has up to 64 lowercase letters, digits, `-` and `_`")
        if name == ROOT:
            raise Conflict(f"'{ROOT}' is the name of the server's own token")
        if not scopes:
            raise InvalidInput(f"a token needs a scope: {', '.join(SCOPES)} or connect:TOOLSET")
        for scope in scopes:
            if scope not in SCOPES and not re.fullmatch("connect:[a-z0-9_-]+", scope):
                raise InvalidInput(unknown("scope", scope, (*SCOPES, "connect:TOOLSET")))
        now = datetime.now(UTC)
        expires_at = None if expires_in is None else now + timedelta(seconds=length_of(expires_in, "the expiry"))
        token, secret = Token(name, sorted(set(scopes)), now, whoami(), expires_at), f"agentsd_{secrets.token_hex(32)}"
        await self._require_state()
        await self._core.store.ask(AddToken(hash_of(secret), token))
        return NewToken(token, secret)

    async def list(self) -> Sequence[Token]:
        """Every token but the server's own, oldest first, with those that were revoked or have expired."""
        return [*(await self._core.store.ask(ReadTokens())).values()] if self._core.folder.in_use else []

    async def revoke(self, name: str) -> Token:
        """Refuse a token from now on, and close its open streams. The runs that it started go on."""
        if name == ROOT:
            raise Conflict("to replace the server's own token, change PLATFORM_TOKEN or delete its file, and restart")
        await self._require_state()
        return await self._core.store.ask(RevokeToken(name, whoami()))

    async def _require_state(self) -> None:
        """A server needs tokens before its first apply, but a mistyped folder should not be given a state."""
        await (self._core.live() if self._core.folder.in_use else self._core.current())
