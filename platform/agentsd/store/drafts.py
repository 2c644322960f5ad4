"""Requests about the files that the host has drafted on a thread, and the project that they are drafted for."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from msgspec import Struct

from agentsd.store.requests import Command, Query

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

_CHECKOUTS_KEPT = 30 * 86400


class Draft(Struct, frozen=True):
    path: str
    content: str
    replaces: str | None
    """A hash of the project's file as it was when this was drafted. None if there was no such file."""


class ReadDrafts(Query[list[Draft]], frozen=True):
    thread: str

    def run(self, db: Reader) -> list[Draft]:
        rows = db.rows("SELECT path, content, replaces FROM drafts WHERE thread = ? ORDER BY path", self.thread)
        return [Draft(*row) for row in rows]


class ChangeDrafts(Command[None], frozen=True):
    """A draft that has been replaced since it was read is not dropped."""

    thread: str
    keep: list[Draft]
    drop: list[Draft]

    def run(self, db: Database) -> None:
        for it in self.drop:
            db.rows(
                "DELETE FROM drafts WHERE thread = ? AND path = ? AND content = ?", self.thread, it.path, it.content
            )
        for it in self.keep:
            db.rows("DELETE FROM drafts WHERE thread = ? AND path = ?", self.thread, it.path)
            db.rows("INSERT INTO drafts VALUES (?, ?, ?, ?)", self.thread, it.path, it.content, it.replaces)


class ReadCheckout(Query[str | None], frozen=True):
    """The files that a client sent for a thread, as the JSON of an upload."""

    thread: str

    def run(self, db: Reader) -> str | None:
        return next((text for (text,) in db.rows("SELECT upload FROM checkouts WHERE thread = ?", self.thread)), None)


class KeepCheckout(Command[None], frozen=True):
    """Those of threads that have long been idle, and have no drafts, go."""

    thread: str
    upload: str

    def run(self, db: Database) -> None:
        idle = "time < ? AND thread NOT IN (SELECT thread FROM drafts)"
        db.rows(f"DELETE FROM checkouts WHERE thread = ? OR ({idle})", self.thread, time.time() - _CHECKOUTS_KEPT)
        db.rows("INSERT INTO checkouts VALUES (?, ?, ?)", self.thread, time.time(), self.upload)
