"""The request that gives one agent another's memory and timeline."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from agentsd.contracts import events
from agentsd.store.imports import Imported, ImportMemory
from agentsd.store.memory import REMEMBERED
from agentsd.store.projections import RUNS
from agentsd.store.requests import Command

if TYPE_CHECKING:
    from agentsd.store.database import Database


class Cloned(Struct, frozen=True):
    memory: Imported
    events: int


class Clone(Command[Cloned], frozen=True):
    """Each event is copied as a note that belongs to no run, with its type as the note's name.

    Nothing acts on a note, so no copy is resumed, counted against a budget, or offered to a trigger.
    """

    needs = (RUNS, *REMEMBERED)
    source: str
    memory: ImportMemory

    def run(self, db: Database) -> Cloned:
        target = self.memory.agent
        [(copied,)] = db.rows(
            "SELECT coalesce(max((data ->> '$.copy.seq')::BIGINT), 0) FROM events "
            "WHERE agent = ? AND type = ? AND (data ->> '$.copy.agent') = ?",
            *(target, events.NOTED, self.source),
        )
        [(count,)] = db.rows(
            f"""
            INSERT INTO events
            SELECT {db.last_seq} + row_number() OVER (ORDER BY seq), time, NULL, NULL, $2, '{events.NOTED}', place,
                json_object(
                    'name', if(type = '{events.NOTED}', data ->> 'name', type),
                    'user', coalesce(runs.origin ->> 'user', data ->> 'user'),
                    'copy', json_object('agent', $1, 'seq', seq, 'run', run, 'data', data::JSON)
                ),
                payload
            FROM events LEFT JOIN runs ON runs.id = events.run
            WHERE events.agent = $1 AND seq > $3 AND (data ->> '$.copy.agent') IS DISTINCT FROM $2 ORDER BY seq
            """,
            *(self.source, target, copied),
        )
        db.reserve(count)
        return Cloned(self.memory.run(db), count)
