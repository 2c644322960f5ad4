"""Requests about runs, and about who may execute them."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import Conflict, Fault, NotFound
from agentsd.contracts.runs import ENDED, Origin, Run, Standing, Wait
from agentsd.contracts.values import decode, encode
from agentsd.store.projections import RUNS, WAITS
from agentsd.store.repeats import note_request
from agentsd.store.requests import BRIEF_PAYLOAD, Command, Query, among, sql_list, where
from agentsd.store.waits import ListWaits

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

_COLUMNS = "id, root, agent, origin, created_at, status, standing, last_seq, changed_at"
UNFINISHED = f"status NOT IN {sql_list(ENDED)}"
"""DuckDB tests this as it scans, but would read every column of every run for an IN."""

_origin = msgspec.json.Decoder(Origin).decode
_standing = msgspec.json.Decoder(Standing).decode


def _runs(db: Reader, rows: list[Any], output: str = "payload") -> list[Run]:
    """In what the store returns, `agent` is the agent's identity, not its name."""
    ends = [row[7] for row in rows if row[5] == "succeeded"]
    outputs = dict(db.rows(f"SELECT seq, {output} FROM events WHERE {among('seq', ends)}")) if ends else {}
    waits: dict[str, list[Wait]] = {}
    if roots := {row[1] for row in rows if row[5] not in ENDED}:
        for wait in ListWaits(list(roots)).run(db):
            for run_id in {wait.root, wait.run}:
                waits.setdefault(run_id, []).append(wait)
    runs = []
    for run_id, root, agent, origin, created_at, status, standing_text, last_seq, changed_at in rows:
        standing, output = _standing(standing_text), decode(outputs.get(last_seq) or "null")
        run = Run.of(run_id, root, _origin(origin), status, standing, output, created_at, changed_at)
        interrupted = status in ("queued", "running") and not db.folder.is_alive(standing.owner, only_looking=True)
        runs.append(replace(run, agent=agent, waits=waits.get(run_id, []), interrupted=interrupted))
    return runs


class GetRun(Query[Run], frozen=True):
    needs = (RUNS, WAITS)
    id: str

    def run(self, db: Reader) -> Run:
        for run in _runs(db, db.rows(f"SELECT {_COLUMNS} FROM runs WHERE id = ?", self.id)):
            return run
        raise NotFound(f"there is no run '{self.id}'; `platform runs` lists them")


class ListRuns(Query[list[Run]], frozen=True):
    needs = (RUNS, WAITS)
    limit: int
    agent: str | None = None
    status: str | None = None
    before: str | None = None
    brief: bool = False

    def run(self, db: Reader) -> list[Run]:
        clause, values = where(
            ("agent = ?", self.agent),
            ("status = ?", self.status),
            ("first_seq < (SELECT first_seq FROM runs WHERE id = ?)", self.before),
        )
        rows = db.rows(f"SELECT {_COLUMNS} FROM runs {clause} ORDER BY first_seq DESC LIMIT ?", *values, self.limit)
        return _runs(db, rows, BRIEF_PAYLOAD if self.brief else "payload")


class Unfinished(Struct, frozen=True):
    agent: str
    trigger: str | None
    revision: int
    status: str
    count: int


class CountUnfinished(Query[list[Unfinished]], frozen=True):
    needs = (RUNS,)

    def run(self, db: Reader) -> list[Unfinished]:
        columns = "agent, origin ->> 'trigger', (origin ->> 'revision')::INTEGER, status, count(*)"
        rows = db.rows(f"SELECT {columns} FROM runs WHERE {UNFINISHED} AND id = root GROUP BY ALL ORDER BY ALL")
        return [Unfinished(*row) for row in rows]


class Claimed(Struct, frozen=True):
    roots: list[str]
    next_due: float | None
    """When the next waiting run should wake."""


