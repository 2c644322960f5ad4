"""Refuses a body of too many JSON values before any of them is made.

Bytes do not bound the work: an empty list takes three in a body, and eighty in each copy that a run makes. And no
other thread runs while a value is decoded, so a large one holds up the event loop wherever that is done.
"""

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import Json, parse

MAX_VALUES = 500_000
_PIECE = 256 << 10


def parse_sent(body: bytes, most: int | None = None) -> Json:
    most = most or MAX_VALUES
    if holds_more(body, most):
        raise InvalidInput(f"a body holds at most {most:,} JSON values; send it in parts")
    return parse(body)


def holds_more(body: bytes, most: int) -> bool:
    """Each value but the outermost follows a comma or an opening bracket. So an empty list or object counts twice."""
    if len(body) < most:
        return False
    is_utf8 = b"\0" not in body[:4]  # in UTF-16, half of a letter can look like a quote
    values, quotes, escape = 1, 0, b""
    for start in range(0, len(body), _PIECE):
        piece = (escape + body[start : start + _PIECE]).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" * piece.endswith(b"\\")
        parts = piece.split(b'"') if is_utf8 else [piece]
        values += sum(map(b"".join(parts[quotes % 2 :: 2]).count, b",[{"))
        quotes += len(parts) - 1
        if values > most:
            return True
    return False
