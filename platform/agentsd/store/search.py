"""Requests that keep a search index level with the items."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from msgspec import Struct

from agentsd.contracts.values import encode
from agentsd.store.item_projections import ITEMS
from agentsd.store.items import ITEM_COLUMNS, SHARED, Item, Kind
from agentsd.store.requests import Query, among

if TYPE_CHECKING:
    from agentsd.store.database import Reader

SEARCHED = "concat_ws(': ', speaker, if(kind = 'segment', meta ->> 'about', NULL), text)"
_MARK = "(hash(serial, time) >> 1)::BIGINT"
"""A restored store may give an old serial to another item, which then has another time."""
_PAGE_ITEMS = 2000
_PAGE_CHARACTERS = 2_000_000

Entry: TypeAlias = tuple[int, int, Kind, str | None, str | None, float, str]
"""An item as an index needs it: its serial, mark, kind, thread, speaker, time, and the text to search."""


class Scope(Struct, frozen=True):
    """Whose items: a user's with an agent or, with no user, the agent's own."""

    agent: str
    user: str | None = None
    shared: bool = False
    """Of the agent's own, only those that an operator kept for all users."""

    def owner(self) -> tuple[Any, ...]:
        """SQL that suits both items and vectors, and then its parameters."""
        if self.user is None:
            return "agent = ? AND person IS NULL", self.agent
        return "agent = ? AND person = ?", self.agent, self.user

    def condition(self) -> tuple[Any, ...]:
        clause, *values = self.owner()
        return (f"{clause} AND meta = ?", *values, encode(SHARED)) if self.shared else (clause, *values)


class News(Struct, frozen=True):
    entries: list[Entry]
    more: bool
    checksum: int
    """The marks of all the scope's items, XORed. An index with another sum holds items that are gone."""


class ReadNews(Query[News], frozen=True):
    needs = (ITEMS,)
    scope: Scope
    after: int

    def run(self, db: Reader) -> News:
        clause, *values = self.scope.condition()
        [(last, checksum)] = db.rows(f"SELECT max(serial), bit_xor({_MARK}) FROM items WHERE {clause}", *values)
        if (last or 0) <= self.after:
            return News([], False, checksum or 0)
        page = f"SELECT serial FROM items WHERE {clause} AND serial > ? ORDER BY serial LIMIT {_PAGE_ITEMS}"
        [(end,)] = db.rows(f"SELECT coalesce(max(serial), 0) FROM ({page})", *values, self.after)
        entries = db.rows(
            f"""
            SELECT serial, {_MARK}, kind, thread, speaker, time, {SEARCHED} FROM items
            WHERE {clause} AND serial > ? AND serial <= ?
            QUALIFY sum(strlen(text)) OVER (ORDER BY serial) < {_PAGE_CHARACTERS} ORDER BY serial
            """,
            *(*values, self.after, min(end, last)),
        )
        return News(entries, not entries or entries[-1][0] < last, checksum)


class Survivors(Struct, frozen=True):
    serials: str
    """With commas between them."""
    checksum: int


class ReadSurvivors(Query[Survivors], frozen=True):
    """The items up to a serial that are still there."""

    needs = (ITEMS,)
    scope: Scope
    through: int

    def run(self, db: Reader) -> Survivors:
        clause, *values = self.scope.condition()
        [(serials, checksum)] = db.rows(
            f"SELECT string_agg(serial, ','), bit_xor({_MARK}) FROM items WHERE {clause} AND serial <= ?",
            *(*values, self.through),
        )
        return Survivors(serials or "", checksum or 0)


class ReadItems(Query[dict[int, Item]], frozen=True):
    """By serial. Whatever an index believes, a result is an item that is there now, and that the user may see."""

    needs = (ITEMS,)
    agent: str
    user: str | None
    serials: list[int]

    def run(self, db: Reader) -> dict[int, Item]:
        # With another condition, DuckDB would decompress every text between the first and the last.
        rows = db.rows(f"SELECT serial, {ITEM_COLUMNS} FROM items WHERE {among('serial', self.serials)}")
        items = {row[0]: Item.of(row[1:]) for row in rows}
        return {
            serial: it
            for serial, it in items.items()
            if it.agent == self.agent and (it.user == self.user or (it.user is None and it.meta == SHARED))
        }
