"""Makes a table of a CSV file as people save one.

DuckDB's own detection guesses without saying so: it picks an order for 01/02/2024, rounds long ids, and may skip
rows that do not fit. Here a column gets a type only if each of its values has just one reading.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import duckdb

from agentsd.contracts.errors import InvalidInput
from agentsd.store.sql import distinct, identifier, literal

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 50
_MISSING = "('NA', 'N/A', 'n/a', '#N/A', 'NULL', 'null', 'NaN', '-')"
_WHOLE = r"(0|[1-9]\d{0,14})"
_GROUPING = " \xa0\u202f'’"


class _Reading(NamedTuple):
    pattern: str
    cast: str


_INTEGER = _Reading(r"-?(0|[1-9]\d{0,17})", "TRY_CAST({} AS BIGINT)")
_POINT = _Reading(
    rf"-?(({_WHOLE}|[1-9]\d{{0,2}}([,{_GROUPING}]\d{{3}}){{1,4}})(\.\d+)?|\.\d+|\d(\.\d+)?[eE][+-]\d+)",
    f"TRY_CAST(translate({{}}, {literal(',' + _GROUPING)}, '') AS DOUBLE)",
)
_COMMA = _Reading(
    rf"-?({_WHOLE}|[1-9]\d{{0,2}}([.{_GROUPING}]\d{{3}}){{1,4}})(,\d+)?",
    f"TRY_CAST(translate({{}}, {literal(',.' + _GROUPING)}, '.') AS DOUBLE)",
)
_DAY, _TIME = r"\d{4}-\d\d-\d\d", r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_READINGS = (
    _INTEGER,
    _POINT,
    _COMMA,
    _Reading("(?i)true|false", "TRY_CAST({} AS BOOLEAN)"),
    _Reading(_DAY, "TRY_CAST({} AS DATE)"),
    _Reading(f"{_DAY}({_TIME})?", "TRY_CAST({} AS TIMESTAMP)"),
    _Reading(rf"{_DAY}{_TIME}(Z|[+-]\d\d(:?\d\d)?)", "TRY_CAST({} AS TIMESTAMPTZ)"),
)
_TOTAL = r"(?i)\W*(grand )?(totals?|sum)\b"
_FIGURES = r"\W{0,3}\d[\d\W]*"
"""Amounts and dates in any spelling. As text they sort and compare in a way that surprises."""


def load_csv(db: duckdb.DuckDBPyConnection, table: str, text: str, copy: Path) -> list[str]:
    """Make the table by way of the file `copy`, and give notes on how it was read."""
    text = re.sub(r"\r\n?", "\n", text).removesuffix("\x1a")
    delimiter, skipped, header, lines = _layout(text)
    with copy.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(_body(text, delimiter, lines, len(header)))
    raw = [f"c{number}" for number in range(len(header))]
    cells = ", ".join(f"nullif(trim({column}, ' \t\xa0'), '') AS {column}" for column in raw)
    db.execute(
        f"""
        CREATE OR REPLACE TEMP TABLE " raw" AS FROM (
            SELECT {cells}
            FROM read_csv(?, columns = ?, auto_detect = false, header = false, delim = ',', quote = '"', escape = '"')
        ) WHERE coalesce({", ".join(raw)}) IS NOT NULL
        """,
        [str(copy), dict.fromkeys(raw, "VARCHAR")],
    )
    notes = [f"its header is taken to be line {lines}, and what is above is left out"] if skipped else []
    if re.match(_TOTAL, text.rstrip(f"\n {delimiter}").rpartition("\n")[2]):
        notes.append("its last row looks like a total, and is a row like the others")
    names = distinct([" ".join(name.split()) or f"column{number}" for number, name in enumerate(header, 1)])
    selected = []
    for column, given, name in zip(raw, header, names, strict=True):
        if given.strip() or db.execute(f'SELECT count({column}) FROM " raw"').fetchall()[0][0]:
            expression, example = _typed(db, column, delimiter)
            selected.append(f"{expression} AS {identifier(name)}")
            if example:
                notes.append(f"the column {name} holds values such as '{example}', and is left as text")
    db.execute(f'CREATE TABLE {table} AS SELECT {", ".join(selected)} FROM " raw"; DROP TABLE " raw"')
    return notes


def _body(text: str, delimiter: str, header_end: int, width: int) -> Iterator[list[str]]:
    """The rows below the header, each as wide as it. Left to pad them, DuckDB loses those after an unclosed quote."""
    lines = (match[0] for match in islice(re.finditer(r".*\n|.+", text), header_end, None))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_end + 1
    try:
        for row in reader:
            if len(row) > width and "".join(row[width:]).strip():
                raise InvalidInput(f"line {line} has {len(row)} cells, and the header has {width}")
            yield row if len(row) == width else (row + [""] * width)[:width]
            line = header_end + reader.line_num + 1
    except csv.Error as error:
        raise InvalidInput(f"line {line} has a quote that is not closed, or is misplaced ({error})") from None


def _layout(text: str) -> tuple[str, bool, list[str], int]:
    """The delimiter, whether a title is passed over, the header, and the line that it ends on."""
    hint = re.match(r'"?sep=(.)"?\n', text)
    samples = {it: _sample(text, it)[bool(hint) :] for it in (hint[1] if hint else _DELIMITERS)}
    delimiter = max(samples, key=lambda it: _evenness([row for row, _ in samples[it]]))
    if not (rows := samples[delimiter]):
        raise InvalidInput("it is empty")
    filled = [max(number for number, cell in enumerate(row, 1) if cell.strip()) for row, _ in rows]
    first = next(
        number
        for number, ((row, _), count) in enumerate(zip(rows, filled, strict=True))
        if count == max(filled) or (count > max(filled) / 2 and not row[0].startswith("# "))
    )
    return delimiter, first > 0, *rows[first]


def _sample(text: str, delimiter: str) -> list[tuple[list[str], int]]:
    csv.field_size_limit(2**21)
    reader = csv.reader(StringIO(text[: 2**21]), delimiter=delimiter, skipinitialspace=True)
    return list(islice(((row, reader.line_num) for row in reader if "".join(row).strip()), _SAMPLE_ROWS))


def _evenness(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows a delimiter cuts into the same number of cells, and that number."""
    width, count = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(0, 0))
    return (count, width) if width > 1 else (0, 0)


