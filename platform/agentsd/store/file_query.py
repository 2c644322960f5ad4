"""A program that runs one SELECT over data files. They are in its current folder, named by their number."""

import re
import sys
from pathlib import Path, PurePosixPath

import duckdb

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import JsonObject, decode, encode
from agentsd.store.csv_tables import load_csv
from agentsd.store.sql import Select, Table, identifier, literal

MAX_TEXT = 256 * 2**20
_CSV, _JSON = (".csv", ".tsv", ".tab", ".txt"), (".json", ".jsonl", ".ndjson")
_SAVE = 'save it as UTF-8 (in Excel, as "CSV UTF-8")'


def _text(copy: Path) -> str:
    if copy.stat().st_size > MAX_TEXT:
        raise InvalidInput(f"it is larger than {MAX_TEXT >> 20} MiB; save it as Parquet")
    try:
        text = copy.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line} is not UTF-8 text; {_SAVE}") from None
    if "\0" in text:
        raise InvalidInput(f"it holds NUL bytes, so it is not UTF-8 text; {_SAVE}")
    return text


def _load(db: duckdb.DuckDBPyConnection, table: str, suffix: str, copy: Path) -> list[str]:
    """Make the table, and give notes on how the file was read."""
    if suffix in _CSV:
        return load_csv(db, table, _text(copy), copy)
    if suffix in _JSON:
        copy.write_bytes(_text(copy).encode())
        # Left to itself, DuckDB guesses whether 01-02-2024 is in January or February.
        options = "sample_size = -1, dateformat = 'iso', timestampformat = 'iso', maximum_object_size = 67108864"
        db.execute(f"CREATE TABLE {table} AS FROM read_json({literal(copy)}, {options})")
    elif suffix == ".parquet":
        db.execute(f"CREATE VIEW {table} AS FROM read_parquet({literal(copy)})")
    else:
        raise InvalidInput(f"only {', '.join((*_CSV, *_JSON))} and .parquet files are tables")
    return []


def answer(request: JsonObject) -> JsonObject:
    paths = [PurePosixPath(path) for path in request["files"]]
    stems = [re.sub(r"\W+", "_", path.stem.lower()) for path in paths]
    # Where two files would share a name, neither gets it, so that a query cannot read the wrong one.
    tables = [stem if stems.count(stem) == 1 else str(path) for stem, path in zip(stems, paths, strict=True)]
    notes: list[str] = []

    def fill(db: duckdb.DuckDBPyConnection) -> None:
        db.execute("SET allowed_paths = ?", [[str(number) for number in range(len(paths))]])
        for number, (path, table) in enumerate(zip(paths, tables, strict=True)):
            try:
                found = _load(db, identifier(table), path.suffix.lower(), Path(str(number)))
            except (InvalidInput, duckdb.Error) as error:
                reason = re.split(r"\n\n|Possible (?:fixes|Solution)", str(error))[0].strip()
                raise InvalidInput(f"{path} cannot be read: {reason}") from None
            notes.extend(f"{path}: {note}" for note in found)
            if table != str(path):
                db.execute(f"CREATE VIEW {identifier(str(path))} AS FROM {identifier(table)}")

    select = Select(request["query"], ", ".join(map(identifier, tables)))
    table = select.fetch(Path(), fill, int(request["limit"]), request["params"])
    return {**_within(table, request["bytes"]), "notes": notes}


def _within(table: Table, room: int) -> JsonObject:
    rows = []
    for cells in table.rows:
        row = dict(zip(table.columns, cells, strict=True))
        if (room := room - len(encode(row).encode()) - 1) < 0:
            break
        rows.append(row)
    if table.rows and not rows:
        raise InvalidInput("the first row is too large to give; select fewer columns, or a part of each")
    return {"columns": table.columns, "rows": rows, "truncated": table.truncated or room < 0}


def _main() -> None:
    try:
        sys.stdout.write(encode(answer(decode(sys.stdin.read()))))
    except InvalidInput as error:
        sys.exit(str(error))
    except MemoryError:
        sys.exit("the query needs too much memory; narrow it")


if __name__ == "__main__":
    _main()
