"""Checks the arguments that a manifest passes to a tool or a skill."""

from collections.abc import Iterator

from agentsd.compiler.catalog import ASK, SLEEP
from agentsd.compiler.checks.context import CheckContext
from agentsd.compiler.checks.shapes import part, types_of
from agentsd.compiler.checks.templates import Scope
from agentsd.contracts.channels import EMIT, RESERVED, check_event
from agentsd.contracts.durations import seconds
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.places import Place, Problem, format_place, texts
from agentsd.templates import is_template

_ABOUT_SHAPE = ("type", "required", "additionalProperties")


def check_arguments(
    owner: Place, tool: str, arguments: JsonObject, scope: Scope, context: CheckContext
) -> Iterator[Problem]:
    """`owner` is the step or the trigger whose `with` holds the arguments."""
    try:
        schema = context.catalog.schema(tool)
    except ValueError:
        return  # a skill's inputs have a broken schema, which is reported there
    noun = "input" if tool.startswith("skill.") else "argument"
    place = (*owner, "with")
    declared = schema.source.get("properties", {})
    strangers = [name for name in arguments if name not in declared]
    if schema.source.get("additionalProperties") is False and "patternProperties" not in schema.source:
        for name in strangers:
            hint = context.suggest(name, declared)
            yield Problem((*place, name), f"{tool} has no {noun} '{name}'", hint, at_key=True)
    given = schema.with_defaults(arguments)
    for name in schema.source.get("required", ()):
        if name not in given:
            yield Problem(place, f"{tool} needs the {noun} '{name}'", "give it under `with`", at_key=True)

    for name, value in arguments.items():
        yield from _check_literal((*place, name), tool, value, context)
    templates = {inner: text for inner, text in texts(arguments) if is_template(text)}
    holders = {inner[:length] for inner in templates for length in range(len(inner))}
    for misfit in schema.misfits(arguments):
        unsure = misfit.place in templates or (misfit.place in holders and misfit.keyword not in _ABOUT_SHAPE)
        if misfit.place and not unsure:
            yield Problem((*place, *misfit.place), f"{noun} '{format_place(misfit.place)}' of {tool}: {misfit.message}")
    for inner, text in templates.items():
        wanted: JsonObject = schema.source
        for key in inner:
            wanted = part(wanted, key) or {}
        takes, gets = types_of(wanted), types_of(scope.type_of(context.analyze(text)))
        if takes and gets and not _widened(takes) & gets:
            message = f"{noun} '{format_place(inner)}' of {tool} takes {_either(takes)}, but this gives {_either(gets)}"
            yield Problem((*place, *inner), message, _conversion(takes, gets))


def _check_literal(place: Place, tool: str, value: Json, context: CheckContext) -> Iterator[Problem]:
    """What a built-in tool would refuse, though its schema allows it."""
    argument, about = (tool, place[-1]), f"argument '{place[-1]}' of {tool}"
    if tool.startswith("http.") and place[-1] == "url" and isinstance(value, str):
        start = value.partition("{")[0].strip().lower()
        if not any(scheme.startswith(start[: len(scheme)]) for scheme in ("http://", "https://")):
            yield Problem(place, f"{about}: a URL starts with https:// or http://")
    if not isinstance(value, str | int | float) or is_template(str(value)):
        return
    try:
        if argument in ((SLEEP, "duration"), (ASK, "expires")):
            seconds(value)
        elif argument == (EMIT, "channel") and str(value).startswith(RESERVED):
            check_event(str(value), None)
        elif argument == ("knowledge.search", "knowledge"):
            yield from context.check_name(place, "Knowledge", str(value))
    except (ValueError, InvalidInput) as error:
        yield Problem(place, f"{about}: {error}")


def _widened(types: set[str]) -> set[str]:
    return types | {"integer", "number"} if types & {"integer", "number"} else types


def _either(types: set[str]) -> str:
    return " or ".join(sorted(types))


def _conversion(takes: set[str], gets: set[str]) -> str | None:
    if "string" in takes:
        return "convert it with `| string`"
    return "convert it with `| int` or `| float`" if gets == {"string"} and takes & {"integer", "number"} else None
