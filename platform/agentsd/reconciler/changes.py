"""The difference between two revisions, manifest by manifest and field by field."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from agentsd import bundled
from agentsd.compiler.bundled import compile_bundled, is_bundled
from agentsd.compiler.cache import ParseCache
from agentsd.compiler.revision import Resource, Revision
from agentsd.contracts.values import Json, JsonObject, digest
from agentsd.manifests.places import Place, format_place
from agentsd.manifests.skill import Skill
from agentsd.manifests.toolset import Toolset

Action: TypeAlias = Literal["create", "update", "delete", "rename"]
FileAction: TypeAlias = Literal["add", "change", "remove"]

_ABSENT = object()
_MAX_COMPARED_LINES = 5000


class FieldChange(Struct, frozen=True):
    path: str
    action: Literal["add", "change", "remove"]
    before: Json
    after: Json
    lines: list[str] | None = None
    """For text of several lines: each changed line and its neighbours, behind `+`, `-` or a space."""


class Change(Struct, frozen=True):
    action: Action
    kind: str
    name: str
    fields: list[FieldChange]
    renamed_from: str | None = None


def renames(before: Revision, after: Revision) -> dict[str, str]:
    """The old key of each manifest that the later revision renames, by its new key."""
    found = {}
    for key, resource in after.resources.items():
        if "renamed_from" in resource.spec and key not in before.resources:
            former = f"{resource.spec['kind']}/{resource.spec['renamed_from']}"
            if former in before.resources and former not in after.resources:
                found[key] = former
    return found


def changes_between(before: Revision, after: Revision, renamed: Mapping[str, str]) -> list[Change]:
    changes = []
    for key in sorted(before.resources.keys() - renamed.values() | after.resources.keys()):
        kind, _, name = key.partition("/")
        old, new = before.resources.get(renamed.get(key, key)), after.resources.get(key)
        if old and new and digest(old) == digest(new):
            continue
        action: Action = "rename" if key in renamed else "update" if old and new else "create" if new else "delete"
        views = (_view(old), _view(new))
        if new and not old:
            views = _arriving_toolset(new) if kind == "Toolset" else ({}, _bundled_skill(new) or views[1])
        fields = _differences((), *views)
        if key in renamed:
            shown = [field for field in fields if field.path != "renamed_from"]
            changes.append(Change(action, kind, name, shown, renamed[key].partition("/")[2]))
        else:
            changes.append(Change(action, kind, name, list(fields)))
    return changes


def sources_between(
    before: Mapping[str, Resource], after: Mapping[str, Resource]
) -> Iterator[tuple[FileAction, str, str, str | None]]:
    """Each file that differs among those of one kind of manifest: the manifest's name, the path, and its new digest."""
    for name in sorted({*before, *after}):
        old, new = (side[name].sources if name in side else {} for side in (before, after))
        for path in sorted(old.keys() | new.keys()):
            if old.get(path) != new.get(path):
                yield "remove" if path not in new else "change" if path in old else "add", name, path, new.get(path)


def _view(resource: Resource | None) -> JsonObject:
    if resource is None:
        return {}
    view = {key: value for key, value in resource.spec.items() if key not in ("kind", "name")}
    # The specs of `http` tools only repeat what their manifest says.
    tools = {} if "http" in view else {name: msgspec.to_builtins(spec) for name, spec in resource.tools.items()}
    for spec in tools.values():
        del spec["name"]
    parts = {"vars": resource.vars, "code": resource.sources, "tools": tools}
    return view | {key: part for key, part in parts.items() if part}


def _bundled_skill(resource: Resource) -> JsonObject | None:
    """What is shown of a new skill that comes with agentsd. The permission diff has all that it may call."""
    spec = resource.spec
    named_so = spec["kind"] == "Skill" and spec["name"].partition("-")[0] in bundled.skill_families()
    if named_so and is_bundled(Skill.model_validate(spec)):
        return {"bundled": True, "description": spec["description"]}
    return None


def _arriving_toolset(toolset: Resource) -> tuple[JsonObject, JsonObject]:
    """What a new Toolset is compared with, and its own view. Both leave out what its author did not write.

    A server's or a harness's tools stay in full: models read their descriptions, and nothing else shows them.
    """
    manifest, view = Toolset.model_validate(toolset.spec), _view(toolset)
    if manifest.python and toolset.tools:
        view["tools"] = {name: spec.effect for name, spec in toolset.tools.items()}
    elif not manifest.locked:
        view.pop("tools", None)
    if manifest.extends is None or manifest.extends not in bundled.names():
        return {}, view
    base = _view(compile_bundled(manifest.extends, ParseCache())[0])
    return {key: value for key, value in base.items() if key not in ("extends", "tools")}, view


def _differences(place: Place, old: Json, new: Json) -> Iterator[FieldChange]:
    if isinstance(old, list) and isinstance(new, list):
        yield from _list_differences(place, old, new)
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in new | old:
            yield from _differences((*place, key), old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif old is _ABSENT or new is _ABSENT:
        yield from _one_sided(place, new if old is _ABSENT else old, added=old is _ABSENT)
    elif type(old) is not type(new) or old != new:
        texts = isinstance(old, str) and isinstance(new, str) and "\n" in old + new
        yield FieldChange(format_place(place), "change", old, new, _line_diff(old, new) if texts else None)


def _one_sided(place: Place, value: Json, *, added: bool) -> Iterator[FieldChange]:
    """A new or lost value is opened up as far as a reader needs: down to each step, rule and text."""
    if value and isinstance(value, (dict, list)) and _is_opened(place, value):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _one_sided((*place, key), item, added=added)
        return
    if place[:2] == ("http", "tools") and len(place) == 3:
        from agentsd.manifests.sources.http_tool import HttpTool

        tool = HttpTool.model_validate(value)
        value = f"{tool.verb} {tool.path or '/'} ({tool.real_effect})"
    lines = None
    if isinstance(value, str) and "\n" in value.strip():
        lines = [("+" if added else "-") + line for line in value.removesuffix("\n").split("\n")]
    before, after = (None, value) if added else (value, None)
    yield FieldChange(format_place(place), "add" if added else "remove", before, after, lines)


def _is_opened(place: Place, value: Json) -> bool:
    if place == ("http", "tools"):
        return True
    if place[0] in ("steps", "tools"):
        return len(place) <= 2 or (place[2] == "with" and len(place) == 3)
    return len(place) == 1 and place[0] not in ("budget", "skills", "secrets", "webhook", "params")


def _list_differences(place: Place, old: list[Json], new: list[Json]) -> Iterator[FieldChange]:
    old_marks, new_marks = list(map(digest, old)), list(map(digest, new))
    for tag, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(
        None, old_marks, new_marks
    ).get_opcodes():
        if tag != "equal":
            for index in range(old_start, old_end):
                yield FieldChange(format_place((*place, index)), "remove", old[index], None)
            for index in range(new_start, new_end):
                yield FieldChange(format_place((*place, index)), "add", None, new[index])


def _line_diff(old: str, new: str) -> list[str]:
    old_lines, new_lines = old.split("\n"), new.split("\n")
    if old_lines[-1] == new_lines[-1] == "":
        del old_lines[-1], new_lines[-1]
    if min(len(old_lines), len(new_lines)) > _MAX_COMPARED_LINES:  # matching them up takes quadratic time
        return [*(f"-{line}" for line in old_lines), *(f"+{line}" for line in new_lines)]
    hunks = list(difflib.unified_diff(old_lines, new_lines, n=2, lineterm=""))[3:]
    return [" …" if line.startswith("@@") else line for line in hunks]
