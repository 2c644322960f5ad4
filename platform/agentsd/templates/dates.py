"""The `date`, `shift` and `age` filters. None reads the clock or the machine's time zone."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from agentsd.contracts.durations import seconds
from agentsd.contracts.taming import brief
from agentsd.contracts.values import Json, encode

# The directives that mean the same on Linux and macOS.
_DIRECTIVE = re.compile(r"%(-[dHIjmMS]|[aAbBdefFGHIjmMpRsSTuUVwWyYzZ%])?")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
# Python takes any character between a day and its time, and so would read the text 1801011201234 as the year 1801.
_ISO_DAY = re.compile(r"\d{4}-?\d\d-?\d\d(?!\d)")


def format_date(value: Json, format: str = "%Y-%m-%d", zone: str = "UTC") -> str:
    """Write an instant as it reads in a zone. A date or a time with no offset is taken to be in that zone."""
    if "%" not in format:
        raise ValueError(f"'{brief(format)}' has no date directive; use ones such as %Y-%m-%d %H:%M")
    moment, timezone = _moment(value), _zone(zone)
    moment = moment.astimezone(timezone) if moment.tzinfo else moment.replace(tzinfo=timezone)

    def expand(directive: re.Match[str]) -> str:
        if not directive[1]:
            written = format[directive.start() : directive.start() + 2]
            raise ValueError(f"'{written}' is not a date directive; use ones such as %Y-%m-%d %H:%M")
        # strftime would work %s out in the machine's zone.
        return str(int(moment.timestamp())) if directive[1] == "s" else moment.strftime(directive[0])

    return _DIRECTIVE.sub(expand, format)


def shift(value: Json, by: str | float) -> str:
    """Move an instant by a signed duration. A date moved by whole days stays a date."""
    if isinstance(by, str):
        backwards, length = by.startswith("-"), seconds(by[1:] if by.startswith(("+", "-")) else by)
    else:
        backwards, length = by < 0, seconds(abs(by))
    try:
        moment = _moment(value) + timedelta(seconds=-length if backwards else length)
    except OverflowError:
        raise ValueError("the date is out of range") from None

    if isinstance(value, str) and _DAY.fullmatch(value) and length % 86400 == 0:
        return moment.date().isoformat()
    return moment.isoformat().replace("+00:00", "Z")


def age(value: Json, at: Json) -> float | None:
    """Days from the value to `at`. Sources give dates in any form or none, so what is not a date gives null."""
    now = _in_utc(_moment(at))
    try:
        return (now - _in_utc(_moment(value))) / timedelta(days=1)
    except ValueError:
        return None


def _in_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _moment(value: Json) -> datetime:
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, str) and _ISO_DAY.match(value):
            return datetime.fromisoformat(value)
        if type(value) in (int, float):
            return datetime.fromtimestamp(value, UTC)
    raise ValueError(f"expected an ISO date or a number of seconds since 1970, but got {brief(encode(value), 40)}")


def _zone(name: str) -> ZoneInfo:
    with suppress(LookupError, ValueError, OSError):
        if name != "localtime":
            return ZoneInfo(name)
    raise ValueError(f"unknown time zone '{brief(name)}'; use a name such as Europe/Berlin")
