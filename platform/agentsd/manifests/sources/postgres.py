"""A Toolset's `postgres`."""

from pydantic import Field

from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.manifests.fields import Duration, SecretName
from agentsd.manifests.sources.source import Source

_STATEMENT = {
    "sql": field("string", "One SQL statement. Write $1, $2… where values belong.", minLength=1, maxLength=1_000_000),
    "params": field("array", "The values of $1, $2… A list is an array, and a mapping is JSON.", items={}, default=[]),
    "limit": field("integer", "The most rows to give.", minimum=1, maximum=10_000, default=200),
}
_ROWS = {
    "columns": field("array", "The columns' names, in order.", items={"type": "string"}),
    "rows": field(
        "array", "Each row, by column. A `numeric` is text, so that it stays exact.", items={"type": "object"}
    ),
    "truncated": field("boolean", "Whether there were more rows than `limit`, or than 1 MiB holds."),
}
_AFFECTED = {"affected": field("integer", "How many rows the statement changed.")}


def _listed(description: str, **properties: JsonObject) -> JsonObject:
    return field("array", description, items=object_schema(properties))


_TEXT, _TEXT_OR_NULL = {"type": "string"}, {"type": ["string", "null"]}
_TABLES = {
    "tables": _listed("By schema and name.", schema=_TEXT, name=_TEXT, kind=_TEXT, comment=_TEXT_OR_NULL),
    "truncated": field("boolean", "Whether there are more. Name a `schema` to see them."),
}
_SCHEMA = {
    "columns": _listed(
        "In order.", name=_TEXT, type=_TEXT, nullable={"type": "boolean"}, default=_TEXT_OR_NULL, comment=_TEXT_OR_NULL
    ),
    "constraints": field("array", "Its keys and checks, in SQL.", items=_TEXT),
    "indexes": field("array", "Its indexes, in SQL.", items=_TEXT),
}


class PostgresSource(Source):
    """A PostgreSQL database, with the tools `query`, `execute`, `tables` and `schema`."""

    secret: SecretName = Field(
        description="The secret that holds the address, as postgresql://USER:PASSWORD@HOST/NAME."
    )
    statement_timeout: Duration = Field(30.0, ge=0.001, le=86400, description="When the server cancels a statement.")
    connections: int = Field(8, ge=1, le=1000, description="The most connections that a process opens.")
    superuser: bool = Field(
        False,
        description="Whether the role may be a superuser, whose queries can read and write the server's files.",
    )

    def specs(self, toolset: str) -> list[ToolSpec]:
        schema = {"schema": field("string", "Only this schema's.")}
        table = {"table": field("string", "Its name as SQL writes it, such as `orders` or `sales.orders`.")}
        # The server must be the first to give up, since it knows that nothing was changed.
        patience = self.statement_timeout + 60 if self.statement_timeout > 60 else None
        return [
            ToolSpec(
                name=f"{toolset}.query",
                description="Read from the PostgreSQL database with a SELECT. It can change nothing.",
                effect="read",
                input=object_schema(_STATEMENT),
                timeout=patience,
                output=object_schema(_ROWS),
            ),
            ToolSpec(
                name=f"{toolset}.execute",
                description="Change the PostgreSQL database with one statement, in a transaction of its own.",
                effect="write",
                input=object_schema(_STATEMENT),
                timeout=patience,
                output=object_schema(_AFFECTED | _ROWS),
            ),
            ToolSpec(
                name=f"{toolset}.tables",
                description="List the PostgreSQL database's tables and views.",
                effect="read",
                input=object_schema(schema, optional=schema),
                output=object_schema(_TABLES),
            ),
            ToolSpec(
                name=f"{toolset}.schema",
                description="Describe a PostgreSQL table or view: its columns, keys and indexes.",
                effect="read",
                input=object_schema(table),
                output=object_schema(_SCHEMA),
            ),
        ]

    def secret_names(self) -> list[str]:
        return [self.secret]

    def destination(self) -> str:
        return f"the database that {self.secret} names"
