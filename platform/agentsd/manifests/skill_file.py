"""Reads a SKILL.md: YAML front matter, then a body."""

import re

from agentsd.manifests.diagnostics import ProjectError, at_offset
from agentsd.manifests.documents import REST, SKILL_FILE
from agentsd.manifests.yaml import Parsed, parse

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n.*?^(?=---[ \t]*$)", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"^(?P<key>[\w-]+):[ \t]+(?P<value>[^\s|>].*(?:\n[ \t]+\S.*)*)", re.MULTILINE)


def parse_skill_file(path: str, text: str) -> Parsed:
    """The front matter. Under `REST` are the `body`, and as `not_yaml` the keys whose values were taken as text."""
    front = _FRONT_MATTER.match(text)
    documents, as_text = _leniently(path, front[0]) if front else ([], {})
    if not front or len(documents) != 1 or not isinstance(documents[0].data, dict):
        message = f"{SKILL_FILE} must start with its name and description, between two lines of '---'"
        raise ProjectError([at_offset(path, text, 0, message)])
    rest = {"body": text[front.end() :].partition("\n")[2].strip(), "not_yaml": list(as_text)}
    return documents[0]._replace(data=documents[0].data | as_text | {REST: rest})


def _leniently(path: str, front: str) -> tuple[list[Parsed], dict[str, str]]:
    """Other products take `description: Use when: a PDF arrives` for text, so published skills hold such lines."""
    as_text = {}

    def blanked(entry: re.Match[str]) -> str:
        """A stand-in of the same length keeps every position right."""
        try:
            parse(path, entry[0])
        except ProjectError:
            as_text[entry["key"]] = " ".join(entry["value"].split())
            return entry[0].removesuffix(entry["value"]) + re.sub(r"\S", "x", entry["value"])
        return entry[0]

    try:
        return parse(path, front), {}
    except ProjectError:
        return parse(path, _ENTRY.sub(blanked, front)), as_text
