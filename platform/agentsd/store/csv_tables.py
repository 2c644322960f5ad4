"""Makes a table of a CSV file as people save one.

DuckDB's own detection guesses without saying so, and may skip rows that do not fit.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from io import StringIO
from itertools import islice
from pathlib import Path

import duckdb

from agentsd.contracts.errors import InvalidInput
from agentsd.store.csv_columns import RAW, Columns
from agentsd.store.sql import distinct, identifier

MAX_COLUMNS = 3000
"""DuckDB sets memory aside for each, and 4,000 can take all that a query has."""

_DELIMITERS = ",;\t|"
_BLANK = " \t\xa0"
_SAMPLE_ROWS = 50
_TOTAL = r"(?i)\W*(grand )?(totals?|sum)\b"


def load_csv(db: duckdb.DuckDBPyConnection, table: str, text: str, copy: Path) -> list[str]:
    """Make the table by way of the file `copy`, and give notes on how it was read."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    delimiter, skipped, header, lines = _layout(text)
    if len(header) > MAX_COLUMNS:
        raise InvalidInput(f"it has {len(header):,} columns, and the most is {MAX_COLUMNS:,}; save it as Parquet")
    with copy.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(_body(text, delimiter, lines, len(header)))
    raw = [f"c{number}" for number in range(len(header))]
    db.execute(
        f"""
        CREATE OR REPLACE TEMP TABLE {RAW} AS
        FROM read_csv(?, columns = ?, auto_detect = false, header = false, delim = ',', quote = '"', escape = '"')
        """,
        [str(copy), dict.fromkeys(raw, "VARCHAR")],
    )
    notes = [f"its header is taken to be line {lines}, and what is above is left out"] if skipped else []
    if re.match(_TOTAL, text.rstrip(f"\n {delimiter}").rpartition("\n")[2]):
        notes.append("its last row looks like a total, and is a row like the others")
    names = distinct([" ".join(name.split()) or f"column{number}" for number, name in enumerate(header, 1)])
    # DuckDB would make a join of each column's IN, and a few hundred of those take all its memory.
    # Its search for common subexpressions is quadratic in the columns.
    db.execute("SET disabled_optimizers = 'in_clause, common_subexpressions'")
    columns, selected = Columns(db, raw, delimiter), []
    for column, given, name in zip(raw, header, names, strict=True):
        if given.strip() or column in columns.filled:
            selected.append(f"{columns.expression(column)} AS {identifier(name)}")
            if example := columns.doubts.get(column):
                notes.append(f"the column {name} holds values such as '{example}', and is left as text")
    db.execute(f"CREATE TABLE {table} AS SELECT {', '.join(selected)} FROM {RAW}; DROP TABLE {RAW}")
    db.execute("RESET disabled_optimizers")
    return notes


def _body(text: str, delimiter: str, header_end: int, width: int) -> Iterator[list[str]]:
    """The filled rows, trimmed and as wide as the header.

    Left to pad them, DuckDB loses those after an unclosed quote. To trim them it needs much memory for each column.
    """
    lines = (match[0] for match in islice(re.finditer(r".*\n|.+", text), header_end, None))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_end + 1
    try:
        for row in reader:
            if len(row) > width and "".join(row[width:]).strip():
                raise InvalidInput(f"line {line} has {len(row)} cells, and the header has {width}")
            cells = [cell.strip(_BLANK) for cell in (row if len(row) == width else (row + [""] * width)[:width])]
            if any(cells):
                yield cells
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
