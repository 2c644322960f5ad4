"""The operations that a rewritten template is made of. Jinja knows them as filters."""

from collections.abc import Mapping
from functools import partial
from types import MappingProxyType

from jinja2 import StrictUndefined, Undefined, pass_context
from jinja2.runtime import LoopContext
from jinja2.utils import Namespace

from agentsd.contracts.values import Json
from agentsd.templates.context import Filter, Render, defined
from agentsd.templates.failures import kind_of
from agentsd.templates.limits import CHARACTERS_PER_STEP, text_of
from agentsd.templates.methods import LOOP_FIELDS, call_function, call_method, iterated, keyed
from agentsd.templates.operators import calculate, compared, concatenate, searched
from agentsd.templates.paths import Missing, lookup


def absent(error: Missing) -> Undefined:
    """An undefined that raises this error when it is used."""
    return StrictUndefined(exc=lambda message: error)  # type: ignore[arg-type]


def _lookup(render: Render, root: Json, path: tuple[Json, ...], name: str | None, lenient: bool) -> Json:
    try:
        if type(root) is not dict:
            if isinstance(root, Undefined):
                if name is None:
                    return root
                raise Missing(render.parent, name, ())
            if path and isinstance(root, LoopContext | Namespace):
                root = _fields(root, path[0])
        return lookup(root, path, (name or "(…)",))
    except Missing as error:
        if lenient:
            return absent(error)
        raise


def _fields(holder: LoopContext | Namespace, wanted: Json) -> dict[str, Json]:
    """`loop` or a namespace as a mapping, which holds at least the wanted field if there is one."""
    if isinstance(holder, Namespace):
        return holder._Namespace__attrs  # type: ignore[no-any-return]
    fields = {name: getattr(holder, name) for name in ([wanted] if wanted in LOOP_FIELDS else LOOP_FIELDS)}
    return {name: value for name, value in fields.items() if not isinstance(value, Undefined)}


def _slice(render: Render, value: Json, start: Json, stop: Json, step: Json) -> Json:
    if not isinstance(value, str | list):
        raise ValueError(f"only text and lists can be sliced, not {kind_of(value)}")
    part = value[start:stop:step]
    render.spend(len(part) // (CHARACTERS_PER_STEP if isinstance(part, str) else 2))
    return part


def _weigh(render: Render, value: Json) -> Json:
    render.weigh([*value, *value.values()] if isinstance(value, dict) else value)
    return value


def _write(render: Render, value: Json) -> str:
    text = text_of(value)
    render.spend(1 + len(text) // CHARACTERS_PER_STEP)
    return text


def _operations() -> dict[str, Filter]:
    metered: dict[str, Filter] = {
        "calculate": calculate,
        "compared": compared,
        "concatenate": concatenate,
        "function": call_function,
        "iterate": iterated,
        "lookup": _lookup,
        "method": call_method,
        "searched": searched,
        "slice": _slice,
        "weigh": _weigh,
        "write": _write,
    }
    # `pass_context` marks the object it is given, so it is given a copy.
    operations: dict[str, Filter] = {name: pass_context(partial(function)) for name, function in metered.items()}
    return {f"<{name}>": function for name, function in (operations | {"defined": defined, "keyed": keyed}).items()}


OPERATIONS: Mapping[str, Filter] = MappingProxyType(_operations())
