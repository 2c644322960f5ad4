"""The tables of the texts that can be searched."""

from agentsd.contracts import events
from agentsd.store.projection import Projection

SERIALS_PER_EVENT = 65_536
MAX_TEXT_LENGTH = 100_000

_ATTACHMENTS = r"(?s)^<attachment.*</attachment[-0-9a-f]*>\n\n"


def _removal(types: tuple[str, ...], replacing: str, names: str, same: str) -> tuple[tuple[tuple[str, ...], str], ...]:
    """Deletes the older items that an event replaces or forgets, and their vectors.

    Of the events that name one item only the last is joined, or each would be paired with all the others.
    """
    gone = f"""
        SELECT serial FROM items JOIN (SELECT agent, {names}, max(seq) AS seq FROM fresh WHERE {replacing} GROUP BY ALL)
            AS named ON items.agent = named.agent AND items.serial < named.seq * {SERIALS_PER_EVENT} AND {same}
    """
    return tuple((types, f"DELETE FROM {table} WHERE serial IN ({gone})") for table in ("vectors", "items"))


ITEMS = Projection(
    "items",
    (
        (
            (events.MEMORY_REMEMBERED, events.THREAD_SAID),
            f"""
            INSERT INTO items
            SELECT seq * {SERIALS_PER_EVENT}, data ->> 'id', agent, data ->> 'user', data ->> 'kind',
                payload ->> 'key', payload ->> 'thread', payload ->> 'speaker',
                coalesce((payload ->> 'at')::DOUBLE, time), payload ->> 'text', payload ->> 'meta',
                payload ->> 'sources'
            FROM fresh WHERE type = '{events.MEMORY_REMEMBERED}'
            UNION ALL
            SELECT seq * {SERIALS_PER_EVENT} + (role = 'assistant')::INT, left(md5(concat(run, place, role)), 20),
                agent, data ->> 'user', 'turn', NULL, data ->> 'thread', role, time, left(text, {MAX_TEXT_LENGTH}),
                NULL, NULL
            FROM (
                SELECT *, message ->> 'role' AS role, regexp_replace(
                    if(json_type(message, 'content') = 'ARRAY', message ->> '$.content[#-1].text',
                        message ->> 'content'),
                    '{_ATTACHMENTS}', ''
                ) AS text
                FROM (SELECT *, unnest(payload -> '$[*]') AS message FROM fresh WHERE type = '{events.THREAD_SAID}')
            ) WHERE role IN ('user', 'assistant') AND trim(text) != ''
            ORDER BY 1
            """,
        ),
        *_removal(
            (events.MEMORY_REMEMBERED,),
            "(payload ->> 'key') IS NOT NULL",
            "payload ->> 'key' AS key, data ->> 'kind' AS kind, data ->> 'user' AS person",
            "items.key = named.key AND items.kind = named.kind AND items.person IS NOT DISTINCT FROM named.person",
        ),
        *_removal(
            (events.MEMORY_REMEMBERED, events.MEMORY_FORGOTTEN),
            "(data ->> 'new') IS NULL",
            "data ->> 'id' AS id",
            "items.id = named.id",
        ),
    ),
)
"""An event of a thread holds at most one message of the user and one of the assistant, beside results of tools."""

PROJECTIONS = (ITEMS,)
