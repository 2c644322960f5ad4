"""The limits on a render's work and output. Work is counted, never timed, so a replay meets the same verdict."""

import math
from collections.abc import Iterable

from agentsd.contracts.values import Json, as_text

MAX_SIZE = 32 * 1024 * 1024
MAX_STEPS = 20_000_000
MAX_INTEGER_BITS = 4096

# A step is about the cost of one constant or comparison.
CALL_STEPS = 10
ITEM_STEPS = 5
CHARACTERS_PER_STEP = 16


class Meter:
    """The work that one render may still do."""

    steps_left = MAX_STEPS

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise ValueError(f"the template does too much work (over {MAX_STEPS:,} steps); move this into a tool")

    def reserve(self, size: int) -> None:
        """Pay for a value of this size before it is built."""
        check_size(size)
        self.spend(max(size, 0) // CHARACTERS_PER_STEP)

    def weigh(self, items: Iterable[Json]) -> list[Json]:
        """Collect items, paying for each in full: a list that holds one value twice is twice as large to write."""
        collected = []
        total = 0
        for item in items:
            size = size_of(item)
            total += size + 1
            check_size(total)
            self.spend(1 + size // CHARACTERS_PER_STEP)
            collected.append(item)
        return collected


def size_of(value: Json) -> int:
    return len(as_text(value))


def check_size(size: int) -> None:
    if size > MAX_SIZE:
        raise ValueError(f"the result is too large (over {MAX_SIZE >> 20} MiB)")


def checked_number(number: Json) -> Json:
    """The result of arithmetic, if JSON can hold it."""
    if isinstance(number, int):
        if number.bit_length() > MAX_INTEGER_BITS:
            raise OverflowError
    elif isinstance(number, complex) or not math.isfinite(number):
        raise ValueError("the result is not a finite number")
    return number


def text_of(value: Json) -> str:
    """The value as it is written into text: null as nothing, text as it is, anything else as JSON."""
    return "" if value is None else as_text(value)


def joined(pieces: Iterable[str]) -> str:
    """The pieces as one text, refused as soon as it is known to be too large."""
    kept = []
    length = 0
    for piece in pieces:
        length += len(piece)
        if length > MAX_SIZE:
            check_size(length)
        kept.append(piece)
    text = "".join(kept)
    if length > MAX_SIZE // 4:  # a character takes up to four bytes
        check_size(len(text.encode(errors="replace")))
    return text
