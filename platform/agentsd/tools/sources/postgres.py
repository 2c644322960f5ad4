"""The tools of a PostgreSQL database."""

import asyncio
import re
from importlib import import_module
from typing import TYPE_CHECKING

from agentsd.compiler.revision import Resource
from agentsd.contracts.errors import Failure, Fault, ToolError
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.toolset import Toolset
from agentsd.supplies import Supplies
from agentsd.tools.sources import methods
from agentsd.tools.sources.opened import Opened
from agentsd.tools.tool import CallContext

if TYPE_CHECKING:
    from agentsd.tools.sources.postgres_pool import Database

# A read-only transaction still lets COPY write a file or start a program, and DO or CALL run one that does.
# Comments nest in PostgreSQL, so one that holds another is not passed over.
_READS = re.compile(
    r"(?:[\s(]|--[^\n\r]*+|/\*(?:(?!/\*|\*/).)*+\*/)*+(select|with|values|table|show|explain)\b",
    re.ASCII | re.DOTALL | re.IGNORECASE,
)
_MOST_TABLES = 2000
_TABLES = """
    SELECT n.nspname AS schema, c.relname AS name, obj_description(c.oid, 'pg_class') AS comment,
        CASE WHEN c.relkind IN ('v', 'm') THEN 'view' ELSE 'table' END AS kind
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT c.relispartition
        AND coalesce(n.nspname = $1, n.nspname !~ '^pg_' AND n.nspname != 'information_schema')
        AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT, INSERT, UPDATE')
    ORDER BY 1, 2
"""
_SCHEMA = """
    SELECT
        ARRAY(
            SELECT json_build_object(
                'name', attname, 'type', format_type(atttypid, atttypmod), 'nullable', NOT attnotnull,
                'default', pg_get_expr(adbin, adrelid), 'comment', col_description(attrelid, attnum)
            )
            FROM pg_catalog.pg_attribute LEFT JOIN pg_catalog.pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
            WHERE attrelid = t AND attnum > 0 AND NOT attisdropped ORDER BY attnum
        ) AS columns,
        ARRAY(
            SELECT pg_get_constraintdef(oid) FROM pg_catalog.pg_constraint
            WHERE conrelid = t AND contype <> 'n' ORDER BY 1 -- PostgreSQL 18 lists each NOT NULL here too
        ) AS constraints,
        ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_catalog.pg_index WHERE indrelid = t ORDER BY 1) AS indexes
    FROM CAST($1 AS regclass) AS t
"""


async def open_source(toolset: Toolset, resource: Resource, supplies: Supplies) -> Opened:
    assert toolset.postgres
    methods.require("postgres", "psycopg", "psycopg_pool")
    pool = await asyncio.to_thread(import_module, "agentsd.tools.sources.postgres_pool")
    return methods.opened(toolset, _Postgres(pool.Database(toolset.postgres, supplies.secrets, supplies.root)))


class _Postgres:
    def __init__(self, database: "Database") -> None:
        self._database = database
        self.aclose = database.aclose

    async def query(self, context: CallContext, sql: str, params: list[Json], limit: int) -> JsonObject:
        if not _READS.match(sql):
            raise Failure("a query starts with SELECT, WITH, VALUES, TABLE, SHOW or EXPLAIN", Fault.INVALID)
        found = await self._database.read(context, sql, params, limit)
        if found.truncated and not found.rows:
            raise ToolError("the first row is larger than 1 MiB; select fewer columns, or a part of each")
        return {"columns": found.columns, "rows": found.rows, "truncated": found.truncated}

    async def execute(self, context: CallContext, sql: str, params: list[Json], limit: int) -> object:
        return await self._database.write(context, sql, params, limit)

    async def tables(self, context: CallContext, schema: str | None = None) -> JsonObject:
        found = await self._database.read(context, _TABLES, [schema], _MOST_TABLES)
        return {"tables": found.rows, "truncated": found.truncated}

    async def schema(self, context: CallContext, table: str) -> JsonObject:
        described: JsonObject = (await self.query(context, _SCHEMA, [table], 1))["rows"][0]
        return described
