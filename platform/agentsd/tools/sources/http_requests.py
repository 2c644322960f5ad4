"""Makes a request of a tool's arguments, each encoded for the place where it goes."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from urllib.parse import quote, urlencode

from msgspec.structs import replace
from yarl import URL

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import Json, JsonObject, as_text, encode
from agentsd.manifests.fields import listed
from agentsd.manifests.sources.http_tool import HttpTool, Slot, path_parts
from agentsd.templates import analyze, compile_value
from agentsd.templates.analysis import unread_keys
from agentsd.tools.builtin.http_request import Request
from agentsd.tools.sources.http_shapes import compile_shape
from agentsd.tools.tool import CallContext

# Some servers decode a segment before they resolve it, or take a backslash for a slash.
_CLIMBS = re.compile(r"(^|[/\\])\.\.?([/\\;]|\Z)")
_WITH_BODY = ("POST", "PUT", "PATCH", "QUERY")


class RequestMaker:
    def __init__(self, tool: HttpTool, headers: Mapping[str, str]) -> None:
        self._tool = tool
        self._fixed = {"accept": "application/json, */*;q=0.8"} | _lowered(headers)
        literals, self._slots = path_parts(tool.path)
        self._literals = [quote(text, safe="/%:@!$&'()*+,;=") for text in literals]
        self._query = compile_shape(tool.query)
        self._headers = compile_shape(_lowered(tool.headers))
        content = tool.variables if tool.graphql else tool.body if tool.form is None else tool.form
        self._content = compile_shape(content)

    @cached_property
    def _loose(self) -> list[str]:
        """The inputs that no template places."""
        return unread_keys("inputs", self._tool.inputs, self._tool.request_templates(), analyze)

    @cached_property
    def _from_vars(self) -> set[Slot]:
        """The author chose these values, so a slash in one is meant."""
        return {it for it in self._slots if all(use.path[0] == "vars" for use in analyze(it.text).references)}

    def make(
        self, base: URL, scope: JsonObject, arguments: JsonObject, paging: JsonObject, context: CallContext
    ) -> Request:
        tool = self._tool
        loose = {name: arguments[name] for name in self._loose if self._is_given(name, arguments)}
        query = self._query(scope) | {name: value for name, value in paging.items() if name in tool.query}
        paging = {name: value for name, value in paging.items() if name not in tool.query}
        content = self._content(scope)
        if tool.body is None and content is None and (loose or paging) and tool.verb in _WITH_BODY:
            content = loose | paging
        elif isinstance(content, dict) and not isinstance(tool.body, str):
            content = loose | content | paging
        else:
            query = loose | query | paging

        body, headers = self._encoded(content)
        headers |= context.trace
        if tool.real_effect != "read":
            headers["idempotency-key"] = context.idempotency_key
        headers |= self._fixed | {name: as_text(value) for name, value in self._headers(scope).items()}
        path = base.raw_path.rstrip("/") + self._path(scope) if tool.path else base.raw_path
        return replace(
            Request.build(tool.verb, str(base), {}, headers, body),
            url=base.with_path(path, encoded=True),
            query=[*base.query.items(), *_pairs(query)],
            acts=tool.real_effect != "read",
        )

    def _is_given(self, name: str, arguments: JsonObject) -> bool:
        """Null stands for absence, unless the input's own type has it."""
        takes_null = "null" in listed(self._tool.inputs[name].get("type"))
        return name in arguments and (arguments[name] is not None or takes_null)

    def _encoded(self, content: Json) -> tuple[bytes | None, dict[str, str]]:
        if self._tool.form is not None:
            return urlencode(_pairs(content)).encode(), {"content-type": "application/x-www-form-urlencoded"}
        if self._tool.graphql:
            content = {"query": self._tool.graphql, "variables": content}
        if content is None:
            return None, {}
        return encode(content).encode(), {"content-type": "application/json"}

    def _path(self, scope: JsonObject) -> str:
        path = self._literals[0]
        for slot, literal in zip(self._slots, self._literals[1:], strict=True):
            value = compile_value(slot.text)(scope)
            if slot in self._from_vars and isinstance(value, str):
                values = value.split("/")
            else:
                values = value if slot.splits and isinstance(value, list) else [value]
            path += "/".join(_segment(slot, it) for it in values) + literal
        return path


def _segment(slot: Slot, value: Json) -> str:
    text = as_text(int(value) if isinstance(value, float) and value.is_integer() else value)
    if value is None or isinstance(value, dict | list) or not text or _CLIMBS.search(text):
        message = f"{slot.text} gives {encode(value)[:200]}, which cannot be a segment of a path"
        raise Failure(message, Fault.INVALID)
    return quote(text, safe="")


def _pairs(parameters: JsonObject) -> list[tuple[str, str]]:
    return [pair for name, value in parameters.items() for pair in _flattened(name, value)]


def _flattened(name: str, value: Json) -> Iterator[tuple[str, str]]:
    """A list repeats its name, and a mapping is written as `name[key]`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(f"{name}[{key}]", item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _flattened(f"{name}[{index}]" if isinstance(item, dict | list) else name, item)
    elif value is not None:
        yield name, as_text(value)


def _lowered(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}
