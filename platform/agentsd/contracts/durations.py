"""Durations such as `90s` and `1h30m`, and rates such as `20/day`."""

import re

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d|w) ?"
_PERIODS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_LONGEST = 3650 * _UNITS["d"]

DURATION_PATTERN = f"^(?:{_PART})+$"
RATE_PATTERN = rf"^(\d+) ?/ ?({'|'.join(_PERIODS)})$"


def seconds(duration: str | float) -> float:
    """The length of a duration. A bare number counts seconds."""
    if isinstance(duration, str):
        if not re.fullmatch(DURATION_PATTERN, duration):
            raise ValueError("expected a duration such as 500ms, 30s, 10m, 1h30m or 7d")
        duration = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, duration))
    if not 0 <= duration <= _LONGEST:
        raise ValueError("a duration must be between zero and ten years")
    return round(float(duration), 6)


def format_duration(length: float) -> str:
    """The duration in the largest unit that divides it."""
    for unit in ("d", "h", "m"):
        if length and length % _UNITS[unit] == 0:
            return f"{length / _UNITS[unit]:.0f}{unit}"
    return f"{length:.6f}".rstrip("0").rstrip(".") + "s"


def rate(text: str) -> tuple[int, int]:
    """A rate's count, and its period in seconds."""
    match = re.fullmatch(RATE_PATTERN, text)
    if not match:
        raise ValueError(f"expected a rate such as 20/day, per {', '.join(_PERIODS)}")
    return int(match[1]), _PERIODS[match[2]]
