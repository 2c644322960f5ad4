from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentsd.manifests.cron import Cron
from tests.support.effort import cases

MINUTE = timedelta(minutes=1)
ZONES = [
    *("America/New_York", "America/Santiago", "America/Havana", "America/St_Johns", "America/Nuuk", "Europe/Berlin"),
    *("Europe/Dublin", "Africa/Cairo", "Africa/Casablanca", "Asia/Beirut", "Asia/Kathmandu", "Asia/Jerusalem", "UTC"),
    *("Australia/Lord_Howe", "Australia/Adelaide", "Pacific/Chatham", "Pacific/Kiritimati", "Antarctica/Troll"),
]


def ticks(expression, zone, start, count):
    cron, instant, found = Cron(expression, ZoneInfo(zone)), datetime.fromisoformat(start + "Z"), []
    for _ in range(count):
        instant = cron.after(instant)
        found.append(f"{instant:%Y-%m-%dT%H:%M}")
    return found


def test_a_repeated_time_of_day_fires_once():
    assert ticks("30 1 * * *", "America/New_York", "2026-11-01T00:00", 2) == ["2026-11-01T05:30", "2026-11-02T06:30"]


def test_an_interval_keeps_firing_through_a_repeated_hour():
    expected = [f"2026-11-01T0{hour}:{minute:02}" for hour in (5, 6, 7) for minute in (0, 15, 30, 45)]
    assert ticks("*/15 * * * *", "America/New_York", "2026-11-01T04:59", 12) == expected


def test_a_skipped_time_of_day_fires_when_the_clocks_jump():
    assert ticks("30 2 * * *", "America/New_York", "2027-03-14T00:00", 2) == ["2027-03-14T07:00", "2027-03-15T06:30"]


def test_a_leap_day_is_accepted():
    assert ticks("0 0 29 2 *", "UTC", "2096-03-01T00:00", 1) == ["2104-02-29T00:00"]


@pytest.mark.parametrize(
    ("expression", "days"),
    [
        ("0 9 1-7 * 1", ["02-05", "02-06", "02-07", "02-08", "02-15"]),
        ("0 9 31 2 1", ["02-08", "02-15", "02-22"]),
        ("0 9 1-31 * 1", ["02-05", "02-06"]),
        ("0 9 1 * 0-6", ["02-05", "02-06"]),
        ("0 9 */2 * 1", ["02-15", "03-01"]),
        ("0 9-9 * * *", ["02-05", "02-06"]),
        ("0 9 * * MON-MON", ["02-08", "02-15"]),
        ("0 9 * * 6-7", ["02-06", "02-07", "02-13"]),
        ("0 9 * * 0-7", ["02-05", "02-06"]),
        ("0 9 L * *", ["02-28", "03-31"]),
        ("0 9 * * mon#1", ["03-01", "04-05"]),
    ],
)
def test_days_follow_crons_rules(expression, days):
    assert ticks(expression, "UTC", "2027-02-05T00:00", len(days)) == [f"2027-{day}T09:00" for day in days]


def test_it_knows_when_either_day_matches():
    assert Cron("0 9 1-7 * 1", ZoneInfo("UTC")).either_day
    assert not Cron("0 9 * * 1", ZoneInfo("UTC")).either_day


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("0 0 31 2 *", "never comes"),
        ("0 0 31 4,6 *", "never comes"),
        ("0 */5 * * * *", "seconds"),
        ("", "5 fields"),
        ("@reboot", "5 fields"),
        ("R * * * *", "random"),
        ("*/0 * * * *", "not a cron expression"),
        ("0 24 * * *", "not a cron expression"),
    ],
)
def test_an_impossible_schedule_is_refused_with_the_reason(expression, reason):
    with pytest.raises(ValueError, match=reason):
        Cron(expression, ZoneInfo("UTC"))


@cache
def days_of_change(zone):
    days = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=n) for n in range(365)]
    changes = [
        day for day in days if zone.utcoffset(wall(day, zone)) != zone.utcoffset(wall(day + 1440 * MINUTE, zone))
    ]
    return changes or days[:1]


def wall(instant, zone):
    return instant.astimezone(zone).replace(tzinfo=None)


def fields(size):
    """A field, and the numbers that it stands for."""
    steps = st.sampled_from([1, 2, 7, 20]).map(lambda n: (f"*/{n}" if n > 1 else "*", set(range(0, size, n))))
    numbers = st.sets(st.sampled_from([0, 1, 2, 3, size // 2, size - 1]), min_size=1, max_size=3)
    return steps | numbers.map(lambda chosen: (",".join(map(str, sorted(chosen))), chosen))


@settings(max_examples=cases(40))
@given(st.sampled_from(ZONES), fields(60), fields(24), st.data())
def test_it_agrees_with_a_daemon_that_looks_at_the_clock_each_minute(name, minutes, hours, data):
    zone = ZoneInfo(name)
    start = data.draw(st.sampled_from(days_of_change(zone))) - timedelta(hours=3)
    fixed_time = "*" not in minutes[0] + hours[0]
    expected, latest = [], wall(start, zone)
    for instant in (start + n * MINUTE for n in range(1, 30 * 60)):
        now = wall(instant, zone)
        passed = [latest + n * MINUTE for n in range(1, (now - latest) // MINUTE + 1)]
        if any(it.minute in minutes[1] and it.hour in hours[1] for it in (passed if fixed_time else [now])):
            expected.append(instant)
        latest = max(latest, now)

    cron = Cron(f"{minutes[0]} {hours[0]} * * *", zone)
    pairs = list(zip([start, *expected], expected, strict=False))
    change = next((n for n, (a, b) in enumerate(pairs) if wall(b, zone) - wall(a, zone) != b - a), 0)
    for before, tick in pairs[max(0, change - 8) : change + 8]:
        assert cron.after(before) == cron.after(tick - timedelta(seconds=1)) == tick
