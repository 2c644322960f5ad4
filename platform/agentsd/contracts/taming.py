"""Makes text from outside fit to show: harmless to a terminal, and short."""

import re

_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\u200b\u2060\ufeff\U000e0000-\U000e007f]"
)


def tame(text: str) -> str:
    """Text from a model, a sender or a manifest must not be able to move the cursor or rewrite the screen."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def brief(text: str, length: int = 100) -> str:
    """The text on one line, cut short if it is long."""
    line = " ".join(text.strip()[: length * 4].split())
    return line if len(line) <= length else line[: length - 1] + "…"
