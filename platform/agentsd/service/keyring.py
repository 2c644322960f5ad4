"""The tokens as a server holds them: in memory, and kept true by the journal, so that a check costs no query."""

import asyncio
import os
import time
from datetime import UTC, datetime

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.contracts.values import decode
from agentsd.contracts.waiting import wait_at_most
from agentsd.service.sessions import LINK_SECONDS, SESSION_SECONDS, Tickets
from agentsd.service.tokens import ROOT, hash_of
from agentsd.store.store import Store
from agentsd.store.tokens import ReadTokens, Token


class Keyring:
    def __init__(self, store: Store, root: str) -> None:
        self._store = store
        # A header is read as Latin-1, whatever its bytes mean.
        self._root_hash = hash_of(os.fsencode(root.strip()).decode("latin-1"))
        self._root = Token(ROOT, ["admin"], datetime.now(UTC), ROOT)
        self._tokens: dict[str, Token] = {}
        self._revoked: set[str] = set()
        """Names are never used again, so this only grows, and no late reading of the store can undo it."""
        self._changes, self._read_at = 1, 0
        self._reading = asyncio.Lock()
        self._news = asyncio.Event()
        self.links, self.sessions = Tickets(LINK_SECONDS), Tickets(SESSION_SECONDS)
        store.observe(self._notice)

    async def find(self, secret: str) -> Token | None:
        """The token with this text, if it is good now."""
        if (hashed := hash_of(secret)) == self._root_hash:
            return self._root
        if self._read_at != self._changes:
            await self._read()
        token = self._tokens.get(hashed)
        return token if token and self.is_good(token) else None

    async def signed_in(self, cookie: str) -> Token | None:
        """The token that a browser signed in with, if it is good now."""
        if self._read_at != self._changes:
            await self._read()
        token = self.sessions.find(cookie)
        return token if token and self.is_good(token, cookie) else None

    def sign_out(self, cookie: str) -> None:
        self.sessions.take(cookie)
        self._revoke(set())

    def is_good(self, token: Token, cookie: str | None = None) -> bool:
        if cookie is not None and self.sessions.find(cookie) is None:
            return False
        return token.name not in self._revoked and not (token.expires_at and token.expires_at <= datetime.now(UTC))

    async def outlast(self, token: Token, cookie: str | None = None) -> None:
        """Return when the token is revoked or expires, or the browser with this cookie signs out."""
        while self.is_good(token, cookie):
            await wait_at_most(self._news, token.expires_at.timestamp() - time.time() if token.expires_at else None)

    async def _read(self) -> None:
        async with self._reading:
            if self._read_at != (changes := self._changes):
                self._tokens, self._read_at = await self._store.ask(ReadTokens()), changes
                self._revoke({token.name for token in self._tokens.values() if token.revoked_at})

    def _revoke(self, names: set[str]) -> None:
        self._revoked |= names
        self._news.set()
        self._news = asyncio.Event()

    def _notice(self, rows: list[Row] | None) -> None:
        self._changes += rows is None
        for row in rows or ():
            if row[5] == events.TOKEN_CREATED:
                self._changes += 1
            elif row[5] == events.TOKEN_REVOKED:
                self._revoke({decode(row[7] or "")["name"]})
