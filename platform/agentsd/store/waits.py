"""Requests about what runs are waiting for."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

import msgspec

from agentsd.contracts import events
from agentsd.contracts.errors import Conflict
from agentsd.contracts.events import instant
from agentsd.contracts.runs import Answer, Wait
from agentsd.contracts.values import decode, encode
from agentsd.store.projections import RUNS, WAITS
from agentsd.store.repeats import note_request
from agentsd.store.requests import Command, Query, where

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader


_UNANSWERED = "answer IS NULL AND coalesce(due_at > ?, true)"
_FOR_A_PERSON = f"{_UNANSWERED} AND (data ->> 'kind') != 'sleep'"


class ListWaits(Query[list[Wait]], frozen=True):
    """Those of some top runs, or of all, oldest first."""

    needs = (RUNS, WAITS)
    roots: list[str] | None = None

    def run(self, db: Reader) -> list[Wait]:
        clause, values = where(("root IN ?", self.roots))
        return _waits(db, db.rows(f"SELECT * EXCLUDE due_at FROM waits {clause} ORDER BY seq", *values))


class OpenWaits(Query[list[Wait]], frozen=True):
    """Those that a person can still answer, oldest first."""

    needs = (RUNS, WAITS)
    agent: str | None
    after: int
    limit: int | None

    def run(self, db: Reader) -> list[Wait]:
        clause, values = where(("agent = ?", self.agent), ("seq > ?", self.after), (_FOR_A_PERSON, time.time()))
        rows = db.rows(f"SELECT * EXCLUDE due_at FROM waits {clause} ORDER BY seq LIMIT ?", *values, self.limit)
        return _waits(db, rows)


class CountOpenWaits(Query[int], frozen=True):
    needs = (WAITS,)

    def run(self, db: Reader) -> int:
        return int(db.rows(f"SELECT count(*) FROM waits WHERE {_FOR_A_PERSON}", time.time())[0][0])


def _waits(db: Reader, rows: list[Any]) -> list[Wait]:
    of_runs = "SELECT id, origin ->> 'user' FROM runs WHERE id IN (SELECT unnest(?::JSON::VARCHAR[]))"
    users = dict(db.rows(of_runs, encode([row[3] for row in rows]))) if rows else {}
    return [_wait(row, users.get(row[3])) for row in rows]


def _wait(row: tuple[Any, ...], user: str | None) -> Wait:
    seq, since, root, run, agent, position, data_text, payload, answer = row
    data = decode(data_text)
    return Wait(
        id=str(seq),
        kind=data["kind"],
        run=run,
        root=root,
        agent=agent,
        position=position,
        tool=data.get("tool"),
        arguments=decode(payload or "null"),
        reason=data.get("reason"),
        since=instant(since),
        until=instant(data["until"]) if data.get("until") else None,
        answer=msgspec.json.decode(answer, type=Answer) if answer else None,
        user=user,
    )


class AnswerWaits(Command[None], frozen=True):
    """Answer all of these waits, or none. An id stands for one exact call, so an answer cannot reach another."""

    needs = (WAITS,)
    ids: list[int]
    answer: Answer
    request: str | None = None

    def run(self, db: Database) -> None:
        open_ones = "SELECT root, run, agent, place FROM waits WHERE seq IN ?"
        rows = db.rows(f"{open_ones} AND {_UNANSWERED}", self.ids, time.time())
        if len(rows) != len(self.ids):
            raise Conflict("the run is no longer waiting for this: it was answered, or it expired")
        data = {"decision": self.answer.decision, "by": self.answer.by}
        for root, run, agent, position in rows:
            db.record(events.WAIT_ANSWERED, data, self.answer, root=root, run=run, agent=agent, position=position)
        note_request(db, self.request, rows[0][0])
