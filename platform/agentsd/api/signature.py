"""An operation's arguments and result as they cross the wire, read from the type hints of its method."""

import inspect
import operator
import re
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from functools import reduce
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict

from agentsd.api.operation import Operation
from agentsd.api.validation import checked
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import Json, JsonObject

MAX_PAGE = 10_000

_NEVER_SENT = ("by", "on_event")
"""Who acts is known from the token, and a callback cannot be sent."""
_LARGEST = 2**53
_NUMBERS = {int: Annotated[int, Meta(ge=0, le=_LARGEST)], float: Annotated[float, Meta(ge=0, le=_LARGEST)]}
_LIMIT = {int: Annotated[int, Meta(ge=1, le=MAX_PAGE)]}


class Signature:
    def __init__(self, operation: Operation) -> None:
        function = operation.function()
        whole, hints = inspect.signature(function), get_type_hints(function, include_extras=True)
        self.operation = operation
        self.description = inspect.getdoc(function) or ""
        self.parameters = whole.replace(parameters=list(whole.parameters.values())[1:])
        self.result: Any = hints["return"]
        self.in_path = re.findall(r"{(\w+)", operation.path)
        sent = [it for it in self.parameters.parameters.values() if it.name not in (*_NEVER_SENT, operation.key)]
        has_fields = operation.method in ("POST", "PUT") and not operation.body
        in_body = [it for it in sent if it.name not in self.in_path and (has_fields or it.name == operation.body)]
        in_address = [it for it in sent if it not in in_body]
        title = operation.name.title().replace(".", "").replace("_", "")
        self.address = _struct(title, in_address, hints, nullable=False)
        """The parameters in the path and the query."""
        self.body: Any = None
        """The type of the body, if there is one."""
        if in_body:
            self.body = _bounded(hints[operation.body]) if operation.body else _struct(title, in_body, hints)
        self.needs_body = any(it.default is it.empty for it in in_body)
        self._lists = {it.name for it in in_address if get_origin(hints[it.name]) in (Sequence, list)}
        self._durations = {it.name for it in in_address if {str, float} <= set(get_args(hints[it.name]))}
        self.answer: Literal["json", "nothing", "file", "events"] = "json"
        if self.result is NoneType:
            self.answer = "nothing"
        elif get_origin(self.result) is AsyncGenerator:
            self.answer = "events"
        elif getattr(self.result, "__struct_fields__", ()) == ("name", "media_type", "content"):
            self.answer = "file"

    def read_address(self, path: Mapping[str, str], query: Iterable[tuple[str, str]]) -> JsonObject:
        given: JsonObject = dict(path)
        for name, text in query:
            if name in self._lists:
                given.setdefault(name, []).append(text)
            elif name in given:
                raise InvalidInput(f"`{name}` is given more than once")
            else:
                is_seconds = name in self._durations and re.fullmatch(r"[0-9]+(\.[0-9]+)?", text)
                given[name] = float(text) if is_seconds else text
        return asdict(checked(given, self.address, strict=False))

    def read_body(self, value: Json) -> JsonObject:
        body = checked(value, self.body, strict=True)
        return {self.operation.body: body} if self.operation.body else asdict(body)


def _struct(
    title: str, parameters: list[inspect.Parameter], hints: Mapping[str, Any], *, nullable: bool = True
) -> type[Struct]:
    fields = [
        (
            it.name,
            _bounded(hints[it.name], _LIMIT if it.name == "limit" else _NUMBERS, nullable=nullable),
            msgspec.NODEFAULT if it.default is it.empty else it.default,
        )
        for it in parameters
    ]
    return msgspec.defstruct(title, fields, kw_only=True, forbid_unknown_fields=True, module=__name__)


def _bounded(hint: Any, bounds: Mapping[Any, Any] = _NUMBERS, *, nullable: bool = True) -> Any:
    """A number counts or measures something, unless its hint has bounds of its own. A query cannot say null."""
    if get_origin(hint) in (Union, UnionType):
        kept = (_bounded(it, bounds) for it in get_args(hint) if nullable or it is not NoneType)
        return reduce(operator.or_, kept)
    return Any if hint is object else bounds.get(hint, hint)
