"""Writes schema/, docs/reference/ and the client's types. With --check it only fails if they are stale."""

import argparse
import inspect
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, WithJsonSchema

from agentsd import bundled
from agentsd.api.client import Client
from agentsd.api.connection import Connection
from agentsd.api.facades import Remote
from agentsd.api.openapi import document
from agentsd.api.operation import PREFIX, Operation, facade_class
from agentsd.api.table import OPERATIONS
from agentsd.compiler.bundled import compile_bundled
from agentsd.compiler.cache import ParseCache
from agentsd.compiler.catalog import Catalog
from agentsd.compiler.revision import Resource, Revision
from agentsd.contracts.durations import format_duration
from agentsd.contracts.tools import ToolSpec
from agentsd.manifests import fields
from agentsd.manifests.deferred import Deferred
from agentsd.manifests.editor import schema_files
from agentsd.manifests.fields import Manifest, Section
from agentsd.manifests.grant import Globs
from agentsd.manifests.kinds import KINDS, sections_in
from agentsd.manifests.settings import Settings
from agentsd.manifests.skill import ModelOptions, StepOptions, ValueSchema
from agentsd.manifests.toolset import Toolset
from agentsd.service.shortcuts import Shortcuts
from agentsd.tools.library import BUILTIN_SPECS
from agentsd_cli.main import create_app

FOLDERS = ("schema", "docs/reference")

_NOTICE = "<!-- Written by scripts/generate.py. Edit the code, and run it again. -->"
_SHARED = (StepOptions, ModelOptions)
_PLAIN_TYPES = {str: "text", int: "integer", float: "number", bool: "boolean", Any: "any"}
_NAMED_TYPES = (
    (fields.Duration, "duration"),
    (fields.Rate, "rate"),
    (fields.Prompt, "prompt"),
    (fields.Names, "text or list"),
    (fields.SecretName, "secret's name"),
    (Globs, "glob or list"),
    (ValueSchema, "schema"),
)


def page(title: str, blocks: Iterable[str]) -> str:
    return "\n\n".join([_NOTICE, f"# {title}", *filter(None, blocks)]) + "\n"


