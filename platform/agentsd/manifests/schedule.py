"""When a schedule fires, whichever way it is written."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from agentsd.contracts.durations import format_duration, seconds
from agentsd.contracts.events import instant

KINDS = ("cron", "every", "at")
_DAY = 86400


class Schedule(NamedTuple):
    """Times are seconds since the epoch. Equal schedules share what they have worked out."""

    kind: str
    value: str
    timezone: str

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Schedule | None":
        """The one that a trigger's keys describe, if they do."""
        for kind in KINDS:
            if fields.get(kind) is not None:
                value = format_duration(seconds(fields[kind])) if kind == "every" else fields[kind]
                return cls(kind, value, "UTC" if kind == "every" else fields.get("timezone", "UTC"))
        return None

    def __str__(self) -> str:
        return f"{self.kind} {self.value}" + f" ({self.timezone})" * (self.timezone != "UTC")

    def check(self) -> None:
        """Raises ValueError if it is malformed."""
        if self.kind == "every" and seconds(self.value) < 1:
            raise ValueError("`every` is at least 1s")
        self.after(0.0)

    def after(self, time: float) -> float | None:
        """The first tick after that time. `every` counts from the epoch, so that no restart moves it."""
        if self.kind == "every":
            period = round(seconds(self.value) * 1000)
            return (round(time * 1_000_000) // 1000 // period + 1) * period / 1000
        if self.kind == "at":
            return moment if (moment := _moment(self)) > time else None
        return _next_by_cron(self, time)

    def upcoming(self, time: float) -> Iterator[float]:
        while (tick := self.after(time)) is not None:
            yield (time := tick)

    def latest(self, first: float, now: float, count: int) -> list[float]:
        """The last ticks from the tick `first` to `now`, at most so many. A long gap takes no longer than a short."""
        window = 1.0
        while True:
            whole, ticks = now - window < first, []
            for tick in self.upcoming(first if whole else now - window):
                if tick > now:
                    break
                ticks.append(tick)
            if whole or len(ticks) >= count:
                return ([first, *ticks] if whole else ticks)[-count:]
            window *= 4 if not ticks else 2

    @property
    def ticks_in_a_day(self) -> int:
        """The most that a day can have."""
        if self.kind == "cron":
            return int(_cron(self).ticks_in_a_day)
        return -int(-_DAY // seconds(self.value)) if self.kind == "every" else 1

    @property
    def note(self) -> str | None:
        """What its author may not expect."""
        if self.kind == "cron" and _cron(self).either_day:
            return "by cron's rule, it fires on a day that matches either the day of the month or the weekday"
        if self.after(datetime.now(UTC).timestamp()) is None:
            return "its time has passed, so it does not fire"
        return None


@lru_cache(maxsize=16384)
def _cron(schedule: Schedule) -> Any:
    from agentsd.manifests.cron import Cron

    return Cron(schedule.value, ZoneInfo(schedule.timezone))


@lru_cache(maxsize=4096)
def _next_by_cron(schedule: Schedule, time: float) -> float:
    return float(_cron(schedule).after(instant(time)).timestamp())


def _moment(schedule: Schedule) -> float:
    try:
        moment = datetime.fromisoformat(schedule.value)
        if 1970 < moment.year < 9999:
            return (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(schedule.timezone))).timestamp()
    except ValueError:
        pass
    raise ValueError("expected a time such as 2030-01-31T09:00, or with its offset, 2030-01-31T09:00+01:00")
