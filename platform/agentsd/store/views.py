"""The store as people query it: runs, events and calls, with real timestamps and no JSON to take apart.

Each view is SQL over the store's own tables, so statistics and `platform sql` count alike.
"""

from typing import NamedTuple

from agentsd.contracts import events
from agentsd.contracts.runs import ENDED
from agentsd.store.requests import sql_list

_TOOL_OUTCOMES = {
    events.TOOL_FINISHED: "succeeded",
    events.TOOL_FAILED: "failed",
    events.TOOL_DENIED: "denied",
    events.TOOL_ADMITTED: "admitted",
}
_MODEL_OUTCOMES = {events.MODEL_FINISHED: "succeeded", events.MODEL_FAILED: "failed"}


def runs(table: str) -> str:
    def used(field: str, kind: str = "BIGINT") -> str:
        return f"coalesce((standing ->> '$.usage.{field}')::{kind}, 0) AS {field}"

    ended = f"CASE WHEN status IN {sql_list(ENDED)} THEN changed_at END"
    return f"""
        SELECT id, root, origin ->> 'parent' AS parent, agent, origin ->> 'skill' AS skill, status,
            origin ->> 'trigger' AS "trigger", origin ->> 'thread' AS thread, origin ->> 'user' AS "user",
            (origin ->> 'revision')::INTEGER AS revision,
            to_timestamp(created_at) AS created_at, to_timestamp({ended}) AS ended_at,
            {ended} - stored.created_at AS seconds,
            {used("input_tokens")}, {used("output_tokens")}, {used("usd", "DOUBLE")},
            {used("model_calls")}, {used("tool_calls")}, {used("unpriced_calls")}, standing ->> 'error' AS error
        FROM {table} AS stored
    """


def _calls(table: str, start: str, outcomes: dict[str, str], details: str) -> str:
    """One row for each attempt. `began` and `ended` are its two events, of which either may be missing."""
    status = " ".join(f"WHEN '{event_type}' THEN '{name}'" for event_type, name in outcomes.items())
    return f"""
        SELECT run, root, agent, place AS position, CASE type {status} ELSE 'unfinished' END AS status,
            to_timestamp(coalesce(began.time, ended.time)) AS started_at, ended.time - began.time AS seconds,
            {details}, ended.data ->> 'error' AS error, began.seq AS start_seq, ended.seq AS end_seq
        FROM (
            SELECT run, root, agent, place, type,
                CASE WHEN type = '{start}' THEN it WHEN lag(type) OVER call = '{start}' THEN lag(it) OVER call END
                    AS began,
                CASE WHEN type != '{start}' THEN it END AS ended
            FROM (
                SELECT run, root, agent, place, type, seq, {{'seq': seq, 'time': time, 'data': data}} AS it
                FROM {table} WHERE type IN {sql_list((start, *outcomes))}
            )
            WINDOW call AS (PARTITION BY run, place ORDER BY seq)
            QUALIFY type != '{start}' OR coalesce(lead(type) OVER call, '{start}') = '{start}'
        )
    """


def tool_calls(table: str) -> str:
    details = "coalesce(began.data, ended.data) ->> 'tool' AS tool, ended.data ->> 'fault' AS fault"
    return _calls(table, events.TOOL_STARTED, _TOOL_OUTCOMES, details)


def model_calls(table: str) -> str:
    details = """
        coalesce(ended.data ->> 'model', began.data ->> 'model') AS model,
        (ended.data ->> '$.usage.input_tokens')::BIGINT AS input_tokens,
        (ended.data ->> '$.usage.output_tokens')::BIGINT AS output_tokens,
        CASE WHEN coalesce((ended.data ->> '$.usage.unpriced_calls')::INTEGER, 0) = 0
            THEN (ended.data ->> '$.usage.usd')::DOUBLE END AS usd,
        ended.data ->> 'finish_reason' AS finish_reason
    """
    return _calls(table, events.MODEL_STARTED, _MODEL_OUTCOMES, details)


class View(NamedTuple):
    source: str
    """The rows of the store that it is made of."""
    definition: str
    """Its SQL, over a copy of those rows in `snapshot.stored`, under the view's own name."""


def _events_of(*types: str) -> str:
    return f"SELECT * FROM events WHERE type IN {sql_list(types)}"


def _with_payloads(calls: str, table: str, given: str, got: str) -> str:
    return f"""
        SELECT calls.* EXCLUDE (start_seq, end_seq),
            (CASE WHEN status = 'admitted' THEN ended.payload ELSE began.payload END)::JSON AS {given},
            (CASE WHEN status = 'succeeded' THEN ended.payload END)::JSON AS {got}
        FROM ({calls}) AS calls
        LEFT JOIN {table} AS began ON began.seq = start_seq LEFT JOIN {table} AS ended ON ended.seq = end_seq
    """


VIEWS = {
    "runs": View("SELECT * FROM runs", runs("snapshot.stored.runs")),
    "events": View(
        f"SELECT * FROM events WHERE type != '{events.RECEIPT}'",
        """
        SELECT seq, to_timestamp(time) AS time, type, agent, run, root, place AS position,
            data::JSON AS data, payload::JSON AS payload
        FROM snapshot.stored.events
        """,
    ),
    "tool_calls": View(
        _events_of(events.TOOL_STARTED, *_TOOL_OUTCOMES),
        _with_payloads(tool_calls("snapshot.stored.tool_calls"), "snapshot.stored.tool_calls", "arguments", "result"),
    ),
    "model_calls": View(
        _events_of(events.MODEL_STARTED, *_MODEL_OUTCOMES),
        _with_payloads(model_calls("snapshot.stored.model_calls"), "snapshot.stored.model_calls", "prompt", "reply"),
    ),
    "memory": View(
        "SELECT * FROM memory WHERE coalesce(expires_at > epoch(now()), true)",
        """
        SELECT agent, person AS "user", space, key, coalesce(value, 'null')::JSON AS value,
            to_timestamp(time) AS updated_at, to_timestamp(expires_at) AS expires_at
        FROM snapshot.stored.memory
        """,
    ),
    "items": View(
        "SELECT * FROM items WHERE kind != 'segment'",
        """
        SELECT id, agent, person AS "user", kind, key, thread, speaker, to_timestamp(time) AS time, text,
            meta::JSON AS meta, sources::JSON AS sources
        FROM snapshot.stored.items
        """,
    ),
    "entities": View(
        "SELECT * FROM graph WHERE relation IS NULL",
        """
        SELECT agent, person AS "user", source AS name, type, properties::JSON AS properties,
            to_timestamp(time) AS updated_at
        FROM snapshot.stored.entities
        """,
    ),
    "relations": View(
        "SELECT * FROM graph WHERE relation IS NOT NULL",
        """
        SELECT agent, person AS "user", source, relation, target, properties::JSON AS properties,
            to_timestamp(time) AS updated_at
        FROM snapshot.stored.relations
        """,
    ),
    "revisions": View(
        "SELECT number, record, NULL::VARCHAR AS agent FROM revisions",
        """
        SELECT number, record ->> 'digest' AS digest, record ->> 'environment' AS environment,
            (record ->> 'applied_at')::TIMESTAMPTZ AS applied_at, record ->> 'applied_by' AS applied_by,
            record ->> 'how' AS how, record ->> 'commit' AS "commit", (record ->> 'dirty')::BOOLEAN AS dirty,
            record ->> 'summary' AS summary
        FROM snapshot.stored.revisions
        """,
    ),
}
