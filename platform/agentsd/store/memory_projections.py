"""The tables of what agents remember by key, and of their conversations."""

from agentsd.contracts import events
from agentsd.store.projection import Projection

MEMORY = Projection(
    "memory",
    (
        (
            (events.MEMORY_SET, events.MEMORY_DELETED),
            f"""
            MERGE INTO memory USING (
                SELECT agent, data ->> 'key' AS key, payload AS value, time, type FROM fresh
                QUALIFY row_number() OVER (PARTITION BY agent, key ORDER BY seq DESC) = 1
            ) AS new ON memory.agent = new.agent AND memory.key = new.key
            WHEN MATCHED AND new.type = '{events.MEMORY_DELETED}' THEN DELETE
            WHEN MATCHED THEN UPDATE SET value = new.value, time = new.time
            WHEN NOT MATCHED AND new.type = '{events.MEMORY_SET}'
                THEN INSERT VALUES (new.agent, new.key, new.value, new.time)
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

PROJECTIONS = (MEMORY, TURNS)
