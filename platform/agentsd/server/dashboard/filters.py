"""How values are shown in a page."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import msgspec
from markupsafe import Markup

from agentsd.contracts import taming
from agentsd.contracts.money import dollars
from agentsd.contracts.values import as_text, encode

_ADDRESS = re.compile(r"""(https?://[^\s<>"']*[^\s<>"'.,;:!?)\]])""")
_CODE = re.compile(r"`([^`]+)`")
_UNITS = ((86400, "d"), (3600, "h"), (60, "m"), (1, "s"))


def when(moment: datetime | float | None) -> Markup:
    """A relative time, which the page's script keeps current."""
    if moment is None:
        return Markup("–")
    at = moment.astimezone(UTC) if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)
    gone = time.time() - at.timestamp()
    size, unit = next((it for it in _UNITS if abs(gone) >= it[0]), _UNITS[-1])
    words = f"{gone // size:.0f}{unit} ago" if gone >= 0 else f"in {-gone / size:.0f}{unit}"
    return Markup('<time datetime="{}">{}</time>').format(at.isoformat(timespec="seconds"), words)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 60:
        return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
    (size, unit), (part, smaller) = [it for it in _UNITS if seconds >= it[0]][:2]
    return f"{seconds // size:.0f}{unit} {seconds % size // part:.0f}{smaller}".removesuffix(f" 0{smaller}")


def usd(amount: float | None, nothing: str = "–") -> str:
    return dollars(amount) if amount else nothing


def figure(number: float | None) -> str:
    return "–" if number is None else f"{number / 1e6:.1f}M" if number >= 1e6 else f"{number:,.0f}"


def counted(number: int, noun: str) -> str:
    return f"{figure(number)} {noun}{'s' * (number != 1)}"


def pretty(value: object) -> str:
    """Text as it is, and anything else as indented JSON."""
    return value if isinstance(value, str) else exact(value)


def exact(value: object) -> str:
    """Indented JSON, with the characters that are invisible or reorder text written as escapes."""
    shown = msgspec.json.format(encode(value), indent=2)
    return re.sub(r"[^ -~\n]", lambda it: it[0] if it[0].isprintable() else _escaped(it[0]), shown)


def _escaped(character: str) -> str:
    return "".join(f"\\u{unit}" for unit in character.encode("utf-16-be").hex(" ", 2).split())


def brief(value: object, most: int = 120) -> str:
    return taming.brief(as_text(value), most)


def linked(words: object) -> Markup:
    """Text in which web addresses, and nothing else, are links."""
    link = Markup('<a href="{0}" rel="noopener noreferrer nofollow" target="_blank">{0}</a>')
    return Markup().join(link.format(it) if odd % 2 else it for odd, it in enumerate(_ADDRESS.split(pretty(words))))


def coded(message: str) -> Markup:
    """One of the product's messages, which mark code with backticks."""
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(it) if odd % 2 else it for odd, it in enumerate(_CODE.split(message)))


def segment(name: object) -> str:
    return quote(str(name), safe="")


FILTERS: dict[str, Callable[..., Any]] = {
    "json": encode,
    "tame": taming.tame,
    **{it.__name__: it for it in (when, duration, usd, figure, counted, pretty, exact, brief, linked, coded, segment)},
}
