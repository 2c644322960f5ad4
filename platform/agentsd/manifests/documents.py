"""A file's documents, and the way back from a value in one to its line and column."""

import hashlib
import re
from bisect import bisect_left
from functools import cached_property
from typing import TYPE_CHECKING

from agentsd.contracts.values import Json
from agentsd.manifests.diagnostics import Diagnostic, at_offset, without
from agentsd.manifests.masking import names_a_credential
from agentsd.manifests.places import Place, Problem, value_at

if TYPE_CHECKING:
    from agentsd.manifests.yaml import Parsed

SKILL_FILE = "SKILL.md"
REST = "---"
"""The key, in the data of a SKILL.md, of all that is not its front matter."""


def is_skill_file(name: str) -> bool:
    return name.lower() == SKILL_FILE.lower()


class SourceFile:
    """A file of manifests. It is parsed only if its documents are not cached, or a problem must be located."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.is_skill_file = is_skill_file(path.rpartition("/")[2])

    def line_at(self, offset: int) -> int:
        return bisect_left(self._line_ends, offset) + 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self.text)]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    def read(self) -> list[Json]:
        """The data of each document."""
        return [parsed.data for parsed in self._parse()]

    @cached_property
    def parsed(self) -> "list[Parsed]":
        return self._parse()

    def _parse(self) -> "list[Parsed]":
        from agentsd.manifests.skill_file import parse_skill_file
        from agentsd.manifests.yaml import parse

        return [parse_skill_file(self.path, self.text)] if self.is_skill_file else parse(self.path, self.text)


class Document:
    """One manifest as it was written."""

    def __init__(self, file: SourceFile, index: int, data: Json) -> None:
        self.file = file
        self.index = index
        self.data = data
        self.included: dict[Place, SourceFile] = {}
        """The prompts that were read from files of their own."""

    def diagnose(self, problem: Problem) -> Diagnostic:
        file = self.included.get(problem.place)
        if file and problem.offset is not None:
            offset = problem.offset
        else:
            file, offset = self.file, self._offset(problem)
        value = value_at(self.data, problem.place)
        key = next((key for key in reversed(problem.place) if isinstance(key, str)), "")
        # A credential may stand on a line of its own, where nothing shows what it is.
        secret = names_a_credential(key) and not problem.at_key and type(value) in (str, int) and "{{" not in str(value)
        message = without(str(value), problem.message) if secret else problem.message
        line = file.line_at(offset)
        return at_offset(
            file.path, file.text, offset, message, problem.hint, problem.severity, secret=secret, line=line
        )

    def _offset(self, problem: Problem) -> int:
        data, spans = self.file.parsed[self.index]
        place = problem.place
        while place not in spans:
            place = place[:-1]
        span = spans[place]
        data = value_at(data, place)
        absent = problem.place[len(place) :] not in ((), (0,))  # one value may stand for a list of one
        if problem.at_key or absent or isinstance(data, (dict, list)) or span.start == span.end:
            return span.key
        if problem.offset is None or not isinstance(data, str):
            return span.start
        # Quoting and folding shift offsets, but leave words alone: find the same occurrence of the same word.
        word = re.match(r"\w+|\S", data[problem.offset :])
        if not word:
            return span.start
        found = span.start - 1
        for _ in range(data.count(word[0], 0, problem.offset) + 1):
            found = self.file.text.find(word[0], found + 1, span.end)
            if found < 0:
                return span.start
        return found
