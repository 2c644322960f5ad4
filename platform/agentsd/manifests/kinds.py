"""The kinds of manifest, and the checking of data against them."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from agentsd.contracts.errors import suggestion
from agentsd.contracts.values import Json, type_name
from agentsd.manifests.deferred import Deferred
from agentsd.manifests.fields import PROMPT_KEYS, Manifest, Section
from agentsd.manifests.files import SETTINGS_FILE
from agentsd.manifests.places import Place, Problem, format_place, holds
from agentsd.manifests.settings import Settings


class _Kinds(Mapping[str, type[Manifest]]):
    """Each is imported when it is first asked for, from the module of its name."""

    _NAMES = ("Agent", "Skill", "Trigger", "Grant", "Model", "Toolset", "Knowledge", "Test")

    def __init__(self) -> None:
        self._import = cache(lambda name: getattr(import_module(f"agentsd.manifests.{name.lower()}"), name))

    def __getitem__(self, name: str) -> type[Manifest]:
        if name not in self._NAMES:
            raise KeyError(name)
        kind: type[Manifest] = self._import(name)
        return kind

    def __iter__(self) -> Iterator[str]:
        return iter(self._NAMES)

    def __len__(self) -> int:
        return len(self._NAMES)


KINDS: Mapping[str, type[Manifest]] = _Kinds()


_S = TypeVar("_S", bound=Section)

_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
}
_FOUND = {"string": "text", "array": "a list", "object": "a mapping", "null": "nothing", "boolean": "a boolean"}


def kind_of(data: Json) -> type[Manifest] | Problem:
    """The kind that a document says it is."""
    if not isinstance(data, dict):
        return Problem((), "a manifest is a mapping that starts with `kind` and `name`", "separate manifests by '---'")
    kind = data.get("kind")
    if not isinstance(kind, str):
        message = "'kind' must be the name of a kind" if "kind" in data else "missing the key 'kind'"
        return Problem(("kind",), message, suggestion("", KINDS))
    return KINDS.get(kind) or Problem(("kind",), f"unknown kind '{kind}'", suggestion(kind.capitalize(), KINDS))


def validate(section: type[_S], data: Json) -> _S | list[Problem]:
    """The data as that section, or all that is wrong with it. No message repeats a value that may be a secret."""
    try:
        return section.model_validate(data)
    except ValidationError as error:
        problems: dict[tuple[Place, bool, str], Problem] = {}
        for details in error.errors(include_url=False):
            problem = _explain(section, data, details)
            # A union fails once for each of its members: the first says enough.
            problems.setdefault((problem.place, problem.at_key, problem.message.partition(" ")[0]), problem)
        return list(problems.values())


def _explain(section: type[Section], data: Json, error: ErrorDetails) -> Problem:
    place, last = _place(data, error["loc"]), error["loc"][-1] if error["loc"] else ""
    whole = SETTINGS_FILE if section is Settings else f"the {section.__name__}"
    subject = f"'{format_place(place)}'" if place else whole
    match error["type"]:
        case "extra_forbidden":
            within = f"'{format_place(place[:-1])}'" if place[:-1] else whole
            hint = suggestion(str(last), _keys_at(section, error["loc"][:-1]))
            if place[:-1] and last in section.model_fields:
                hint = f"'{last}' belongs at the top of {whole}: check its indentation"
            return Problem(place, f"unknown key '{last}' in {within}", hint, at_key=True)
        case "missing":
            return Problem(place, f"'{last}' is missing from {subject}", at_key=True)
        case "value_error":
            return Problem(place, error["msg"].removeprefix("Value error, "), at_key=last == "[key]")
        case "step_type":
            known = _keys_at(section, error["loc"])
            strangers = [key for key in error["input"] if key not in known] if isinstance(error["input"], dict) else []
            if strangers:
                hint = suggestion(strangers[0], known) or error["msg"]
                return Problem((*place, strangers[0]), f"unknown key '{strangers[0]}' in {subject}", hint, at_key=True)
        case "literal_error":
            return Problem(place, f"{subject} must be {error['ctx']['expected']}")
        case kind if kind in _EXPECTED:
            found = _FOUND.get(type_name(error["input"]), "a number")
            hint = "quote it" if kind == "string_type" and isinstance(error["input"], (int, float)) else None
            if kind == "string_type" and place and place[-1] in PROMPT_KEYS and isinstance(error["input"], dict):
                hint = "a prompt is text, or `{file: PATH}`; quote text that holds ': '"
            return Problem(place, f"{subject} must be {_EXPECTED[kind]}, not {found}", hint)
    message = error["msg"]
    return Problem(place, f"{subject}: {message[0].lower()}{message[1:]}")


def _place(data: Json, location: Place) -> Place:
    """The part of pydantic's location that is in the data. The rest names members of unions, or a missing key."""
    place: list[str | int] = []
    for key in location:
        if holds(data, key):
            place.append(key)
            data = data[key]
    return tuple(place)


def _keys_at(section: type[Section], location: Place) -> set[str]:
    candidates = [section]
    for key in location:
        inner = [found for outer in candidates if key in keys(outer) for found in sections_in(keys(outer)[str(key)])]
        candidates = [found for found in candidates if found.__name__ == key] or inner or candidates
    return {key for candidate in candidates for key in keys(candidate)}


def keys(section: type[Section]) -> dict[str, Any]:
    """The keys that a section takes, with the type of each."""
    return {field.alias or name: field.annotation for name, field in section.model_fields.items()}


def sections_in(annotation: Any) -> Iterator[type[Section]]:
    """The sections that a field's type is built from."""
    if isinstance(annotation, Deferred):
        yield annotation.section
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for argument in get_args(annotation):
        yield from sections_in(argument)
