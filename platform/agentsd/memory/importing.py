"""Checks an export line by line, and writes it out as the rows that the store takes in."""

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec
from msgspec import Struct

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import Json, JsonObject, encode, parse
from agentsd.memory.values import OWN_SPACE, check_value, checked_space
from agentsd.store import exports
from agentsd.store.exports import EntityLine, ItemLine, Line, RelationLine, SharedLine, ThreadLine, ValueLine
from agentsd.store.graph import MAX_PROPERTIES_BYTES

_MAX_LINE = 128 << 20


class _Message(Struct):
    role: Literal["user", "assistant", "tool"]
    content: str | list[JsonObject] | None = None


def stage(source: Path, name: str, staged: Path, as_json: Callable[[Json], str], *, spaces: bool = False) -> None:
    """It blocks. Errors call the source `name`, and `as_json` writes what may hold a secret.

    Without `spaces`, it may hold only what is the agent's.
    """
    with source.open("rb") as file, staged.open("w", encoding="utf-8") as rows:
        began = ended = False
        for number, text in _lines(file):
            try:
                if len(text) > _MAX_LINE:
                    raise InvalidInput(f"a line may have {_MAX_LINE >> 20} MiB")
                if ended:
                    raise InvalidInput("this follows the line that ends the export")
                value = parse(text)
                if not began:
                    began = _check_header(value)
                elif not (ended := value == exports.END):
                    line = msgspec.json.decode(as_json(value), type=Line)
                    if isinstance(line, SharedLine) and not spaces:
                        raise InvalidInput("a shared space is taken in only by `platform memory import`")
                    print(encode({"seq": number, "person": line.user, **_row(line)}), file=rows)
            except (InvalidInput, msgspec.ValidationError) as error:
                raise InvalidInput(f"{name}:{number}: {error}; nothing was imported") from None
    if not ended:
        raise InvalidInput(f"{name} is cut short: its last line must be {encode(exports.END)}; nothing was imported")


def _lines(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    numbered = zip(count(1), iter(lambda: file.readline(_MAX_LINE + 1), b""))
    return ((number, text) for number, text in numbered if not text.isspace())


def _check_header(header: Json) -> bool:
    if not isinstance(header, dict) or header.get("format") != exports.FORMAT:
        raise InvalidInput("this is not the start of a file that `platform memory export` wrote")
    if header.get("version") != exports.VERSION:
        raise InvalidInput(
            f"the export has version {encode(header.get('version'))[:20]}, and this agentsd reads {exports.VERSION}"
        )
    return True


def _row(line: Line) -> JsonObject:
    if isinstance(line, ThreadLine):
        msgspec.convert(line.messages, list[_Message])
        return {"part": "turns", "thread": line.thread, "run": line.run, "messages": encode(line.messages)}
    row: JsonObject = {"time": _timestamp(line.at)}
    match line:
        case ValueLine() | SharedLine():
            if isinstance(line, SharedLine):
                if line.user is not None or line.space == OWN_SPACE:
                    raise InvalidInput(f"a shared value has no user, and its space is not '{OWN_SPACE}'")
                row["space"] = checked_space(line.space)
            check_value(line.value)
            expires_at = line.expires_at and _timestamp(line.expires_at)
            return row | {"part": "memory", "key": line.key, "value": encode(line.value), "expires_at": expires_at}
        case ItemLine():
            plain = ("id", "kind", "text", "key", "thread", "speaker", "distilled")
            links = {"meta": _text(line.meta or None), "sources": _text(line.sources or None)}
            return row | {"part": "items", **links} | {name: getattr(line, name) for name in plain}
        case EntityLine():
            row |= {"source": line.name, "type": line.type}
        case RelationLine():
            row |= {"source": line.source, "relation": line.relation, "target": line.target}
    if len(encode(line.properties).encode()) > MAX_PROPERTIES_BYTES:
        raise InvalidInput(f"properties may have {MAX_PROPERTIES_BYTES >> 10} KiB")
    return row | {"part": "graph", "properties": _text(line.properties)}


def _text(value: Json) -> str | None:
    return None if value is None else encode(value)


def _timestamp(at: datetime) -> float:
    if not 1 < at.year < 9999:
        raise InvalidInput("a time must be between the years 2 and 9998")
    return at.timestamp()
