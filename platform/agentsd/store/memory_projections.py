"""The tables of what agents remember by key, of their graphs, and of their conversations."""

from agentsd.contracts import events
from agentsd.store.projection import Projection


def same(left: str, right: str, *columns: str) -> str:
    """A join's condition, under which a null matches a null."""
    return " AND ".join(f"{left}.{column} IS NOT DISTINCT FROM {right}.{column}" for column in columns)


REMOVE_EXPIRED = "DELETE FROM memory WHERE expires_at <= epoch_us(now()) / 1e6"

MEMORY = Projection(
    "memory",
    (
        (
            (events.MEMORY_SET, events.MEMORY_DELETED),
            f"""
            MERGE INTO memory USING (
                SELECT * FROM (
                    SELECT data ->> 'space' AS space, CASE WHEN space IS NULL THEN agent END AS agent,
                        data ->> 'user' AS person, data ->> 'key' AS key, payload AS value, time,
                        (data ->> 'expires_at')::DOUBLE AS expires_at, type, seq
                    FROM fresh
                ) QUALIFY row_number() OVER (PARTITION BY agent, person, space, key ORDER BY seq DESC) = 1
            ) AS new ON memory.key = new.key AND {same("memory", "new", "agent", "person", "space")}
            WHEN MATCHED AND new.type = '{events.MEMORY_DELETED}' THEN DELETE
            WHEN MATCHED THEN UPDATE SET value = new.value, time = new.time, expires_at = new.expires_at
            WHEN NOT MATCHED AND new.type = '{events.MEMORY_SET}'
                THEN INSERT VALUES (new.agent, new.key, new.value, new.time, new.person, new.space, new.expires_at)
            """,
        ),
        ((events.MEMORY_SET,), REMOVE_EXPIRED),
    ),
)

# A row with no `relation` is the entity named `source`.
_FACT = ("agent", "person", "source", "relation", "target")
_CHANGES = """
    , changes AS (
        SELECT agent, person, it ->> 'source' AS source, it ->> 'relation' AS relation, it ->> 'target' AS target,
            it ->> 'type' AS type, it ->> 'properties' AS properties, time, deleted, seq, seq * 10000 + nth AS turn
        FROM (
            SELECT seq, time, agent, data ->> 'user' AS person, (data ->> 'deleted') IS NOT NULL AS deleted,
                unnest(payload -> '$[*]') AS it, generate_subscripts(payload -> '$[*]', 1) AS nth
            FROM fresh
        )
    ), removed AS (
        SELECT agent, person, source AS name, max(seq) AS seq
        FROM changes WHERE deleted AND relation IS NULL GROUP BY ALL
    )
"""


def _loses(table: str, end: str, condition: str = "true") -> str:
    return f"""EXISTS (
        FROM removed WHERE {same("removed", table, "agent", "person")} AND removed.name = {table}.{end} AND {condition}
    )"""


GRAPH = Projection(
    "graph",
    (
        (
            (events.GRAPH_CHANGED,),
            f"{_CHANGES} DELETE FROM graph WHERE {_loses('graph', 'source')} OR {_loses('graph', 'target')}",
        ),
        (
            (events.GRAPH_CHANGED,),
            f"""
            {_CHANGES}, standing AS (
                FROM changes
                WHERE NOT {_loses("changes", "source", "removed.seq > changes.seq")}
                    AND NOT {_loses("changes", "target", "removed.seq > changes.seq")}
                QUALIFY turn >= max(CASE WHEN deleted THEN turn ELSE 0 END) OVER (PARTITION BY {", ".join(_FACT)})
            )
            MERGE INTO graph USING (
                SELECT {", ".join(_FACT)}, arg_max(type, turn) AS type, arg_max(properties, turn) AS properties,
                    arg_max(time, turn) AS time, arg_max(deleted, turn) AS gone, bool_or(deleted) AS anew
                FROM standing GROUP BY ALL
            ) AS new ON {same("graph", "new", *_FACT)}
            WHEN MATCHED AND new.gone THEN DELETE
            WHEN MATCHED THEN UPDATE SET time = new.time,
                type = CASE WHEN new.anew THEN new.type ELSE coalesce(new.type, graph.type) END,
                properties = CASE WHEN new.anew THEN new.properties ELSE coalesce(new.properties, graph.properties) END
            WHEN NOT MATCHED AND NOT new.gone THEN INSERT VALUES (
                new.agent, new.person, new.source, new.relation, new.target, new.type, new.properties, new.time
            )
            """,
        ),
    ),
)

TURNS = Projection(
    "turns",
    (
        (
            (events.THREAD_SAID,),
            "INSERT INTO turns SELECT seq, agent, data ->> 'thread', data ->> 'user', run, payload FROM fresh",
        ),
    ),
)

PROJECTIONS = (MEMORY, GRAPH, TURNS)
