"""Requests about schedules: where each stands, which are paused, and those that agents made."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.runs import Heritage
from agentsd.contracts.values import encode
from agentsd.manifests.schedule import Schedule
from agentsd.store.requests import Command, Query, where
from agentsd.store.trigger_projections import PLACES, SCHEDULES

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

MADE = "schedule:"
"""How the name of a schedule that an agent made begins. No manifest's name can."""


class Place(Struct, frozen=True):
    schedule: str
    through: float
    """Every tick up to this time has been dealt with."""
    revision: int
    """The latest that is known to have had the schedule since then."""


class ReadPlaces(Query[dict[str, Place]], frozen=True):
    needs = (PLACES,)

    def run(self, db: Reader) -> dict[str, Place]:
        return {trigger: Place(*rest) for trigger, *rest in db.rows("SELECT * FROM places")}


class KeepPlaces(Command[dict[str, Place]], frozen=True):
    """Keep the places of just these triggers, and give them. None moves back."""

    needs = (PLACES,)
    places: dict[str, Place]
    now: float

    def run(self, db: Database) -> dict[str, Place]:
        kept = ReadPlaces().run(db)
        places = dict(self.places)
        for trigger in places.keys() & kept.keys():
            old, new = kept[trigger], places[trigger]
            # A new schedule is not held back by a tick that a wrong clock put in the future.
            through = old.through if old.schedule == new.schedule else min(old.through, self.now)
            places[trigger] = Place(new.schedule, max(new.through, through), new.revision)
        if places != kept:
            db.rows("DELETE FROM places")
            _insert(db, places)
        return places


class ChangePlaces(Command[None], frozen=True):
    """Give new schedules their places, and drop those of the ones that have gone. The others are not read."""

    needs = (PLACES,)
    new: dict[str, Place]
    gone: list[str]

    def run(self, db: Database) -> None:
        db.rows("DELETE FROM places WHERE trigger IN (SELECT unnest(?::VARCHAR[]))", [*self.new, *self.gone])
        _insert(db, self.new)


def _insert(db: Database, places: dict[str, Place]) -> None:
    db.rows(
        "INSERT INTO places SELECT r[1], r[2], r[3]::DOUBLE, r[4]::INTEGER "
        """FROM (SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS r)""",
        encode([(trigger, it.schedule, it.through, it.revision) for trigger, it in places.items()]),
    )


class PausedTriggers(Query[frozenset[str]], frozen=True):
    def run(self, db: Reader) -> frozenset[str]:
        return frozenset(trigger for (trigger,) in db.rows("SELECT trigger FROM paused"))


class SetPaused(Command[bool], frozen=True):
    """False if the trigger was already so. Resuming counts as a tick, so that the pause leaves no backlog."""

    identity: str
    name: str
    agent: str
    paused: bool
    by: str
    now: float

    def run(self, db: Database) -> bool:
        if (self.identity in PausedTriggers().run(db)) == self.paused:
            return False
        facts: dict[str, object] = {"trigger": self.name, "by": self.by}
        if self.paused:
            db.rows("INSERT INTO paused VALUES (?)", self.identity)
            db.record(events.TRIGGER_PAUSED, facts, agent=self.agent, position=self.identity)
        else:
            db.rows("DELETE FROM paused WHERE trigger = ?", self.identity)
            db.rows(
                "INSERT INTO places SELECT ?, '', 0, 0 WHERE ? NOT IN (SELECT trigger FROM places)",
                *[self.identity] * 2,
            )
            db.record(events.TRIGGER_RESUMED, facts | {"tick": self.now}, agent=self.agent, position=self.identity)
        return True


class MadeSchedule(Struct, frozen=True, kw_only=True):
    """One that an agent set up. This is the payload of the event that tells of it."""

    id: str
    agent: str
    schedule: Schedule
    message: str
    thread: str | None
    tools: tuple[str, ...] | None
    """If a spawned agent made it, the only tools that this had."""
    heritage: Heritage
    created_at: float
    expires_at: float


class MadeSchedules(Query[list[MadeSchedule]], frozen=True):
    """Those that have not expired by that time, oldest first."""

    needs = (SCHEDULES,)
    agent: str | None = None
    now: float | None = None
    id: str | None = None

    def run(self, db: Reader) -> list[MadeSchedule]:
        clause, values = where(
            ("agent = ?", self.agent), ("id = ?", self.id), ("expires_at > ?", self.now or time.time())
        )
        rows = db.rows(f"SELECT terms FROM schedules {clause}", *values)
        return sorted((msgspec.json.decode(it, type=MadeSchedule) for (it,) in rows), key=lambda it: it.created_at)
