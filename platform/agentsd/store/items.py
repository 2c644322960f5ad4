"""Requests about the texts that agents remember."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any, Final, Literal, TypeAlias

from msgspec import Struct

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.events import instant
from agentsd.contracts.values import JsonObject, decode
from agentsd.store.item_projections import ITEMS
from agentsd.store.requests import Query, where

if TYPE_CHECKING:
    from agentsd.store.database import Reader

Kind: TypeAlias = Literal["note", "turn", "summary", "preference", "segment"]

ITEM_COLUMNS = "id, agent, person, kind, key, thread, speaker, time, text, meta, sources"
SHARED: Final = {"shared": True}
"""The `meta` of a note that an operator kept for all users. No tool can write it."""
_MAX_PAGE = 10_000


def check_limit(limit: int) -> None:
    if not 1 <= limit <= _MAX_PAGE:
        raise InvalidInput(f"the limit must be between 1 and {_MAX_PAGE:,}")


class Item(Struct, frozen=True, kw_only=True):
    id: str
    agent: str
    """The identity of its agent. Through the service, the agent's name."""
    user: str | None
    kind: Kind
    key: str | None
    """An item replaces the older one that has the same agent, user, kind and key."""
    thread: str | None
    speaker: str | None
    """Who said it: `user`, `assistant` or a name."""
    at: datetime
    text: str
    meta: JsonObject
    sources: list[str]
    """The ids of the items that it was distilled from."""

    @classmethod
    def of(cls, row: Any) -> Item:
        id_, agent, user, kind, key, thread, speaker, time, text, meta, sources = row
        return cls(
            id=id_,
            agent=agent,
            user=user,
            kind=kind,
            key=key,
            thread=thread,
            speaker=speaker,
            at=instant(time),
            text=text,
            meta=decode(meta or "{}"),
            sources=decode(sources or "[]"),
        )


class ItemPage(Struct, frozen=True):
    items: list[Item]
    next: str | None
    """Pass it as `after` to get the next page. None on the last."""


class ListItems(Query[ItemPage], frozen=True):
    """An agent's items in the order in which they were written. What is None does not narrow them."""

    needs = (ITEMS,)
    agent: str
    user: str | None = None
    own: bool = False
    """Only those that have no user."""
    kinds: list[Kind] | None = None
    thread: str | None = None
    key: str | None = None
    ids: list[str] | None = None
    after: str | None = None
    limit: int = 1000
    newest_first: bool = False

    def run(self, db: Reader) -> ItemPage:
        if self.after is not None and not (self.after.isdecimal() and len(self.after) < 19):
            raise InvalidInput("`after` must be the `next` of an earlier page")
        clause, values = where(
            ("agent = ?", self.agent),
            ("person = ?", self.user),
            ("(person IS NULL) = ?", self.own or None),
            ("list_contains(?::VARCHAR[], kind)", self.kinds),
            ("thread = ?", self.thread),
            ("key = ?", self.key),
            ("id IN (SELECT unnest(?::VARCHAR[]))", self.ids),
            ("serial < ?" if self.newest_first else "serial > ?", int(self.after) if self.after else None),
        )
        order = "DESC" if self.newest_first else "ASC"
        rows = db.rows(
            f"SELECT serial, {ITEM_COLUMNS} FROM items {clause} ORDER BY serial {order} LIMIT {self.limit + 1:d}",
            *values,
        )
        page = rows[: self.limit]
        return ItemPage([Item.of(row[1:]) for row in page], str(page[-1][0]) if len(rows) > len(page) else None)
