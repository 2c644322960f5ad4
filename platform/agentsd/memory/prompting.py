"""How remembered text goes into a prompt: as data that cannot pass for anything else."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from agentsd.contracts.values import JsonObject, encode
from agentsd.models.estimate import text_tokens


@cache
def prompt_text(name: str) -> str:
    return (files("agentsd.memory") / "prompts" / f"{name}.txt").read_text("utf-8").strip()


def as_data(tag: str, rows: Iterable[JsonObject]) -> str:
    """One line of JSON for each row. None holds a `<` or a line break, so no text can close the tag or add a row."""
    return "\n".join([f"<{tag}>", *map(_line, rows), f"</{tag}>"])


def row_tokens(row: JsonObject) -> int:
    return text_tokens(f"{_line(row)}\n")


def _line(row: JsonObject) -> str:
    return encode(row).translate({ord(mark): f"\\u{ord(mark):04x}" for mark in "<\x85\u2028\u2029"})
