"""Hourly totals, so that a chart costs the same however many runs there were. They outlive the runs themselves."""

from agentsd.contracts import events
from agentsd.store.projection import Projection

BANDS_PER_DOUBLING = 4

_HOUR = "floor(time / 3600)::INTEGER"
_BAND = f"round(log2(greatest((data ->> 'worked')::DOUBLE, 0.001)) * {BANDS_PER_DOUBLING})::SMALLINT"


def _add(rows: str) -> str:
    return f"""
        MERGE INTO activity USING ({rows}) AS new(hour, agent, what, model, band, count, tokens, usd, unpriced)
        USING (hour, agent, what, model, band)
        WHEN MATCHED THEN UPDATE SET count = activity.count + new.count, tokens = activity.tokens + new.tokens,
            usd = activity.usd + new.usd, unpriced = activity.unpriced + new.unpriced
        WHEN NOT MATCHED THEN INSERT BY POSITION
    """


def _endings(source: str, count: str) -> str:
    columns = f"{_HOUR}, agent, split_part(type, '.', 2), '', {_BAND}, {count}, 0, 0, 0"
    return f"SELECT {columns} FROM {source} GROUP BY 1, 2, 3, 5 ORDER BY 1"


def _used(field: str, kind: str = "BIGINT") -> str:
    return f"coalesce(sum((data ->> '$.usage.{field}')::{kind}), 0)"


_RESUMED_FAILURES = f"""(
    SELECT failure.* FROM fresh ASOF JOIN (
        SELECT seq, time, run, agent, type, data FROM events
        WHERE type = '{events.RUN_FAILED}' AND run IN (SELECT run FROM fresh)
    ) AS failure ON fresh.run = failure.run AND fresh.seq > failure.seq
)"""
_MODEL_CALLS = f"""
    SELECT {_HOUR}, coalesce(agent, ''), 'model', coalesce(data ->> 'model', ''), 0, count(*),
        {_used("input_tokens")} + {_used("output_tokens")}, {_used("usd", "DOUBLE")}, {_used("unpriced_calls")}
    FROM fresh WHERE (data -> 'usage') IS NOT NULL GROUP BY 1, 2, 4 ORDER BY 1
"""

ACTIVITY = Projection(
    "activity",
    (
        (events.RUN_ENDS, _add(_endings("fresh", "count(*)"))),
        ((events.RUN_REOPENED,), _add(_endings(_RESUMED_FAILURES, "-count(*)"))),
        ((events.MODEL_FINISHED, events.MODEL_FAILED), _add(_MODEL_CALLS)),
    ),
)
