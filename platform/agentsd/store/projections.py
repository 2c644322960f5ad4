"""The tables of runs, waits, limits and the cache, and the list of all that are derived from the journal."""

from agentsd.contracts import events
from agentsd.contracts.runs import Status
from agentsd.store import item_projections, memory_projections, trigger_projections
from agentsd.store.activity_projections import ACTIVITY
from agentsd.store.projection import Projection

STATUS_AFTER: dict[str, Status] = {
    events.RUN_QUEUED: "queued",
    events.RUN_CLAIMED: "queued",
    events.RUN_RELEASED: "queued",
    events.RUN_REOPENED: "queued",
    events.RUN_STARTED: "running",
    events.RUN_WAITING: "waiting",
    events.RUN_SUCCEEDED: "succeeded",
    events.RUN_FAILED: "failed",
    events.RUN_CANCELLED: "cancelled",
}


_STATUS = "CASE type " + " ".join(f"WHEN '{kind}' THEN '{status}'" for kind, status in STATUS_AFTER.items()) + " END"

RUNS = Projection(
    "runs",
    (
        (
            tuple(STATUS_AFTER),
            f"""
            MERGE INTO runs USING (
                SELECT run, any_value(root) AS root, any_value(agent) AS agent,
                    arg_min(data, seq) AS origin, min(seq) AS first_seq, arg_min(time, seq) AS created_at,
                    arg_max({_STATUS}, seq) AS status, arg_max(data, seq) AS standing,
                    max(seq) AS last_seq, arg_max(time, seq) AS changed_at
                FROM fresh GROUP BY run ORDER BY first_seq
            ) AS new ON runs.id = new.run
            WHEN MATCHED THEN UPDATE SET
                status = new.status, standing = new.standing, last_seq = new.last_seq, changed_at = new.changed_at
            WHEN NOT MATCHED THEN INSERT BY POSITION
            """,
        ),
    ),
)

WAITS = Projection(
    "waits",
    (
        (
            (events.WAIT_STARTED,),
            """
            INSERT INTO waits
            SELECT seq, time, root, run, agent, place, data, payload, (data ->> 'until')::DOUBLE, NULL FROM fresh
            """,
        ),
        (
            (events.WAIT_ANSWERED,),
            """
            UPDATE waits SET answer = fresh.payload, due_at = fresh.time FROM fresh
            WHERE waits.run = fresh.run AND waits.place = fresh.place AND waits.seq < fresh.seq
            """,
        ),
        (
            (events.WAIT_FINISHED,),
            """
            DELETE FROM waits USING fresh
            WHERE waits.run = fresh.run AND waits.place = fresh.place AND waits.seq < fresh.seq
            """,
        ),
        (
            (events.RUN_FAILED, events.RUN_CANCELLED),
            "DELETE FROM waits USING fresh WHERE waits.run = fresh.run AND waits.seq < fresh.seq",
        ),
    ),
)

USES = Projection(
    "uses",
    (
        (
            (events.LIMIT_USED,),
            """
            INSERT INTO uses SELECT use ->> 0, time, (use ->> 1)::DOUBLE, owner
            FROM (SELECT time, data ->> 'owner' AS owner, unnest(data -> '$.amounts[*]') AS use FROM fresh)
            """,
        ),
    ),
)

CACHE = Projection(
    "cache",
    (
        (
            (events.CACHE_SET,),
            """
            INSERT INTO cache
            SELECT data ->> 'key', seq, time + (data ->> 'lifetime')::DOUBLE, time, payload FROM fresh
            """,
        ),
    ),
)

PROJECTIONS = (
    RUNS,
    WAITS,
    USES,
    CACHE,
    ACTIVITY,
    *trigger_projections.PROJECTIONS,
    *memory_projections.PROJECTIONS,
    *item_projections.PROJECTIONS,
)
