"""Makes text from outside fit to show: harmless to a terminal, and short."""

import re

UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060\u2066-\u2069\ufeff\U000e0000-\U000e007f]")
"""The characters that are invisible, or that move other text."""


def tame(text: str) -> str:
    """Text from a model, a sender or a manifest must not be able to move the cursor or rewrite the screen."""
    return UNSEEN.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def brief(text: str, length: int = 100) -> str:
    """The text on one line, cut short if it is long."""
    line = " ".join(text.strip()[: length * 4].split())
    return line if len(line) <= length else line[: length - 1] + "…"
