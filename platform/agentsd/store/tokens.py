"""Requests about API tokens. Only the hash of a token's text is kept."""

from __future__ import annotations

import time
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.errors import Conflict, check_known
from agentsd.contracts.events import instant
from agentsd.contracts.values import decode, encode
from agentsd.store.requests import Command, Query

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader


class Token(Struct, frozen=True):
    """What is known of a token. No two ever have the same name, so the name in a record says which one acted."""

    name: str
    scopes: list[str]
    created_at: datetime
    created_by: str
    expires_at: datetime | None = None
    revoked_at: datetime | None = None


class ReadTokens(Query[dict[str, Token]], frozen=True):
    """Every token by its hash, oldest first."""

    def run(self, db: Reader) -> dict[str, Token]:
        rows = db.rows("FROM tokens ORDER BY created_at")
        return {
            hashed: Token(name, decode(scopes), instant(created), by, *(at and instant(at) for at in ends))
            for name, hashed, scopes, created, by, *ends in rows
        }


class AddToken(Command[None], frozen=True):
    hash: str
    token: Token

    def run(self, db: Database) -> None:
        token = self.token
        if db.rows("SELECT 1 FROM tokens WHERE name = ?", token.name):
            raise Conflict(f"there is or was a token named '{token.name}', and a name is used only once")
        db.rows(
            "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, NULL)",
            *(token.name, self.hash, encode(token.scopes), token.created_at.timestamp(), token.created_by),
            token.expires_at and token.expires_at.timestamp(),
        )
        db.record(events.TOKEN_CREATED, {"name": token.name, "scopes": token.scopes, "by": token.created_by})


class RevokeToken(Command[Token], frozen=True):
    name: str
    by: str

    def run(self, db: Database) -> Token:
        revoking = "UPDATE tokens SET revoked_at = ? WHERE name = ? AND revoked_at IS NULL"
        if db.rows(revoking, time.time(), self.name)[0][0]:
            db.record(events.TOKEN_REVOKED, {"name": self.name, "by": self.by})
        tokens = {token.name: token for token in ReadTokens().run(db).values()}
        check_known("token", self.name, tokens)
        return tokens[self.name]
