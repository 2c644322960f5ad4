"""Which events make a line of the log, and at which level."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.store.monitoring import UNWANTED_SKIPS
from agentsd.store.requests import EVENT_COLUMNS, Query, among, sql_list, where
from agentsd.store.timeline import LastSeq

if TYPE_CHECKING:
    from agentsd.store.database import Reader

Level: TypeAlias = Literal["debug", "info", "warning", "error"]
LEVELS: tuple[Level, ...] = get_args(Level)

_FIRST_WINDOW, _GROWTH = 1000, 8

_FIXED: dict[Level, tuple[str, ...]] = {
    "debug": (
        *(events.RUN_CLAIMED, events.RUN_WAITING, events.RUN_CANCELLING, events.WAIT_FINISHED, events.TIDIED),
        *(events.STEP_STARTED, events.STEP_FINISHED, events.STEP_SKIPPED),
        *(events.TOOL_STARTED, events.TOOL_FINISHED, events.MODEL_STARTED, events.MODEL_FINISHED),
        *(events.ARTIFACT_KEPT, events.MEMORY_DISTILLED),
    ),
    "info": (
        *(events.RUN_QUEUED, events.RUN_STARTED, events.RUN_RELEASED, events.RUN_REOPENED, events.RUN_SUCCEEDED),
        *(events.WAIT_ANSWERED, events.TRIGGER_FIRED, events.AGENT_STARTED),
        *(events.AGENT_STOPPED, events.REVISION_APPLIED, events.SERVER_STARTED),
        *(events.TRIGGER_PAUSED, events.TRIGGER_RESUMED, events.SCHEDULE_CREATED, events.SCHEDULE_DELETED),
        *(events.EMITTED, events.TOKEN_CREATED, events.TOKEN_REVOKED, events.TOOLSET_REGISTERED),
        *(events.MEMORY_IMPORTED, events.MEMORY_ERASED),
    ),
    "warning": (
        *(events.RUN_CANCELLED, events.STEP_RETRYING, events.STEP_FAILED, events.RESTORED),
        *(events.TOOL_DENIED, events.TOOL_FAILED, events.MODEL_FAILED),
    ),
    "error": (events.RUN_FAILED, events.TRIGGER_FAILED),
}
_BY_DATA = {
    events.LOG: (
        "CASE lower(data ->> 'level') WHEN 'debug' THEN 'debug' WHEN 'warning' THEN 'warning' "
        "WHEN 'error' THEN 'error' WHEN 'critical' THEN 'error' ELSE 'info' END"
    ),
    events.WAIT_STARTED: "CASE data ->> 'kind' WHEN 'unknown' THEN 'error' WHEN 'sleep' THEN 'debug' ELSE 'info' END",
    events.RELOAD_CHANGED: (
        "CASE data ->> 'state' WHEN 'invalid' THEN 'error' WHEN 'held' THEN 'warning' ELSE 'info' END"
    ),
    events.TRIGGER_SKIPPED: (
        f"CASE WHEN (data ->> 'cause') IN {sql_list(UNWANTED_SKIPS)} THEN 'warning' ELSE 'info' END"
    ),
    events.ALERT_SENT: "CASE WHEN (data ->> 'count') != '0' THEN 'info' END",
    events.ALERT_FAILED: "CASE data ->> 'retrying' WHEN 'true' THEN 'warning' ELSE 'error' END",
    **dict.fromkeys(events.HEALTH, "CASE data ->> 'state' WHEN 'up' THEN 'info' ELSE 'warning' END"),
    events.STORE_HEALTH: "CASE data ->> 'state' WHEN 'up' THEN 'info' ELSE 'error' END",
}
LOGGED = frozenset(_BY_DATA).union(*_FIXED.values())
_FIXED_LEVEL = {event_type: level for level, types in _FIXED.items() for event_type in types}
_LEVEL_BY_DATA = "CASE type " + " ".join(f"WHEN '{it}' THEN {level}" for it, level in _BY_DATA.items()) + " END"


class LogRows(Struct, frozen=True):
    rows: list[tuple[Level, Row]]
    through: int
    """The journal has been read this far."""


class ReadLog(Query[LogRows], frozen=True):
    """The latest lines, up to `before`, or with `after` the first that follow it. Oldest first."""

    limit: int
    level: Level
    agent: str | None = None
    run_id: str | None = None
    after: int | None = None
    before: int | None = None

    def run(self, db: Reader) -> LogRows:
        last = LastSeq().run(db)
        if self.before is not None:
            last = min(last, max(self.before - 1, self.after or 0))
        if self.after == last or not self.limit:
            return LogRows([], last)
        after, through = self._span(db, last)
        if self.after is None:
            return LogRows(self._latest(db, after, through), last)
        rows = self._between(db, max(after, self.after), through, "ASC", self.limit)
        return LogRows(rows, rows[-1][1][0] if len(rows) == self.limit else last)

    def _span(self, db: Reader, last: int) -> tuple[int, int]:
        """The part of the journal to search. DuckDB finds a run by either column quickly, but not by both at once."""
        if self.run_id is None:
            return 0, last
        its = " UNION ALL ".join(f"SELECT seq FROM events WHERE {column} = $1" for column in ("root", "run"))
        [(after, through)] = db.rows(f"SELECT min(seq) - 1, max(seq) FROM ({its}) WHERE seq <= $2", self.run_id, last)
        return after or 0, through or 0

    def _latest(self, db: Reader, after: int, through: int) -> list[tuple[Level, Row]]:
        """It searches back from the end in growing windows, since one query would go through the whole journal."""
        rows: list[tuple[Level, Row]] = []
        window = _FIRST_WINDOW + self.limit
        while through > after and len(rows) < self.limit:
            rows += self._between(db, through - window, through, "DESC", self.limit - len(rows))
            through, window = through - window, window * _GROWTH
        return rows[::-1]

    def _between(self, db: Reader, after: int, through: int, order: str, limit: int) -> list[tuple[Level, Row]]:
        clause, values = where(
            ("seq <= ?", through), ("seq > ?", after), ("agent = ?", self.agent), ("? IN (root, run)", self.run_id)
        )
        wanted = LEVELS[LEVELS.index(self.level) :]
        fixed = [event_type for level in wanted for event_type in _FIXED[level]]
        columns = EVENT_COLUMNS.removesuffix(", payload")
        # DuckDB applies a subquery's types as it scans, which is four times as fast as testing a list of them.
        found = db.rows(
            f"""
            SELECT {_LEVEL_BY_DATA} AS level, {columns} FROM events {clause} AND type IN (SELECT unnest(?::VARCHAR[]))
                AND (type IN {sql_list(fixed)} OR level IN {sql_list(wanted)})
            ORDER BY seq {order} LIMIT ?
            """,
            *(*values, [*fixed, *_BY_DATA], limit),
        )
        logged = [row[1] for row in found if row[6] == events.LOG]  # the others' payloads may be large
        texts = dict(db.rows(f"SELECT seq, payload FROM events WHERE {among('seq', logged)}")) if logged else {}
        rows: list[Any] = [(*row[1:], texts.get(row[1])) for row in found]
        return [(it[0] or _FIXED_LEVEL[row[5]], row) for it, row in zip(found, rows, strict=True)]
