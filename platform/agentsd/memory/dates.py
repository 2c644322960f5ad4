"""What a text says of time, in English or as ISO dates. Days are those of UTC."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_WEEKDAYS = "monday|tuesday|wednesday|thursday|friday|saturday|sunday"
_MONTH = rf"(?P<month>{_MONTHS}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DATES = tuple(
    re.compile(rf"\b{form}\b")
    for form in (
        rf"{_YEAR}-(?P<month>\d\d)(?:-{_DAY})?",
        rf"{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?",
        rf"{_MONTH} {_DAY}(?:,? {_YEAR})?",
        rf"{_MONTH},? (?:of )?{_YEAR}",
        rf"(?:in|during|last|this) {_MONTH}",
        rf"(?:in|during|of) {_YEAR}",
    )
)
"""The most exact comes first, and takes its words from the rest."""
_COUNTS = ("a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_RELATIVE = re.compile(
    rf"\b(?:(?P<day>today|yesterday)|(?:last|on) (?P<weekday>{_WEEKDAYS})"
    rf"|(?P<count>this|last|past|(?:\d{{1,3}}|{'|'.join(_COUNTS)})(?= \w+ ago)) (?P<unit>day|week|month|year)s?)\b"
)

TIME_WORDS = frozenset(
    f"{_WEEKDAYS}|yesterday|today|tonight|tomorrow|ago|last|next|recently|week|weeks|weekend|month|months|year|years"
    f"|{_MONTHS.replace('|may', '')}".split("|")
)
"""A text with one of these may say when something happened."""
asks_when = re.compile(
    r"\b(?:when (?:did|was|were|is|are|will|do|does)|how long|(?:what|which) (?:day|date|month|year))\b"
)
asks_for_latest = re.compile(r"\b(?:latest|newest|recent(?:ly)?|current(?:ly)?|lately|now(?:adays)?|last time)\b")


def periods(text: str, now: datetime) -> Iterator[tuple[datetime, datetime]]:
    """The start and end of each period that a lowercase text names. A date with no year is its last occurrence."""
    today = datetime(now.year, now.month, now.day, tzinfo=UTC)
    for form in _DATES:
        for match in form.finditer(text):
            with suppress(ValueError):  # no such day
                yield _absolute(match.groupdict(), today)
        text = form.sub(" ", text)
    for match in _RELATIVE.finditer(text):
        with suppress(ValueError):
            yield _relative(match, today)


def _absolute(parts: dict[str, str | None], today: datetime) -> tuple[datetime, datetime]:
    name, day = parts.get("month") or "1", parts.get("day")
    month = int(name) if name.isdecimal() else [it[:3] for it in _MONTHS.split("|")].index(name[:3]) + 1
    year = int(parts.get("year") or today.year - ((month, int(day or 1)) > (today.month, today.day)))
    start = datetime(year, month, int(day or 1), tzinfo=UTC)
    return start, start + timedelta(1) if day else _months_on(start, 1 if parts.get("month") else 12)


def _relative(match: re.Match[str], today: datetime) -> tuple[datetime, datetime]:
    count, unit = match["count"], match["unit"]
    if match["day"]:
        back, unit = int(match["day"] == "yesterday"), "day"
    elif match["weekday"]:
        back, unit = (today.weekday() - _WEEKDAYS.split("|").index(match["weekday"])) % 7 or 7, "day"
    else:
        back = (
            int(count) if count.isdecimal() else _COUNTS.index(count) or 1 if count in _COUNTS else int(count != "this")
        )
    if unit in ("day", "week"):
        length = timedelta(1 if unit == "day" else 7)
        start = today - timedelta(today.weekday() if unit == "week" else 0) - back * length
        end = start + length
    else:
        months = 1 if unit == "month" else 12
        start = _months_on(today.replace(month=today.month if months == 1 else 1, day=1), -back * months)
        end = _months_on(start, months)
    return start, today + timedelta(1) if count == "past" else end


def _months_on(first: datetime, months: int) -> datetime:
    years, month = divmod(first.month - 1 + months, 12)
    return first.replace(year=first.year + years, month=month + 1)
