"""The edits that can be made to a skill, and what its steps refer to."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct

from agentsd.compiler.checks.suggestions import Suggester
from agentsd.compiler.expansion import Expansion
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import MAX_DEPTH, Json, JsonObject, check_depth
from agentsd.manifests.documents import Document, SourceFile
from agentsd.manifests.editing.document import EditedDocument
from agentsd.manifests.fields import listed
from agentsd.manifests.files import ProjectFiles
from agentsd.manifests.places import Place, format_place, texts, value_at
from agentsd.manifests.skill import is_run_time
from agentsd.templates import analyze, is_template

_ROOTS = {"steps": ("steps", "errors"), "inputs": ("inputs",)}
_NAME = re.compile(r"[a-z_][a-z0-9_]{0,99}")


class SetValue(Struct, frozen=True, tag="set", tag_field="op"):
    place: list[str | int]
    value: Json


class RemoveValue(Struct, frozen=True, tag="remove", tag_field="op"):
    """A step that is removed also leaves each `after`."""

    place: list[str | int]


class RenamePart(Struct, frozen=True, tag="rename", tag_field="op"):
    """Renames a step or an input, and each reference to it in the skill."""

    among: Literal["steps", "inputs"]
    old: str
    new: str


Edit: TypeAlias = SetValue | RemoveValue | RenamePart


class StepLink(Struct, frozen=True):
    """The step `target` waits for `source`."""

    source: str
    target: str
    reads: bool
    """It comes from a template, and not from `after` alone."""


class EditedSkill:
    def __init__(self, document: EditedDocument, files: ProjectFiles, variables: JsonObject) -> None:
        self._document = document
        self._files = files
        self._variables = variables

    def apply(self, edit: Edit) -> None:
        if isinstance(edit, RenamePart):
            return self._rename(edit)
        if edit.place[:1] in ([], ["kind"], ["name"]):
            raise InvalidInput("a skill's kind and name cannot be changed here, since other files refer to them")
        if len(edit.place) > MAX_DEPTH:
            raise InvalidInput(f"a place has at most {MAX_DEPTH} keys")
        if isinstance(edit, SetValue):
            check_depth(edit.value)
            return self._document.set(tuple(edit.place), edit.value)
        if edit.place[:-1] == ["steps"]:
            for place, _ in reversed([it for it in _afters(self._document.data) if it[1] == edit.place[1]]):
                is_alone = len(listed(value_at(self._document.data, place[:3]))) == 1
                self._document.remove(place[:3] if is_alone else place)
        return self._document.remove(tuple(edit.place))

    def links(self) -> list[StepLink]:
        """Unlike the compiler's graph, this works on a skill that has errors."""
        skill = self._expanded()
        found = {(name, str(place[1])): False for place, name in _afters(skill)}
        for place, text in _templates(skill):
            paths = (use.path for use in analyze(text).references if place[0] == "steps")
            found |= {(str(path[1]), str(place[1])): True for path in paths if path[0] in _ROOTS["steps"] and path[1:]}
        steps = self._document.data.get("steps")  # those that a var holds are not drawn
        names = steps.keys() if isinstance(steps, dict) else set()
        return [StepLink(*ends, reads) for ends, reads in found.items() if names >= set(ends)]

    def _expanded(self) -> JsonObject:
        """With its prompt files read and its vars filled in."""
        document = Document(SourceFile("", ""), 0, self._document.data)
        expanded: JsonObject = Expansion(document, self._variables, self._files, analyze, Suggester()).data
        return expanded

    def _rename(self, edit: RenamePart) -> None:
        if not _NAME.fullmatch(edit.new):
            raise InvalidInput("a name is lowercase letters, digits and '_', and starts with no digit")
        skill = self._expanded()
        changes = [(place, text, _renamed(place, text, edit)) for place, text in _templates(skill)]
        changes += [
            (place, name, edit.new) for place, name in _afters(skill) if ("steps", name) == (edit.among, edit.old)
        ]
        for place, old, new in changes:
            if new in (old, written := value_at(self._document.data, place)):
                continue
            if written != old:
                holder = value_at(written, ("file",)) or "a var"
                raise InvalidInput(
                    f"'{edit.old}' cannot be renamed here: {holder} names it, for `{format_place(place)}`"
                )
            self._document.reword(place, new)
        self._document.rename((edit.among, edit.old), edit.new)


def _templates(skill: JsonObject) -> Iterator[tuple[Place, str]]:
    """Those that runs render."""
    for place, text in texts(skill):
        in_step = place[0] == "steps" and len(place) > 2 and is_run_time(place[2:])
        if (in_step or place[0] == "output") and is_template(text):
            yield place, text


def _afters(skill: JsonObject) -> list[tuple[Place, str]]:
    return [(place, name) for place, name in texts(skill.get("steps"), ("steps",)) if place[2:3] == ("after",)]


def _renamed(place: Place, text: str, edit: RenamePart) -> str:
    roots, old, found = _ROOTS[edit.among], re.escape(edit.old), analyze(text)
    unsure = InvalidInput(f"'{edit.old}' cannot be renamed until the template at `{format_place(place)}` is mended")
    if found.flaws and re.search(rf"\b{old}\b", text):
        raise unsure
    access = re.compile(rf"""\w+\s*(?:\.\s*|\[\s*['"])({old})\b""")
    uses = {use.offset for use in found.references if use.path[0] in roots and use.path[1:2] == (edit.old,)}
    for offset in sorted(uses, reverse=True):
        if not (written := access.match(text, offset)):
            raise unsure
        text = text[: written.start(1)] + edit.new + text[written.end(1) :]
    return text
