"""Which files a call can touch."""

from math import inf
from typing import NamedTuple

from agentsd.compiler.guide_rules import READ, RUN
from agentsd.compiler.revision import Revision
from agentsd.contracts.files import ARTIFACT_PREFIX
from agentsd.contracts.values import JsonObject
from agentsd.engines.mirror.protocol import WHOLE
from agentsd.policy.arguments import Shape
from agentsd.tools.builtin import programs
from agentsd.tools.builtin.fs_disk import MAX_FILE
from agentsd.tools.tool import Tool

PROGRAMS = frozenset({RUN, *(spec.name for spec in programs.SPECS)})
_LONGEST_PATH = 4096


class Need(NamedTuple):
    paths: list[str]
    depth: int = 0
    """How far it looks below them."""
    content: float = inf
    """It reads no file that is larger."""
    changes: bool = False


EVERYTHING = Need(["."], WHOLE, changes=True)


def roams(tool: Tool, revision: Revision) -> bool:
    """Whether to bring the whole workspace beforehand. Python code that this misjudges is a `Latecomer`."""
    if tool.takes_context:
        toolset = revision.toolsets.resources[tool.spec.name.partition(".")[0]]
        return any(".workspace" in source for source in toolset.sources.values())
    return tool.spec.name in PROGRAMS


def file_arguments(tool: Tool, revision: Revision) -> frozenset[str]:
    """Those of its arguments that name files. A skill's resources and a bucket's keys only look like them."""
    if tool.resolve is None or tool.spec.name == READ:
        return frozenset()
    toolset = revision.toolsets.resources.get(tool.spec.name.partition(".")[0])
    if toolset and not toolset.spec.keys() & {"s3", "email"}:
        return frozenset()
    return Shape(tool.spec).paths - {"key", "prefix"}


def needs(tool: str, names: frozenset[str], arguments: JsonObject) -> tuple[Need, Need]:
    """In the workspace, and among the run's artifacts. The arguments may not have been checked yet."""
    given = [arguments.get(name) for name in names]
    paths = [it for value in given for it in (value if isinstance(value, list) else [value]) if isinstance(it, str)]
    paths = [it for it in paths if len(it) <= _LONGEST_PATH]
    kept = Need([it.removeprefix(ARTIFACT_PREFIX) for it in paths if it.startswith(ARTIFACT_PREFIX)])
    match tool.split(".", 1):
        case ["fs", "exists"]:
            return Need(paths, content=0), kept
        case ["fs", "list"]:
            return Need(paths, 1, 0), kept
        case ["fs", "glob"]:
            pattern = str(arguments.get("pattern"))
            return Need(paths, WHOLE if "**" in pattern else pattern.count("/") + 1, 0), kept
        case ["fs", "grep"]:
            return Need(paths, WHOLE, MAX_FILE), kept
        case ["fs", "edit"]:
            return Need(paths, 0, MAX_FILE, changes=True), kept
        case ["fs", "delete"]:
            return Need(paths, WHOLE if arguments.get("recursive") else 1, 0, changes=True), kept
        case ["fs", "write"] | [_, "download"]:
            return Need(paths, content=0, changes=True), kept
    return Need(paths), kept
