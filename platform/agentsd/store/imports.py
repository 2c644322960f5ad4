"""The request that takes an export in, wholly or not at all."""

from __future__ import annotations

import glob
import time
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.errors import Conflict, StoreError
from agentsd.store.distillation import IS_DISTILLED, MARK
from agentsd.store.item_projections import SERIALS_PER_EVENT
from agentsd.store.memory import REMEMBERED, clear
from agentsd.store.memory_projections import REMOVE_EXPIRED, same
from agentsd.store.requests import Command

if TYPE_CHECKING:
    from agentsd.store.database import Database

Policy: TypeAlias = Literal["newer", "refuse", "force", "replace"]
"""Where both sides differ: the newer stays; nothing is done; the file's is taken; or all that is here goes first."""

_TEXTS = (
    "part person space key value id kind thread speaker text meta sources run messages "
    "source relation target type properties"
)
_SHAPE = dict.fromkeys(_TEXTS.split(), "VARCHAR") | {
    "seq": "BIGINT",
    "time": "DOUBLE",
    "expires_at": "DOUBLE",
    "distilled": "BOOLEAN",
}


class _Part(NamedTuple):
    """One table. Its expressions read the table's rows and the staged ones alike."""

    table: str
    identity: str
    content: str
    columns: str
    label: str
    """What to call a row in a message."""
    time: str = "time"
    ours: str = "agent = ?"
    owner: str = "?"


_PARTS = (
    _Part(
        "memory",
        "person, space, key",
        "json(coalesce(value, 'null')), round(expires_at)",
        "space, key, value, time, expires_at",
        "concat('the value ', key)",
        ours="agent = ? OR space IN (SELECT space FROM staged)",
        owner="if(space IS NULL, ?, NULL)",
    ),
    _Part(
        "graph",
        "person, source, relation, target",
        "type, json(properties)",
        "source, relation, target, type, properties, time",
        "concat_ws(' ', 'the graph at', source, relation, target)",
    ),
    _Part(
        "items",
        "if(key IS NULL, [id], [person, kind, key])",
        "id, person, kind, thread, speaker, text, json(meta), json(sources)",
        "id, kind, key, thread, speaker, time, text, meta, sources",
        "concat('the item ', coalesce(key, id))",
    ),
    _Part(
        "turns",
        "person, thread, run, row_number() OVER (PARTITION BY person, thread, run ORDER BY seq)",
        "messages",
        "thread, run, messages",
        "concat('the thread ', thread)",
        time="NULL::DOUBLE",
    ),
)
_TAKEN = "FROM staged WHERE NOT base AND seq IN (SELECT line FROM verdicts WHERE verdict = 'taken')"


class Imported(Struct):
    """How many values, parts of threads, items, entities and relations came to each end."""

    written: int = 0
    unchanged: int = 0
    kept: int = 0
    """They differ from the file's, and were left as they are here."""
    removed: int = 0


