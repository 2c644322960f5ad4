"""Turns the source texts of a Python toolset into tools."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MethodType
from typing import Any

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.schemas import Schema
from agentsd.contracts.tools import ToolOptions, ToolSpec
from agentsd.contracts.values import plain
from agentsd.tools.python import surroundings
from agentsd.tools.python.calls import caller
from agentsd.tools.python.modules import Package
from agentsd.tools.python.signatures import Signature
from agentsd.tools.python.threads import Threads
from agentsd.tools.tool import Tool

_NAME = re.compile(r"[A-Za-z0-9_]+")


class ToolsetError(Failure):
    """A toolset that cannot be loaded, with the place in its source to mend."""

    def __init__(self, message: str, file: str, line: int) -> None:
        super().__init__(message, Fault.INVALID)
        self.file = file
        self.line = line


def load(toolset: str, entry: str, sources: Mapping[str, str]) -> dict[str, Tool]:
    """Run the texts and give their `@tool` functions by full name. This blocks for as long as they do."""
    tools: dict[str, Tool] = {}
    add_files(tools, toolset, [entry], sources)
    if not tools:
        raise ToolsetError(f"{entry} has no tools; mark a function with @tool (from agentsd import tool)", entry, 1)
    return dict(sorted(tools.items()))


def add_files(tools: dict[str, Tool], toolset: str, entries: Sequence[str], sources: Mapping[str, str]) -> None:
    """The entries lie in one folder, and share the modules that they import."""
    surroundings.install()
    package = Package(entries, sources)
    found: dict[Callable[..., Any], str] = {}
    for entry in entries:
        try:
            module = package.import_entry(entry)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise ToolsetError(package.describe(error), *package.place_of(error) or (entry, 1)) from error
        found |= {value: entry for value in list(vars(module).values()) if _options(value)}
    _add(tools, toolset, found, package)


def add_functions(tools: dict[str, Tool], toolset: str, functions: Iterable[Callable[..., Any]]) -> None:
    """For functions that are loaded already."""
    surroundings.install()
    _add(tools, toolset, dict.fromkeys(functions, ""), Package((), {}))


def _add(tools: dict[str, Tool], toolset: str, found: Mapping[Callable[..., Any], str], package: Package) -> None:
    threads = Threads()
    for function, entry in found.items():
        options = _options(function)
        name = getattr(function, "__name__", "") if options is None or options.name is None else options.name
        try:
            if options is None:
                raise TypeError("it is not marked with @tool")
            if f"{toolset}.{name}" in tools:
                raise ValueError("another tool has the same name")
            signature = Signature(function)
            spec = _spec(toolset, name, function, options, signature)
        except Exception as error:
            reason = package.describe(error).partition("\n")[0]
            place = _definition(function, package) or (entry, 1)
            raise ToolsetError(f"'{name}' cannot be a tool: {reason}", *place) from error
        tools[spec.name] = Tool(
            spec, caller(function, signature, package, threads), takes_context=bool(signature.context_names)
        )


def _options(value: object) -> ToolOptions | None:
    """What `@tool` left on it. The lookup is static, so that it wakes no lazy object."""
    holder = value.__func__ if type(value) is MethodType else value
    options = inspect.getattr_static(holder, "__agentsd_tool__", None)
    return options if isinstance(options, ToolOptions) else None


def _spec(
    toolset: str, name: str, function: Callable[..., Any], options: ToolOptions, signature: Signature
) -> ToolSpec:
    if not _NAME.fullmatch(name):
        raise ValueError("a tool's name holds only ASCII letters, digits and _")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("a tool returns its result, and cannot yield")
    takes = plain(signature.input() if options.input is None else options.input)
    if not isinstance(takes, dict) or takes.get("type") != "object":
        raise ValueError('`input` must be a JSON Schema with "type": "object"')
    if options.input is not None:
        inspect.signature(function).bind_partial(**dict.fromkeys(takes.get("properties", ())))
    return ToolSpec(
        name=f"{toolset}.{name}",
        description=signature.description() if options.description is None else options.description,
        effect=options.effect,
        input=Schema(takes).source,
        output=plain(signature.output()),
        on_unknown=options.on_unknown,
        timeout=options.timeout,
        retry=options.retry,
        cache=options.cache,
    )


def _definition(function: Callable[..., Any], package: Package) -> tuple[str, int] | None:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code and (path := package.path_of(code.co_filename)):
        return path, code.co_firstlineno
    return None