def _typed(db: duckdb.DuckDBPyConnection, column: str, delimiter: str) -> tuple[str, str | None]:
    """The expression for a column and, if it looks like figures and stays text, a value that shows why."""
    values = f'(SELECT {column} AS v FROM " raw" WHERE {column} NOT IN {_MISSING})'

    def first(condition: str) -> str | None:
        found = db.execute(f"SELECT v FROM {values} WHERE {condition} LIMIT 1").fetchall()
        return found[0][0] if found else None

    def misfit(reading: _Reading) -> str | None:
        return first(f"NOT regexp_full_match(v, {literal(reading.pattern)}) OR {reading.cast.format('v')} IS NULL")

    if (example := first("true")) is None:
        return column, None
    reading = next((it for it in _READINGS if misfit(it) is None), None)
    # 1,234 is ambiguous anywhere. 1.234 is so where semicolons hint at a decimal comma.
    marks = "[,.]" if delimiter == ";" else ","
    if reading is _POINT and misfit(_COMMA) is None and (unclear := first(f"regexp_matches(v, '{marks}')")):
        return column, unclear
    if reading:
        return f"CASE WHEN {column} NOT IN {_MISSING} THEN {reading.cast.format(column)} END", None
    [(figures,)] = db.execute(f"SELECT avg(regexp_full_match(v, ?)::INT) FROM {values}", [_FIGURES]).fetchall()
    return column, (misfit(_POINT) or example)[:40] if figures >= 0.5 else None
