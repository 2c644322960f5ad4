"""When a cron expression fires, in a time zone whose clocks may change."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from croniter import CroniterBadDateError, CroniterError, croniter

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_DAY = timedelta(days=1)
_MAX_LENGTH = 1000


class Cron:
    """A schedule. Building one raises ValueError if the expression is malformed or can never fire.

    As in Vixie cron, a job at a fixed time of day runs once on a night that the clocks change: at the first of a
    repeated time, or at the end of a skipped hour. A job with `*` for its minute or hour follows real time.
    """

    def __init__(self, expression: str, zone: ZoneInfo) -> None:
        if len(expression) > _MAX_LENGTH:
            raise ValueError(f"a cron expression has at most {_MAX_LENGTH:,} characters")
        fields = _ALIASES.get(expression.strip().lower(), expression).split()
        if len(fields) != 5:
            raise ValueError(
                f"a cron expression has 5 fields (minute hour day month weekday), and this has {len(fields)}"
                + ("; tools disagree on which extra field means seconds, so leave it out" if len(fields) > 5 else "")
            )
        if any(re.match("[RH]", part, re.IGNORECASE) for field in fields for part in field.split(",")):
            raise ValueError("a cron expression cannot have random or hashed fields")
        self.zone = zone
        # croniter would take a range of one value, such as 9-9, for the whole cycle.
        self._expression = re.sub(r"(?i)\b0*(\w+)-0*\1\b(/[1-9]\d*)?", r"\1", " ".join(fields))
        self._fixed_time = not fields[0].startswith("*") and not fields[1].startswith("*")
        self.either_day = not fields[2].startswith(("*", "?")) and not fields[4].startswith(("*", "?"))
        """Both day fields are set, so by cron's rule a day that matches either one counts."""
        try:
            next(self._wall_times(datetime(2000, 1, 1)))  # noqa: DTZ001
        except CroniterBadDateError:
            raise ValueError("this schedule names a date that never comes") from None
        except (CroniterError, ValueError, TypeError) as error:
            raise ValueError(f"not a cron expression: {error}") from None

    @property
    def ticks_in_a_day(self) -> int:
        """How often it fires on a day that it fires at all."""
        minutes, hours = croniter.expand(self._expression)[0][:2]
        return (60 if "*" in minutes else len(minutes)) * (24 if "*" in hours else len(hours))

    def after(self, instant: datetime) -> datetime:
        """The first time that it fires after `instant`, in UTC."""
        instant = instant.astimezone(UTC)
        offset = min((instant + days * _DAY).astimezone(self.zone).utcoffset() or timedelta() for days in (0, 1))
        best: datetime | None = None
        for wall in self._wall_times((instant + offset).replace(tzinfo=None)):
            instants = self._instants(wall)
            if best and instants and instants[0] >= best:
                break
            upcoming = [candidate for candidate in instants if candidate > instant]
            if upcoming and (best is None or upcoming[0] < best):
                best = upcoming[0]
            if best and len(instants) == 1 and best == instants[0]:
                break
        assert best is not None
        return best

    def _wall_times(self, start: datetime) -> Iterator[datetime]:
        times = croniter(self._expression, start, day_or=self.either_day)
        while True:
            yield times.get_next(datetime)

    def _instants(self, wall: datetime) -> list[datetime]:
        first, second = (wall.replace(tzinfo=self.zone, fold=fold).astimezone(UTC) for fold in (0, 1))
        if first == second or (first < second and self._fixed_time):
            return [first]
        if first < second:
            return [first, second]
        if not self._fixed_time:
            return []
        # The clocks skip this time: find the second at which they jump.
        jump = bisect_left(
            range(int((first - second).total_seconds()) + 1),
            True,
            key=lambda late: (second + timedelta(seconds=late)).astimezone(self.zone).replace(tzinfo=None) > wall,
        )
        return [second + timedelta(seconds=jump)]