def table(heading: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = ["| " + " | ".join(prose(cell).replace("|", "\\|") for cell in row) + " |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(heading), *lines[1:]]) if lines[1:] else ""


def prose(text: str | None) -> str:
    return " ".join((text or "").split())


def code(value: object) -> str:
    return f"`{value if isinstance(value, str) and value else json.dumps(value)}`"


def manifests_page() -> Iterator[str]:
    yield (
        "Every key of every kind. [Manifests](../manifests.md) explains them by example. A *duration* is `500ms`, "
        "`30s`, `1h30m`, `7d` or a number of seconds. A *rate* is `20/day`, per second, minute, hour, day or week. A "
        "*prompt* is a [template](../templates.md) or `{file: PATH}`. A *schema* is a JSON Schema or a type's name."
    )
    seen: set[type[Section]] = set()
    for section in (*KINDS.values(), Settings):
        yield from _section(section, seen)


def _section(section: type[Section], seen: set[type[Section]]) -> Iterator[str]:
    """A section's keys, and then those of the sections within it. Keys that steps share are listed once."""
    if section in seen:
        return
    seen.add(section)
    base = next((base for base in section.__mro__[1:] if base in _SHARED), None)
    if base:
        yield from _section(base, seen)
    own = {name: field for name, field in section.model_fields.items() if not base or name not in base.model_fields}
    yield f"{'##' if issubclass(section, (Manifest, Settings)) else '###'} {section.__name__}"
    yield prose(section.__doc__) + (f" Also takes the keys of {_type(base)}." if base else "")
    rows = []
    for name, field in own.items():
        kind = _type(field.annotation, field.metadata)
        default = "required" if field.is_required() else _default(field.get_default(call_default_factory=True), kind)
        if name != "kind":
            rows.append((code(field.alias or name), kind, default, field.description or ""))
    yield table(("Key", "Type", "Default", "Meaning"), rows)
    for field in own.values():
        for inner in sections_in(field.annotation):
            yield from _section(inner, seen)


def _default(value: object, kind: str) -> str:
    if value in (None, "", [], {}) or isinstance(value, BaseModel):
        return ""
    return code(format_duration(value) if kind == "duration" and isinstance(value, (int, float)) else value)


def _type(annotation: Any, metadata: Iterable[object] = ()) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type(arguments[0], arguments[1:])
    for mark in metadata:
        if isinstance(mark, Deferred):
            return _type(mark.section)
        for alias, name in _NAMED_TYPES if isinstance(mark, WithJsonSchema) else ():
            if any(mark is other for other in get_args(alias)):
                return name
    if origin in (Union, UnionType):
        return " or ".join(_type(member) for member in arguments if member is not type(None))
    if origin is Literal:
        return ", ".join(map(code, arguments))
    if origin in (list, dict):
        return ("list" if origin is list else "mapping") + f" of {_type(arguments[-1])}".removesuffix(" of any")
    return _PLAIN_TYPES.get(annotation) or f"[{annotation.__name__}](#{annotation.__name__.lower()})"


def tools_page() -> Iterator[str]:
    yield (
        "The tools that every project has. An agent may call one only if it is [granted](../grants.md). "
        "[Tools](../tools.md) explains effects, and how to write your own."
    )
    anyone = {"kind": "Agent", "name": "any", "description": "Send a message to the agent NAME, and get its reply."}
    shown: dict[str, str] = {}
    for name, spec in Catalog(Revision({"Agent/any": Resource(anyone)}), BUILTIN_SPECS).items():
        name = name.replace("agent.any", "agent.NAME")
        yield f"## {name}"
        yield _summary(spec)
        arguments = _arguments(spec)
        first = shown.setdefault(arguments, name)
        yield arguments if first == name or not arguments else f"Takes the arguments of `{first}`."
    yield "## skill.NAME"
    yield "Run the skill NAME. Its arguments are the skill's `inputs`, and it gives the skill's `output`."


def bundled_page() -> Iterator[str]:
    yield "Each Toolset here joins a project that names one of its tools. See [Integrations](../integrations.md)."
    for name in sorted(bundled.names()):
        resource, _ = compile_bundled(name, ParseCache())
        secrets = ", ".join(map(code, Toolset.model_validate(resource.spec).secret_names()))
        yield f"## {name}"
        yield resource.spec.get("description", "") + (f" Secrets: {secrets}." if secrets else "")
        for spec in resource.tools.values():
            yield from (f"### {spec.name}", _summary(spec), _arguments(spec))


def _summary(spec: ToolSpec) -> str:
    output = spec.output or {}
    items = output.get("properties", {}).get("items", {}).get("items")
    each = f", each item as {_shape(items)}" if items else ""
    return f"{prose(spec.description)} Effect: `{spec.effect}`. Gives {_shape(output)}{each}."


def _arguments(spec: ToolSpec) -> str:
    rows = []
    for name, field in spec.input.get("properties", {}).items():
        absent = "required" if name in spec.input.get("required", ()) else ""
        default = code(field["default"]) if "default" in field else absent
        rows.append((code(name), _shape(field), default, field.get("description", "")))
    return table(("Argument", "Type", "Default", "Meaning"), rows)


def _shape(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return ", ".join(map(code, schema["enum"]))
    if "properties" in schema:
        return code("{" + ", ".join(schema["properties"]) + "}")
    if schema.get("type") == "array" and "items" in schema:
        return f"a list of {_shape(schema['items'])}"
    types = schema.get("type", "any value")
    return types if isinstance(types, str) else " or ".join(types)


def commands_page() -> Iterator[str]:
    yield "[The command line](../cli.md) describes what they share, such as `--json` and exit codes."
    yield from _command("platform", create_app())


def _command(path: str, command: Any) -> Iterator[str]:
    members = getattr(command, "commands", {})
    parameters = [it for it in command.params if not it.hidden and "completion" not in it.name]
    if parameters or not members:
        usage = [_placeholder(it) for it in parameters if it.param_type_name == "argument"]
        yield f"## {path}"
        yield prose(command.help)
        options = [it for it in parameters if it.param_type_name == "option"]
        flags = dict.fromkeys("[--json]" if it.name == "json" else "[OPTIONS]" for it in options)
        example = [command.epilog.removeprefix("Example: ")] if (command.epilog or "").startswith("Example: ") else []
        synopsis = code(" ".join([path, *flags, *usage, *["COMMAND"] * bool(members)]))
        yield synopsis + "".join(f", as in {code(line)}" for line in example if line != path)
        rows = [(_spelling(it), _meaning(it)) for it in parameters if it.help and it.name != "json"]
        yield table(("Argument or option", "Meaning"), rows)
    for name, member in members.items():
        if not member.hidden:
            yield from _command(f"{path} {name}", member)


def _placeholder(parameter: Any) -> str:
    name = (parameter.metavar or parameter.name.upper()).strip("[]")
    return name if parameter.required else f"[{name}]"


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return code(_placeholder(parameter).strip("[]"))
    annotation = parameter.type_descriptor.annotation
    choices = get_args(annotation) if get_origin(annotation) is Literal else ()
    value = parameter.metavar or "|".join(choices) or parameter.name.upper()
    return code(", ".join([*parameter.opts, *parameter.secondary_opts]) + ("" if parameter.is_flag else f" {value}"))


def _meaning(parameter: Any) -> str:
    shown = type(parameter.default) in (str, int, float) and parameter.default != ""
    return str(parameter.help) + (f" Default: {code(parameter.default)}." if shown else "")


def remote_facades() -> dict[str, list[str]]:
    """Each facade of a client, with its methods."""
    client = Client(Connection("http://localhost", "unused"), Path(), None)
    return {name: dir(facade) for name, facade in sorted(vars(client).items()) if isinstance(facade, Remote)}


def operations_page() -> Iterator[str]:
    yield (
        f"Each is a method of [`Platform` and `Client`](../python.md), and a route of [the API](../api.md) below "
        f"`{PREFIX}`. Any one of its scopes allows it, as does `admin`. *Own* is the scope `run`, for the token that "
        "started the run. `GET /api/v1/openapi.json` has the types."
    )
    for facade, methods in remote_facades().items():
        operations = [it for it in OPERATIONS if it.facade == facade]
        yield f"## {facade}"
        yield table(("Python", "Route", "Scopes", "Does"), map(_operation, operations))
        if made := sorted(set(methods) - {it.member for it in operations}):
            yield f"Python also has {', '.join(code(_call(getattr(facade_class(facade), name))) for name in made)}."


def _operation(operation: Operation) -> tuple[str, ...]:
    function = operation.function()
    route = code(f"{operation.method} {operation.path.replace(':path', '')}")
    scopes = ", ".join([*map(code, operation.scopes), *["own"] * operation.own])
    return code(_call(function)), route, scopes, (inspect.getdoc(function) or "").partition("\n\n")[0]


def _call(function: Any) -> str:
    given = [it for it in inspect.signature(function).parameters.values() if it.name not in ("self", "by")]
    return function.__name__ + str(inspect.Signature([it.replace(annotation=it.empty) for it in given]))


_STUB = """\
# Written by scripts/generate.py. Edit the code, and run it again.
# `agentsd.Client` to a type checker: the methods of `Platform` that work through a server, and no others.

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from os import PathLike
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

{imports}

_P = ParamSpec("_P")
_R = TypeVar("_R")

def _like(method: Callable[Concatenate[Any, _P], _R]) -> Callable[_P, _R]: ...

{facades}class Client:
    url: str
{members}
    @classmethod
    def open(
        cls,
        url: str | None = None,
        *,
        token: str | None = None,
        root: str | PathLike[str] = ".",
        env: str | None = None,
    ) -> AbstractAsyncContextManager[Self]: ...
"""


def client_stub() -> str:
    def borrowed(kind: type, names: Iterable[str]) -> str:
        return "".join(f"    {name} = staticmethod(_like({kind.__name__}.{name}))\n" for name in names)

    facades = {name: (facade_class(name), methods) for name, methods in remote_facades().items()}
    kinds = [Shortcuts, *(kind for kind, _ in facades.values())]
    members = "".join(f"    {name}: _{kind.__name__}\n" for name, (kind, _) in facades.items())
    return _STUB.format(
        imports="\n".join(sorted(f"from {kind.__module__} import {kind.__name__}" for kind in kinds)),
        facades="".join(f"class _{kind.__name__}:\n{borrowed(kind, names)}\n" for kind, names in facades.values()),
        members=members + borrowed(Shortcuts, (name for name in vars(Shortcuts) if not name.startswith("_"))),
    )


def generated() -> dict[str, str]:
    return {f"schema/{name}": text for name, text in schema_files().items()} | {
        "schema/openapi.json": json.dumps(document(), indent=1) + "\n",
        "docs/reference/manifests.md": page("Manifest reference", manifests_page()),
        "docs/reference/tools.md": page("Built-in tools", tools_page()),
        "docs/reference/bundled.md": page("Bundled tools", bundled_page()),
        "docs/reference/commands.md": page("Commands", commands_page()),
        "docs/reference/api.md": page("API operations", operations_page()),
        "platform/agentsd/api/public.pyi": client_stub(),
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say what is stale")
    parser.add_argument("--root", type=Path, default=Path(__file__).parent.parent, help="where the folders are")
    options = parser.parse_args(arguments)
    wanted = {options.root / name: text for name, text in generated().items()}
    found = [path for folder in FOLDERS for path in (options.root / folder).glob("[!.]*")]
    present = {path: path.read_text("utf-8") for path in {*found, *wanted} if path.exists()}
    stale = sorted(path for path in wanted.keys() | present.keys() if wanted.get(path) != present.get(path))
    if options.check and stale:
        names = ", ".join(str(path.relative_to(options.root)) for path in stale)
        sys.exit(f"stale: {names}\nRun `python scripts/generate.py`, and commit the result.")
    for path in stale:
        if path in wanted:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(wanted[path], "utf-8")
        else:
            path.unlink()


if __name__ == "__main__":
    main()
