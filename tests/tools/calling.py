"""Calls a tool as the engine does, with a context whose answers the test chooses."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from agentsd.contracts.schemas import Schema
from agentsd.contracts.values import plain
from agentsd.policy.file_denials import FileDenials


@dataclass
class Context:
    workspace: Path | None = None
    agent: str = "tester"
    idempotency_key: str = "key-1"
    unreachable: Callable = lambda path: False
    read_only: Callable = lambda path: False
    permits_path: Callable = lambda path: True
    check_url: Callable = lambda url: True
    time_left: Callable = lambda: float("inf")
    file_denials: FileDenials = field(default_factory=FileDenials)
    trace: dict = field(default_factory=dict)
    sandbox: str = "isolated"
    territory: object = None


async def call(tool, context, /, **arguments):
    """The tool's result as JSON, once it is seen to fit the tool's own output schema."""
    schema = Schema(tool.spec.input)
    assert schema.problem(arguments) is None
    arguments = schema.with_defaults(arguments)
    if tool.resolve:
        arguments = tool.resolve(arguments, context)
    result = plain(await tool.call(arguments, context))
    assert Schema(tool.spec.output or {}).problem(result) is None
    return result
