"""Writes events to the file, in the cheapest way for each commit.

Most of what a small commit costs, it costs for each column. So while small commits follow one another, each is one
value in the table `inbox`, and as durable there as anywhere. Before anything is read, they are moved to `events`.
"""

from base64 import b64encode
from contextlib import suppress

import duckdb
import msgspec

from agentsd.contracts.events import Row
from agentsd.contracts.values import decode

# EXECUTE takes only literals, so the rows go in as base64, in which no text can be mistaken for SQL.
_GIVEN = "decode(from_base64($1::VARCHAR))"
_UNPACK = """
    INSERT INTO events SELECT r[1]::BIGINT, r[2]::DOUBLE, r[3], r[4], r[5], r[6], r[7], r[8], r[9]
    FROM (SELECT unnest(from_json({}, '[["VARCHAR"]]')) AS r {})
"""
_MOVE = _UNPACK.format("batch", "FROM inbox")
_MAX_PREPARED_PAYLOAD = 64 << 10
"""The appender plans its statement anew at each flush. Only with more than this does copying cost more than that."""
_SMALL_ROWS, _SMALL_BYTES = 32, 16 << 10
"""Every column counts. An inbox too large to move in memory would keep the store from ever being read."""
_STREAK = 3
"""Moving costs about what this many commits save. Where reads come more often, the inbox is not used."""
_MAX_BATCHES = 256


class Journal:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._appender = connection.appender("events")
        connection.execute(f"PREPARE to_events AS {_UNPACK.format(_GIVEN, '')}")
        connection.execute(f"PREPARE to_inbox AS INSERT INTO inbox VALUES ({_GIVEN})")
        batches = connection.execute("FROM inbox").fetchall()
        self._batches = len(batches)
        self._streak = 0
        """Small commits since the last read."""
        [(last,)] = connection.execute("SELECT coalesce(max(seq), 0) FROM events").fetchall()
        self.last_seq: int = decode(batches[-1][0])[-1][0] if batches else last
        """As the file was opened."""

    def commit(self, rows: list[Row]) -> None:
        """They are on disk when it returns."""
        if len(rows) > _SMALL_ROWS or _payload(rows) > _SMALL_BYTES or len(msgspec.json.encode(rows)) > _SMALL_BYTES:
            self.settle()
            self.insert(rows)
        elif self._streak < _STREAK and not self._batches:
            self.insert(rows)
            self._streak += 1
        else:
            if self._batches >= _MAX_BATCHES:
                self._empty_inbox()
            self._execute("to_inbox", rows)
            self._batches += 1

    def insert(self, rows: list[Row]) -> None:
        """Into `events`, once that has all the earlier ones."""
        if _payload(rows) <= _MAX_PREPARED_PAYLOAD:
            self._execute("to_events", rows)
        else:
            self._appender.append_rows(rows)
            self._appender.flush()

    def settle(self) -> None:
        """Have every event in `events`."""
        self._streak = 0
        if self._batches:
            self._empty_inbox()

    def unpack(self) -> None:
        """The same, for a transaction that will be rolled back."""
        self._connection.execute(_MOVE)

    def discard(self) -> None:
        """What a failed insert has left in the appender."""
        with suppress(duckdb.Error):
            self._appender.clear()

    def _empty_inbox(self) -> None:
        try:
            self._connection.execute(f"BEGIN; {_MOVE}; DELETE FROM inbox; COMMIT")
        except duckdb.Error:
            with suppress(duckdb.Error):
                self._connection.rollback()
            raise
        self._batches = 0

    def _execute(self, statement: str, rows: list[Row]) -> None:
        self._connection.execute(f"EXECUTE {statement}('{b64encode(msgspec.json.encode(rows)).decode()}')")


def _payload(rows: list[Row]) -> int:
    """Most of their size as a rule, and known without copying them."""
    return sum([len(row[8]) for row in rows if row[8]])
