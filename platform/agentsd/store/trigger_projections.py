"""The tables of where schedules stand, of the schedules that agents made, and of the ids that have been taken."""

from agentsd.contracts import events
from agentsd.store.projection import Projection

FIRINGS = (events.TRIGGER_FIRED, events.TRIGGER_SKIPPED, events.TRIGGER_FAILED)

PLACES = Projection(
    "places",
    (
        (
            (*FIRINGS, events.TRIGGER_RESUMED),
            """
            UPDATE places SET through = greatest(through, tick) FROM (
                SELECT place, max((data ->> 'tick')::DOUBLE) AS tick FROM fresh
                WHERE contains(data, '"tick"') GROUP BY place
            ) WHERE trigger = place
            """,
        ),
    ),
)

SCHEDULES = Projection(
    "schedules",
    (
        (
            (events.SCHEDULE_CREATED,),
            """
            INSERT INTO schedules
            SELECT data ->> 'id', agent, data ->> 'user', (payload ->> 'expires_at')::DOUBLE, payload FROM fresh
            """,
        ),
        ((events.SCHEDULE_DELETED,), "DELETE FROM schedules WHERE id IN (SELECT data ->> 'id' FROM fresh)"),
    ),
)

TAKEN = Projection(
    "taken",
    (
        (
            (events.TRIGGER_FIRED, events.TRIGGER_SKIPPED, events.EMITTED),
            """
            INSERT INTO taken SELECT unnest(data ->> '$.ids[*]')::UHUGEINT, time, coalesce(data ->> 'digest', run)
            FROM fresh WHERE contains(data, '"ids"')
            """,
        ),
    ),
)

PROJECTIONS = (PLACES, SCHEDULES, TAKEN)