class ImportMemory(Command[Imported], frozen=True):
    """`file` and `base` are staged rows. With a `base`, of which both sides are later states, it merges three ways."""

    needs = REMEMBERED
    agent: str
    file: str
    policy: Policy
    by: str
    base: str | None = None

    def run(self, db: Database) -> Imported:
        if self.policy == "replace":
            clear(db, self.agent)
        db.rows(REMOVE_EXPIRED)
        columns = ", ".join(f"{name} {kind}" for name, kind in _SHAPE.items())
        db.rows(f"CREATE TEMP TABLE staged ({columns}, base BOOLEAN)")
        _load(db, self.file, base=False)
        if self.base:
            _load(db, self.base, base=True)
        done = Imported()
        for part in _PARTS:
            self._judge(db, part, done)
            self._merge(db, part)
            db.rows("DROP TABLE verdicts")
        self._settle_items(db)
        db.rows("DROP TABLE staged")
        db.values.reset()
        db.record(events.MEMORY_IMPORTED, {"by": self.by, "written": done.written}, agent=self.agent)
        return done

    def _judge(self, db: Database, part: _Part, done: Imported) -> None:
        facts = f"md5(to_json(row({part.identity}))) AS who, md5(to_json(row({part.content}))) AS what"
        facts += f", {part.time} AS changed_at, {part.label} AS label"
        staged = f"SELECT seq AS line, {facts} FROM staged WHERE part = '{part.table}'"
        last_of_each = "QUALIFY line = max(line) OVER (PARTITION BY who)"
        forced = self.policy == "force"
        newer = "if(theirs.changed_at > ours.changed_at, 'taken', 'kept')"
        conflict = newer if self.policy in ("newer", "replace") else "'conflict'"  # `replace` clears no shared space
        db.rows(
            f"""
            CREATE TEMP TABLE verdicts AS
            SELECT theirs.line, ours.place, coalesce(ours.label, theirs.label) AS label, CASE
                WHEN theirs.what IS NOT DISTINCT FROM ours.what THEN 'unchanged'
                WHEN {forced} AND coalesce(theirs.what, base.what) IS NOT NULL THEN 'taken'
                WHEN theirs.what IS NOT DISTINCT FROM base.what THEN 'kept'
                WHEN ours.what IS NOT DISTINCT FROM base.what THEN 'taken'
                ELSE {conflict} END AS verdict
            FROM (FROM ({staged} AND NOT base) {last_of_each}) AS theirs
            FULL JOIN (SELECT rowid AS place, {facts} FROM {part.table} WHERE {part.ours}) AS ours USING (who)
            LEFT JOIN (FROM ({staged} AND base) {last_of_each}) AS base USING (who)
            """,
            self.agent,
        )
        totals = "SELECT verdict, line IS NOT NULL, count(*), min(label) FROM verdicts GROUP BY ALL"
        for verdict, in_file, count, label in db.rows(totals):
            if verdict == "conflict":
                more = f", and so did {count - 1:,} more" if count > 1 else ""
                raise Conflict(f"{label} changed both here and there{more}")
            if verdict == "taken":
                verdict = "written" if in_file else "removed"
            elif not in_file:
                continue
            setattr(done, verdict, getattr(done, verdict) + count)

    def _merge(self, db: Database, part: _Part) -> None:
        db.rows(f"DELETE FROM {part.table} WHERE rowid IN (SELECT place FROM verdicts WHERE verdict = 'taken')")
        if part.table == "turns":
            return self._add_turns(db)
        columns = f"{part.owner} AS agent, person, {part.columns}"
        if part.table == "items":
            [(count,)] = db.rows(f"SELECT count(*) {_TAKEN}")
            first = db.reserve(count // SERIALS_PER_EVENT + 1) * SERIALS_PER_EVENT
            columns += f", {first} + row_number() OVER (ORDER BY seq) AS serial"
        db.rows(f"INSERT INTO {part.table} BY NAME SELECT {columns} {_TAKEN} ORDER BY seq", self.agent)
        return None

    def _add_turns(self, db: Database) -> None:
        """A thread that gains turns is numbered anew. Run ids sort by time, and each side keeps its own order."""
        touched = f"agent = ? AND EXISTS ({_TAKEN} AND {same('staged', 'turns', 'person', 'thread')})"
        db.rows(
            f"""
            CREATE TEMP TABLE joined AS
            SELECT *, max(run) OVER (PARTITION BY side, person, thread ORDER BY seq) AS reached FROM (
                SELECT 1 AS side, seq, person, thread, run, messages FROM turns WHERE {touched}
                UNION ALL SELECT 2, seq, person, thread, run, messages {_TAKEN}
            )
            """,
            self.agent,
        )
        db.rows(f"DELETE FROM turns WHERE {touched}", self.agent)
        first = db.reserve(db.rows("SELECT count(*) FROM joined")[0][0])
        db.rows(
            f"""
            INSERT INTO turns SELECT {first - 1} + row_number() OVER (ORDER BY reached, side, seq),
                ?, thread, person, run, messages FROM joined ORDER BY 1
            """,
            self.agent,
        )
        db.rows("DROP TABLE joined")

    def _settle_items(self, db: Database) -> None:
        """An id names one item, no vector outlives its item, and a turn that was distilled there is not again."""
        newest = "SELECT max(serial) FROM items WHERE agent = $1 GROUP BY id"
        db.rows(f"DELETE FROM items WHERE agent = $1 AND serial NOT IN ({newest})", self.agent)
        db.rows("DELETE FROM vectors WHERE agent = ? AND serial NOT IN (SELECT serial FROM items)", self.agent)
        marks = f"SELECT DISTINCT $1, person, {MARK} FROM staged WHERE distilled AND NOT base AND NOT {IS_DISTILLED}"
        db.rows(f"INSERT INTO distilled {marks}", self.agent)


def _load(db: Database, file: str, *, base: bool) -> None:
    try:
        with Path(file).open("rb") as staged:
            longest = max(map(len, staged), default=0)
    except OSError as error:
        raise StoreError(f"the import was cut short, and changed nothing: {error.strerror}") from None
    rows = f"read_ndjson(?, columns = {_SHAPE}, maximum_object_size = {longest + 1}, hive_partitioning = false)"
    unexpired = "coalesce(expires_at > ?, true)"
    db.rows(f"INSERT INTO staged SELECT *, {base} FROM {rows} WHERE {unexpired}", glob.escape(file), time.time())
