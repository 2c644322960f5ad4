"""Gives a column of a CSV file a type only if each of its values has just one reading.

DuckDB's own detection picks an order for 01/02/2024 and rounds long ids.
"""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import duckdb

from agentsd.store.sql import literal

RAW = '" raw"'
"""The table of the file's cells, as text."""

_AT_ONCE = 25
"""Columns in a query. Planning one takes longer the wider the table is, and far longer the more it asks."""
_PRESENT = "{0} NOT IN ('NA', 'N/A', 'n/a', '#N/A', 'NULL', 'null', 'NaN', '-')"
_WHOLE = r"(0|[1-9]\d{0,14})"
_GROUPING = " \xa0\u202f'’"


class _Reading(NamedTuple):
    pattern: str
    cast: str


_INTEGER = _Reading(r"-?(0|[1-9]\d{0,17})", "TRY_CAST({0} AS BIGINT)")
_POINT = _Reading(
    rf"-?(({_WHOLE}|[1-9]\d{{0,2}}([,{_GROUPING}]\d{{3}}){{1,4}})(\.\d+)?|\.\d+|\d(\.\d+)?[eE][+-]\d+)",
    f"TRY_CAST(translate({{0}}, {literal(',' + _GROUPING)}, '') AS DOUBLE)",
)
_COMMA = _Reading(
    rf"-?({_WHOLE}|[1-9]\d{{0,2}}([.{_GROUPING}]\d{{3}}){{1,4}})(,\d+)?",
    f"TRY_CAST(translate({{0}}, {literal(',.' + _GROUPING)}, '.') AS DOUBLE)",
)
_DAY, _TIME = r"\d{4}-\d\d-\d\d", r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_READINGS = (
    _INTEGER,
    _POINT,
    _COMMA,
    _Reading("(?i)true|false", "TRY_CAST({0} AS BOOLEAN)"),
    _Reading(_DAY, "TRY_CAST({0} AS DATE)"),
    _Reading(f"{_DAY}({_TIME})?", "TRY_CAST({0} AS TIMESTAMP)"),
    _Reading(rf"{_DAY}{_TIME}(Z|[+-]\d\d(:?\d\d)?)", "TRY_CAST({0} AS TIMESTAMPTZ)"),
)
_FIGURES = r"\W{0,3}\d[\d\W]*"
"""Amounts and dates in any spelling. As text they sort and compare in a way that surprises."""


class Columns:
    def __init__(self, db: duckdb.DuckDBPyConnection, columns: list[str], delimiter: str) -> None:
        self._db = db
        self.filled = self._ask(columns, "any_value({0})")
        self._examples = self._ask(self.filled, f"any_value(CASE WHEN {_PRESENT} THEN {{0}} END)")
        self._readings: dict[str, _Reading] = {}
        misfits = {}
        for reading in _READINGS:
            open_ = [it for it in self._examples if it not in self._readings]
            misfits[reading] = self._misfits(open_, reading)
            self._readings |= {it: reading for it in open_ if it not in misfits[reading]}
        texts = [it for it in self._examples if it not in self._readings]

        # 1,234 is ambiguous anywhere. 1.234 is so where semicolons hint at a decimal comma.
        marks = "[,.]" if delimiter == ";" else ","
        points = [it for it, reading in self._readings.items() if reading is _POINT]
        marked = self._first(points, f"regexp_matches({{0}}, '{marks}')")
        clear = self._misfits(marked, _COMMA)
        self.doubts = {it: value for it, value in marked.items() if it not in clear}
        """For each column that looks like figures and stays text, a value that shows why."""
        shares = self._ask(texts, f"avg(CASE WHEN {_PRESENT} THEN {_matches(_FIGURES)}::INT END)")
        self.doubts |= {it: misfits[_POINT][it][:40] for it in texts if shares[it] >= 0.5}

    def expression(self, column: str) -> str:
        if column not in self._readings or column in self.doubts:
            return column
        return f"CASE WHEN {_PRESENT} THEN {self._readings[column].cast} END".replace("{0}", column)

    def _misfits(self, columns: Iterable[str], reading: _Reading) -> dict[str, str]:
        """Most columns show by their first value that they do not fit."""
        found = {it: self._examples[it] for it in columns}
        likely = [it for it, value in found.items() if re.fullmatch(reading.pattern, value)]
        for column in likely:
            del found[column]
        return found | self._first(likely, f"(NOT {_matches(reading.pattern)} OR {reading.cast} IS NULL)")

    def _first(self, columns: Iterable[str], condition: str) -> dict[str, str]:
        return self._ask(columns, f"any_value(CASE WHEN {_PRESENT} AND {condition} THEN {{0}} END)")

    def _ask(self, columns: Iterable[str], aggregate: str) -> dict[str, Any]:
        """Its value for each column, which {0} stands for. Nulls are left out."""
        found, rest = dict[str, Any](), iter(columns)
        while batch := list(islice(rest, _AT_ONCE)):
            asked = ", ".join(aggregate.replace("{0}", column) for column in batch)
            found.update(zip(batch, self._db.execute(f"SELECT {asked} FROM {RAW}").fetchall()[0], strict=True))
        return {column: value for column, value in found.items() if value is not None}


def _matches(pattern: str) -> str:
    return f"regexp_full_match({{0}}, {literal(pattern)})"
