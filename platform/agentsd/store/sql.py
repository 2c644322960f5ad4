"""Runs SQL from outside, in a DuckDB instance that can reach no other file and no network and cannot write."""

import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
from msgspec import Struct

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import Json, decode, plain, well_formed
from agentsd.store.database import CONFIG
from agentsd.store.snapshots import SNAPSHOT
from agentsd.store.views import VIEWS

MEMORY_LIMIT = "512MB"
SPILL_LIMIT = "4GB"


class Table(Struct, frozen=True):
    columns: list[str]
    rows: list[list[Json]]
    truncated: bool


class Select:
    """One SELECT, in an instance of its own."""

    def __init__(self, query: str, tables: str) -> None:
        """`tables` names what it may read, for messages."""
        self._query = well_formed(query)
        self._tables = tables
        self._db = duckdb.connect(":memory:", config=CONFIG | {"memory_limit": MEMORY_LIMIT})
        try:
            self._db.execute("SET python_enable_replacements = false; SET TimeZone = 'UTC'")
            [(self.tree,)] = self._db.execute("SELECT json_serialize_sql(?)", [self._query]).fetchall()
            parsed = decode(self.tree)
            if parsed.get("error_type") == "parser":
                raise InvalidInput(f"the query is not valid SQL: {parsed['error_message']}")
            if parsed["error"] or len(parsed["statements"]) != 1:
                raise InvalidInput(f"give one SELECT statement; the views are read-only: {tables}")
        except BaseException:
            self.close()
            raise

    def fetch(
        self, folder: Path, fill: Callable[[duckdb.DuckDBPyConnection], None], limit: int, parameters: Json = None
    ) -> Table:
        """`fill` makes the tables before the instance is locked. What does not fit in memory spills to `folder`."""
        try:
            spill = literal(folder / "spill")
            self._db.execute(f"SET temp_directory = {spill}; SET max_temp_directory_size = '{SPILL_LIMIT}'")
            fill(self._db)
            self._db.execute("SET enable_external_access = false; SET lock_configuration = true")
            result = self._db.execute(self._query, parameters)
            rows, description = result.fetchmany(limit + 1), result.description
            is_json = [str(column[1]).upper() == "JSON" for column in description]
            cells = [list(map(_cell, row, is_json)) for row in rows[:limit]]
        except duckdb.PermissionException:
            raise InvalidInput(f"a query can reach no file and no network, only: {self._tables}") from None
        except duckdb.OutOfMemoryException:
            raise InvalidInput(f"the query needs more than {MEMORY_LIMIT} of memory; narrow it") from None
        except (duckdb.Error, TypeError, ValueError, OverflowError) as error:
            reason = str(error)
            if reason.startswith("Catalog Error: Table with"):  # DuckDB would suggest those of its own catalogue
                reason = f"{reason.splitlines()[0]} The tables are: {self._tables}"
            raise InvalidInput(f"the query failed: {reason}") from None
        return Table(distinct([column[0] for column in description]), cells, len(rows) > limit)

    def interrupt(self) -> None:
        self._db.interrupt()

    def close(self) -> None:
        self._db.close()


class LockedQuery(Select):
    """A user's query of the views, on a snapshot."""

    def __init__(self, query: str) -> None:
        super().__init__(query, ", ".join(VIEWS))
        tables = {name.lower() for name in re.findall(r'"table_name":"(\w+)"', self.tree)}
        indirect = re.search(r'"function_name":"query(_table)?"', self.tree, re.IGNORECASE)
        self.views = [name for name in VIEWS if name in tables or indirect]
        """Those that it reads."""

    def run(self, folder: Path, limit: int) -> Table:
        def fill(db: duckdb.DuckDBPyConnection) -> None:
            db.execute(f"ATTACH {literal(folder / SNAPSHOT)} AS snapshot (READ_ONLY)")
            for name, view in VIEWS.items():
                db.execute(f"CREATE VIEW {name} AS {view.definition}")

        return self.fetch(folder, fill, limit)


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _cell(value: Any, is_json: bool) -> Json:
    if is_json and value is not None:
        return decode(value)
    return float(value) if isinstance(value, Decimal) else plain(value)


def distinct(names: list[str]) -> list[str]:
    found: dict[str, None] = {}
    latest: dict[str, str] = {}
    for given in names:
        name = latest.get(given, given)
        while name in found:
            name += "_"
        found[name], latest[given] = None, name
    return list(found)
