"""The tables of the texts that can be searched."""

from agentsd.contracts import events
from agentsd.store.projection import Projection

SERIALS_PER_EVENT = 65_536
MAX_TEXT_LENGTH = 100_000

_OLDER = f"items.agent = fresh.agent AND items.serial < fresh.seq * {SERIALS_PER_EVENT}"
_ATTACHMENTS = r"(?s)^<attachment.*</attachment[-0-9a-f]*>\n\n"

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
        (
            (events.MEMORY_REMEMBERED,),
            f"""
            DELETE FROM items USING fresh
            WHERE {_OLDER} AND items.key = (payload ->> 'key') AND items.kind = (data ->> 'kind')
                AND items.person IS NOT DISTINCT FROM (data ->> 'user')
            """,
        ),
        (
            (events.MEMORY_REMEMBERED, events.MEMORY_FORGOTTEN),
            f"DELETE FROM items USING fresh WHERE {_OLDER} AND items.id = (data ->> 'id')",
        ),
        ((events.MEMORY_FORGOTTEN,), "DELETE FROM vectors WHERE serial NOT IN (SELECT serial FROM items)"),
    ),
)
"""An event of a thread holds at most one message of the user and one of the assistant, beside results of tools."""

PROJECTIONS = (ITEMS,)
