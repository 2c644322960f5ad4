"""`sql.query`: SQL over the workspace's CSV, Parquet and JSON files."""

from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.supplies import Supplies
from agentsd.tools.builtin.fs_paths import Workspace
from agentsd.tools.tool import CallContext, Tool

QUERY = ToolSpec(
    name="sql.query",
    description="Run one SELECT, in DuckDB's SQL, over CSV, Parquet and JSON files in the workspace. Each file is a "
    "table named for it: data/sales.csv is `sales`. `DESCRIBE sales` shows its columns.",
    effect="read",
    input=object_schema(
        {
            "query": field("string", "The SELECT statement.", minLength=1, maxLength=100_000),
            "files": field(
                "array",
                "The files that it reads, relative to the workspace.",
                items={"type": "string", "format": "path", "minLength": 1, "maxLength": 4096},
                minItems=1,
                maxItems=100,
            ),
            "params": field("array", "The values of $1, $2 and so on.", items={}, default=[]),
            "limit": field("integer", "The most rows to give.", minimum=1, maximum=100_000, default=1000),
        }
    ),
    output=object_schema(
        {
            "columns": field("array", "The names of the columns, in order.", items={"type": "string"}),
            "rows": field("array", "Each row, as a mapping from column to value.", items={"type": "object"}),
            "truncated": field("boolean", "Whether rows were left out, past `limit` or 4 MiB."),
            "notes": field("array", "What to know of how the files were read.", items={"type": "string"}),
        }
    ),
)
SPECS = (QUERY,)


def _resolve(arguments: JsonObject, context: CallContext) -> JsonObject:
    return {**arguments, "files": list(dict.fromkeys(map(Workspace(context).resolve, arguments["files"])))}


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    async def query(arguments: JsonObject, context: CallContext) -> JsonObject:
        from agentsd.tools.builtin.tables_query import Queries

        return await supplies.shared(Queries).run(Workspace(context), arguments)

    return (Tool(QUERY, query, _resolve),)
