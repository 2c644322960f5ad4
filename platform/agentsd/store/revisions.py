"""Requests about revisions."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.errors import Conflict, NotFound
from agentsd.contracts.values import decode, encode
from agentsd.store.requests import Command, Query

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader


class RevisionRecord(Struct, frozen=True, kw_only=True):
    """When, whence and by whom a revision was applied."""

    number: int
    digest: str
    project: str
    """Random, and the same for all of a store's revisions."""
    environment: str
    applied_at: datetime
    applied_by: str
    how: str
    commit: str | None
    committed_at: int | None
    dirty: bool
    summary: str


class StoredRevision(Struct, frozen=True):
    record: RevisionRecord
    identities: dict[str, str]
    """For each agent and trigger that there ever was, the name under which its data is kept. A rename keeps it."""
    includes: list[str]
    """The paths of the prompts and the code that it was compiled from."""
    content: str


class GetRevision(Query[StoredRevision | None], frozen=True):
    """The revision with that number, or else the latest, if there is one."""

    number: int | None = None
    unless: tuple[int, str] | None = None
    """The number and the hash of one that the asker already has. A restore can give a number to another."""

    def run(self, db: Reader) -> StoredRevision | None:
        [(latest,)] = db.rows("SELECT max(number) FROM revisions")
        number = latest if self.number is None else self.number
        if self.number is not None and not 1 <= self.number <= (latest or 0):
            known = f"the latest is {latest}" if latest else "nothing has been applied"
            raise NotFound(f"there is no revision {self.number}; {known}")
        if db.rows("SELECT number, record ->> 'digest' FROM revisions WHERE number = ?", number) == [self.unless]:
            return None
        for record, identities, includes, content in db.rows(
            "SELECT * EXCLUDE number FROM revisions WHERE number = ?", number
        ):
            parsed = msgspec.json.decode(record, type=RevisionRecord)
            return StoredRevision(parsed, decode(identities), decode(includes), content)
        return None


class ListRevisions(Query[list[RevisionRecord]], frozen=True):
    limit: int

    def run(self, db: Reader) -> list[RevisionRecord]:
        rows = db.rows("SELECT record FROM revisions ORDER BY number DESC LIMIT ?", self.limit)
        return [msgspec.json.decode(record, type=RevisionRecord) for (record,) in rows]


class AddRevision(Command[None], frozen=True):
    """Of two that claim the same number, the first wins."""

    revision: StoredRevision

    def run(self, db: Database) -> None:
        record = self.revision.record
        for latest in ListRevisions(1).run(db):
            if latest.number != record.number - 1:
                raise moved_on(latest)
        parts = map(encode, (record, self.revision.identities, self.revision.includes))
        db.rows("INSERT INTO revisions VALUES (?, ?, ?, ?, ?)", record.number, *parts, self.revision.content)
        db.record(events.REVISION_APPLIED, record)


def moved_on(latest: RevisionRecord) -> Conflict:
    return Conflict(
        f"{latest.applied_by} applied revision {latest.number} since this plan was made, so nothing was changed; "
        "plan again"
    )
