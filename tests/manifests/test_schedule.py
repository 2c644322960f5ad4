from datetime import UTC, datetime
from itertools import takewhile
from zoneinfo import ZoneInfo, available_timezones

from hypothesis import given, settings
from hypothesis import strategies as st

from agentsd.manifests.schedule import Schedule
from tests.support.effort import cases

ZONES = sorted(available_timezones() - {"localtime"})
YEAR = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
DAY = 86400


def clock_changes(zone):
    offsets = [datetime.fromtimestamp(YEAR + day * DAY, ZoneInfo(zone)).utcoffset() for day in range(365)]
    return [YEAR + day * DAY for day in range(364) if offsets[day] != offsets[day + 1]]


def between(schedule, start, end):
    return list(takewhile(lambda tick: tick <= end, schedule.upcoming(start)))


@settings(max_examples=cases(100))
@given(st.sampled_from(ZONES), st.sampled_from([0, 1, 2, 3, 23]), st.sampled_from([0, 15, 30, 59]))
def test_a_daily_time_fires_once_a_day_in_every_zone_however_its_clocks_change(zone, hour, minute):
    for change in clock_changes(zone) or [YEAR]:
        ticks = between(Schedule("cron", f"{minute} {hour} * * *", zone), change - 2 * DAY, change + 3 * DAY)
        gaps = [later - earlier for earlier, later in zip(ticks, ticks[1:], strict=False)]  # noqa: RUF007
        assert len(ticks) >= 4 and all(22 * 3600 <= gap <= 26 * 3600 for gap in gaps)
        walls = [datetime.fromtimestamp(tick, ZoneInfo(zone)) for tick in ticks]
        assert sum((wall.hour, wall.minute) != (hour, minute) for wall in walls) <= 1


@given(
    st.sampled_from(
        [("cron", "*/20 * * * *"), ("cron", "0 9 * * 1-5"), ("every", "1234.5s"), ("at", "2026-01-02T09:00")]
    ),
    st.sampled_from(ZONES),
    st.floats(0, 4 * DAY),
    st.integers(1, 30),
)
def test_the_latest_ticks_are_the_end_of_all_ticks(written, zone, gap, count):
    schedule = Schedule(*written, zone)
    first = schedule.after(YEAR)
    assert schedule.latest(first, first + gap, count) == between(schedule, YEAR, first + gap)[-count:]
