"""A source whose tools are fixed, and are the methods of one object."""

from collections.abc import Awaitable, Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import JsonObject
from agentsd.manifests.toolset import Toolset
from agentsd.tools.sources.opened import Opened
from agentsd.tools.tool import CallContext, Tool


def opened(toolset: Toolset, service: Any) -> Opened:
    """The tool NAME is `service.NAME(context, **arguments)`. It may also have `resolve_NAME` and `aclose`."""
    assert toolset.source
    tools = {}
    for spec in toolset.source.specs(toolset.name):
        name = spec.name.partition(".")[2]
        tools[spec.name] = Tool(spec, partial(_call, getattr(service, name)), getattr(service, f"resolve_{name}", None))
    return Opened(tools, getattr(service, "aclose", None))


def require(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise Failure(f"this tool needs an extra: pip install 'agentsd[{extra}]'", Fault.INVALID)


async def _call(method: Callable[..., Awaitable[object]], arguments: JsonObject, context: CallContext) -> object:
    # JSON Schema counts 5.0 as an integer.
    whole = {name: int(it) for name, it in arguments.items() if isinstance(it, float) and it.is_integer()}
    return await method(context, **arguments | whole)
