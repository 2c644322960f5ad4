"""The audit record of tool calls. It is read from the events that each call leaves anyway."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.events import instant
from agentsd.contracts.values import decode
from agentsd.store.requests import Query, among, sql_list, where

if TYPE_CHECKING:
    from agentsd.store.database import Reader

_DECISIONS = sql_list((events.TOOL_STARTED, events.TOOL_ADMITTED, events.TOOL_CHECKED, events.TOOL_DENIED))
_ENDS = sql_list((events.TOOL_STARTED, events.TOOL_FINISHED, events.TOOL_FAILED, events.TOOL_DENIED))
CallStatus = Literal["succeeded", "failed", "denied", "admitted", "unfinished"]
_STATUSES: dict[str | None, CallStatus] = {
    events.TOOL_FINISHED: "succeeded",
    events.TOOL_FAILED: "failed",
    events.TOOL_DENIED: "denied",
    events.TOOL_ADMITTED: "admitted",
    events.TOOL_CHECKED: "admitted",
}


class AuditedCall(Struct, frozen=True, kw_only=True):
    id: int
    at: datetime
    revision: int
    agent: str
    run: str
    tool: str
    status: CallStatus
    """`admitted` is a call that the runtime carries out itself, such as a skill's, or one that may be cached."""
    rules: list[str]
    """Those that allowed it. For a denial, `error` names the rule."""
    error: str | None
    input_sha256: str
    output_sha256: str | None
    """Each is the hash of the JSON as the timeline holds it."""
    seconds: float | None


class ListCalls(Query[list[AuditedCall]], frozen=True):
    """Each decision of the gate, newest first."""

    slow = True
    limit: int
    agent: str | None = None
    tool: str | None = None
    root: str | None = None
    before: int | None = None

    def run(self, db: Reader) -> list[AuditedCall]:
        clause, values = where(
            ("agent = ?", self.agent),
            ("(data ->> 'tool') = ?", self.tool),
            ("root = ?", self.root),
            ("seq < ?", self.before),
        )
        chosen = db.rows(
            f"SELECT seq, time, run, agent, place, type, data FROM events {clause} AND type IN {_DECISIONS} "
            "ORDER BY seq DESC LIMIT ?",
            *values,
            self.limit,
        )
        if not chosen:
            return []
        ends = self._ends(
            db, [(seq, run, place) for seq, _, run, _, place, kind, _ in chosen if kind == events.TOOL_STARTED]
        )
        seqs = {row[0] for row in chosen} | {end[0] for end in ends.values()}
        hashes = dict(db.rows(f"SELECT seq, sha256(coalesce(payload, 'null')) FROM events WHERE {among('seq', seqs)}"))
        calls = []
        for seq, time, run, agent, _, kind, text in chosen:
            facts = decode(text)
            end_seq, end_time, end_kind, end_text = ends.get(seq, (None, None, kind, text))
            status = _STATUSES.get(end_kind, "unfinished")
            calls.append(
                AuditedCall(
                    id=seq,
                    at=instant(time),
                    revision=facts.get("revision", 0),
                    agent=agent,
                    run=run,
                    tool=facts["tool"],
                    status=status,
                    rules=facts.get("rules", []),
                    error=decode(end_text).get("error"),
                    input_sha256=hashes[seq],
                    output_sha256=hashes[end_seq] if status == "succeeded" else None,
                    seconds=None if end_time is None or status == "unfinished" else round(end_time - time, 6),
                )
            )
        return calls

    def _ends(self, db: Reader, starts: list[tuple[int, str, str]]) -> dict[int, tuple[int, float, str, str]]:
        """For each start, the next event of that call."""
        if not starts:
            return {}
        rows = db.rows(
            f"""
            SELECT start.seq, arg_min((later.seq, time, type, data), later.seq)
            FROM (SELECT unnest(?::BIGINT[]) AS seq, unnest(?::VARCHAR[]) AS run, unnest(?::VARCHAR[]) AS place)
                AS start
            JOIN (SELECT * FROM events WHERE seq > {starts[-1][0]:d} AND type IN {_ENDS}) AS later
                ON later.run = start.run AND later.place = start.place AND later.seq > start.seq
            GROUP BY 1
            """,
            *map(list, zip(*starts, strict=True)),
        )
        return dict(rows)