class Claim(Command[Claimed], frozen=True):
    """Take the runs that have work to do and no living owner: one of them, or else all."""

    needs = (RUNS, WAITS)
    owner: str
    root: str | None = None

    def run(self, db: Database) -> Claimed:
        now = time.time()
        clause, values = where(("id = ?", self.root))
        candidates = db.rows(
            f"""
            SELECT id, agent, standing FROM runs {clause} AND id = root AND {UNFINISHED}
                AND (standing ->> 'owner') IS DISTINCT FROM ?
                AND (agent NOT IN (SELECT agent FROM stopped) OR (origin ->> 'hook') IS NOT NULL)
                AND (status != 'waiting' OR id IN (SELECT root FROM waits WHERE due_at <= ?))
            ORDER BY first_seq
            """,
            *values,
            self.owner,
            now,
        )
        found = [(run_id, agent, _standing(standing)) for run_id, agent, standing in candidates]
        living = {owner for owner in {standing.owner for *_, standing in found} if db.folder.is_alive(owner)}
        taken = [(run_id, agent, standing) for run_id, agent, standing in found if standing.owner not in living]
        db.append(
            [
                (
                    now,
                    run_id,
                    run_id,
                    agent,
                    events.RUN_CLAIMED,
                    None,
                    encode(replace(standing, owner=self.owner)),
                    None,
                )
                for run_id, agent, standing in taken
            ]
        )
        [(next_due,)] = db.rows("SELECT min(due_at) FROM waits WHERE due_at > ?", now)
        return Claimed([run_id for run_id, *_ in taken], next_due)


def _top_run(db: Reader, run_id: str, verb: str) -> tuple[str, str, Standing]:
    """The agent, status and standing of a run that no other run called."""
    for root, agent, status, standing in db.rows("SELECT root, agent, status, standing FROM runs WHERE id = ?", run_id):
        if root != run_id:
            raise Conflict(f"the run {run_id} is part of the run {root}; {verb} that one")
        return agent, status, _standing(standing)
    raise NotFound(f"there is no run '{run_id}'; `platform runs` lists them")


class Cancel(Command[list[str]], frozen=True):
    """End a run and all that it started in the background, or tell their owners to. Gives those that had not ended."""

    needs = (RUNS,)
    id: str
    by: str

    def run(self, db: Database) -> list[str]:
        _top_run(db, self.id, "cancel")
        family = db.rows(
            f"""
            WITH RECURSIVE later AS (
                SELECT id, root, agent, status, standing, first_seq, origin ->> 'parent' AS parent FROM runs
                WHERE first_seq >= (SELECT first_seq FROM runs WHERE id = $1) AND (id = $1 OR '"parent"' IN origin)
            ), family AS (
                SELECT * FROM later WHERE id = $1
                UNION ALL SELECT later.* FROM later JOIN family ON later.parent = family.id
            )
            SELECT id, root, agent, standing FROM family WHERE {UNFINISHED} ORDER BY first_seq DESC
            """,
            self.id,
        )
        roots = {run_id: _standing(standing).owner for run_id, root, _, standing in family if run_id == root}
        attended = {root for root, owner in roots.items() if db.folder.is_alive(owner)}
        for run_id, root, agent, standing in family:
            if run_id == root:
                db.record(events.RUN_CANCELLING, {"by": self.by}, root=root, run=root, agent=agent)
            if root not in attended:
                ended = replace(_standing(standing), owner=None, error=f"cancelled by {self.by}")
                db.record(events.RUN_CANCELLED, ended, root=root, run=run_id, agent=agent)
        return list(roots)


class Reopen(Command[None], frozen=True):
    """Queue a failed run again, to go on from the calls that failed."""

    needs = (RUNS,)
    id: str
    repeat_unknown: bool
    by: str
    budget: dict[str, Any] | None = None
    request: str | None = None

    def run(self, db: Database) -> None:
        agent, status, standing = _top_run(db, self.id, "resume")
        if status != "failed":
            raise Conflict(f"the run {self.id} is no longer failed: it is {status}")
        if standing.fault is Fault.UNKNOWN and not self.repeat_unknown:
            raise Conflict(f"{standing.error}\nResuming would make that call again. If that is safe, add --retry")
        reopened = msgspec.to_builtins(replace(standing, error=None, fault=None)) | {"by": self.by}
        db.record(events.RUN_REOPENED, reopened, self.budget, root=self.id, run=self.id, agent=agent)
        note_request(db, self.request, self.id)
