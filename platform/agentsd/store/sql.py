"""Runs a user's SQL on a snapshot, in a DuckDB instance that can reach no file and no network and cannot write."""

import re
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


class LockedQuery:
    def __init__(self, query: str) -> None:
        self._query = well_formed(query)
        self._db = duckdb.connect(":memory:", config=CONFIG | {"memory_limit": MEMORY_LIMIT})
        try:
            self._db.execute("SET python_enable_replacements = false; SET TimeZone = 'UTC'")
            [(tree,)] = self._db.execute("SELECT json_serialize_sql(?)", [self._query]).fetchall()
            parsed = decode(tree)
            if parsed.get("error_type") == "parser":
                raise InvalidInput(f"the query is not valid SQL: {parsed['error_message']}")
            if parsed["error"] or len(parsed["statements"]) != 1:
                raise InvalidInput(f"give one SELECT statement; the views are read-only: {', '.join(VIEWS)}")
        except BaseException:
            self.close()
            raise
        tables = {name.lower() for name in re.findall(r'"table_name":"(\w+)"', tree)}
        indirect = re.search(r'"function_name":"query(_table)?"', tree, re.IGNORECASE)
        self.views = [name for name in VIEWS if name in tables or indirect]
        """Those that it reads."""

    def run(self, folder: Path, limit: int) -> Table:
        try:
            self._lock_onto(folder)
            result = self._db.execute(self._query)
            rows, description = result.fetchmany(limit + 1), result.description
            is_json = [str(column[1]).upper() == "JSON" for column in description]
            cells = [list(map(_cell, row, is_json)) for row in rows[:limit]]
        except duckdb.PermissionException:
            raise InvalidInput(f"a query can reach no file and no network, only: {', '.join(VIEWS)}") from None
        except duckdb.OutOfMemoryException:
            raise InvalidInput(f"the query needs more than {MEMORY_LIMIT} of memory; narrow it") from None
        except (duckdb.Error, TypeError, ValueError, OverflowError) as error:
            raise InvalidInput(f"the query failed: {error}") from None
        return Table(_distinct([column[0] for column in description]), cells, len(rows) > limit)

    def interrupt(self) -> None:
        self._db.interrupt()

    def close(self) -> None:
        self._db.close()

    def _lock_onto(self, folder: Path) -> None:
        literal = str(folder).replace("'", "''")
        self._db.execute(f"ATTACH '{literal}/{SNAPSHOT}' AS snapshot (READ_ONLY)")
        for name, view in VIEWS.items():
            self._db.execute(f"CREATE VIEW {name} AS {view.definition}")
        self._db.execute(
            f"SET temp_directory = '{literal}/spill'; SET max_temp_directory_size = '{SPILL_LIMIT}';"
            "SET enable_external_access = false; SET lock_configuration = true"
        )


def _cell(value: Any, is_json: bool) -> Json:
    if is_json and value is not None:
        return decode(value)
    return float(value) if isinstance(value, Decimal) else plain(value)


def _distinct(names: list[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        while name in found:
            name += "_"
        found.append(name)
    return found
