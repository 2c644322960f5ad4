"""Writes one operation as an `http` tool."""

import re
from collections.abc import Collection, Iterator
from urllib.parse import parse_qsl

from agentsd.compiler.openapi.document import ApiDocument, Endpoint, Unsupported
from agentsd.compiler.openapi.schemas import Inliner, brief
from agentsd.contracts.values import Json, JsonObject, as_text
from agentsd.manifests.fields import listed
from agentsd.manifests.sources.http import HttpApi
from agentsd.manifests.sources.http_tool import METHODS, Pages

_FORM = "application/x-www-form-urlencoded"
_JSON = re.compile(r"application/([\w.-]+\+)?json(; ?charset=[\w-]+)?", re.IGNORECASE)
_SEPARATORS = {"form": ",", "simple": ",", "spaceDelimited": " ", "pipeDelimited": "|"}
_MAX_DESCRIPTION = 1000


class ToolDraft:
    """An operation as a tool's data. The parameters that the Toolset sends by itself are no inputs of it."""

    def __init__(self, document: ApiDocument, endpoint: Endpoint, api: HttpApi, pages: Pages | None) -> None:
        if endpoint.method not in METHODS:
            raise Unsupported(f"its method is {endpoint.method}, and a tool's is one of {', '.join(METHODS)}")
        self._document = document
        self._supplied = {("header", it.lower()) for it in ("accept", "content-type", "authorization", *api.headers)}
        if api.auth and api.auth.name:
            self._supplied.add((api.auth.type, api.auth.name.lower()))
        self._paging = {pages.page_param, pages.size_param} if pages else set()
        self._taken = {"limit"} if pages else set()
        self._slots: dict[str, str] = {}
        operation = endpoint.operation
        sentences = dict.fromkeys(brief(operation.get(key), _MAX_DESCRIPTION) for key in ("summary", "description"))
        self.tool: JsonObject = {
            "description": "\n".join(filter(None, sentences)),
            "method": endpoint.method,
            **{key: {} for key in ("inputs", "query", "headers")},
        }
        written = map(document.resolved, [*endpoint.shared.get("parameters", ()), *operation.get("parameters", ())])
        spread = (it for parameter in written for it in _spread(document, parameter))
        parameters = {(it["in"] != "path", it["in"], it["name"]): it for it in spread}
        for key in sorted(parameters, key=lambda key: key[0]):
            self._add_parameter(parameters[key])
        # Documents tell operations at one path apart by a fragment, or by a fixed part of the query.
        path, _, fixed = endpoint.path.partition("#")[0].partition("?")
        self.tool["path"] = self._filled(path)
        for name, value in parse_qsl(fixed, keep_blank_values=True):
            if name not in self.tool["query"]:
                self.tool["query"][name] = self._filled(value)
        if "requestBody" in operation:
            self._add_body(document.resolved(operation["requestBody"]))

    def _filled(self, text: str) -> str:
        return re.sub(r"\{([^{}]*)\}", lambda found: self._slot(found[1]), text)

    def _slot(self, name: str) -> str:
        if name not in self._slots:
            raise Unsupported(f"its path holds {{{name}}}, which is none of its parameters")
        return self._slots[name]

    def _add_input(self, name: str, place: str, schema: JsonObject, required: bool) -> str:
        """Returns the input's name, which is the parameter's own unless that is taken or models would refuse it."""
        own = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")[:50] if re.search(r"[^A-Za-z0-9_-]", name) else name
        while not own or own in self._taken:
            own = f"{place}_{own}"
        self._taken.add(own)
        self.tool["inputs"][own] = schema if required else schema | {"default": None}
        return own

    def _schema(self, written: Json, description: Json = None) -> JsonObject:
        """The service applies its defaults itself. Sent with a PATCH, they would overwrite what is there."""
        inliner = Inliner(self._document)
        default, schema = inliner.flattened(written).get("default"), inliner.inline(written)
        text = brief(description) or schema.get("description", "")
        if isinstance(default, str | int | float):
            text = f"{text} Default: {brief(as_text(default), 100)}.".strip()
        return schema | {"description": text} if text else schema

    def _add_parameter(self, parameter: JsonObject) -> None:
        name, place = parameter["name"], parameter["in"]
        if place not in ("path", "query", "header", "cookie"):
            raise Unsupported(f"its parameter '{name}' is in `{place}`, which is not supported")
        if place == "cookie" and parameter.get("required") and ("header", "cookie") not in self._supplied:
            raise Unsupported(f"it needs the cookie '{name}'")
        if place == "cookie" or (place, name.lower()) in self._supplied:
            return
        if place == "query" and name in self._paging:
            self.tool["query"][name] = None
            return
        kind, media = next(iter(parameter.get("content", {}).items()), ("", parameter))
        schema = self._schema(self._document.resolved(media).get("schema"), parameter.get("description"))
        own = self._add_input(name, place, schema, place == "path" or bool(parameter.get("required")))
        read, style = _read(own), parameter.get("style", "form" if place == "query" else "simple")
        if _JSON.fullmatch(kind):
            written = {name: f"{{{{ {read} | tojson if {read} is not none }}}}"}
        elif kind and {"object", "array"} & {*listed(schema.get("type"))}:
            raise Unsupported(f"its parameter '{name}' is written as {kind}, which is not supported")
        else:
            written = _styled(name, read, schema, parameter | {"style": style})
        if place != "path":
            self.tool["query" if place == "query" else "headers"] |= written
        elif parameter.get("x-multi-segment"):
            self._slots[name] = f"{{{{ {read} | split('/') }}}}"
        else:
            self._slots[name] = written[name]

    def _add_body(self, body: JsonObject) -> None:
        content = {kind: self._document.resolved(it) for kind, it in body.get("content", {}).items()}
        # ASP.NET and Kubernetes list JSON Patch first, with the schema of the plain body.
        kinds = sorted(filter(_JSON.fullmatch, content), key=lambda it: "json-patch" in it)
        kind = next((it for it in (*kinds, _FORM, "*/*") if it in content), None)
        if self.tool["method"] in ("GET", "HEAD") or kind is None:
            if body.get("required") or (content and self.tool["method"] not in ("GET", "HEAD")):
                what = f"a body of type {', '.join(content)}" if kind is None else f"a body with {self.tool['method']}"
                raise Unsupported(f"it takes {what}; only JSON and forms are supported, and not with GET")
            return
        if kind not in (_FORM, "*/*", "application/json"):
            self.tool["headers"]["Content-Type"] = kind
        written, inliner = content[kind].get("schema"), Inliner(self._document)
        schema = inliner.flattened(written)
        if kind == _FORM or (schema.get("properties") and not _has_other_fields(schema)):
            self._add_fields(
                inliner.writable(schema), schema.get("required", ()), kind, content[kind].get("encoding", {})
            )
        else:
            own = self._add_input("body", "request", self._schema(written), bool(body.get("required")))
            self.tool["body"] = f"{{{{ {_read(own)} }}}}"

    def _add_fields(self, fields: JsonObject, required: Collection[str], kind: str, encoding: JsonObject) -> None:
        placed = self.tool["form" if kind == _FORM else "body"] = {}
        for name, written in fields.items():
            if name in self._paging:
                continue
            schema = self._schema(written)
            own = self._add_input(name, "body", schema, name in required)
            if name in encoding:
                placed |= _styled(name, _read(own), schema, {"style": "form"} | encoding[name])
            elif own != name:
                placed[name] = f"{{{{ {_read(own)} }}}}"


def _spread(document: ApiDocument, parameter: JsonObject) -> Iterator[JsonObject]:
    """The parameter or, for one that is the whole query as a form, a parameter for each field."""
    if parameter["in"] != "querystring":
        yield parameter
        return
    form, inliner = document.resolved(parameter["content"].get(_FORM, {})), Inliner(document)
    schema = inliner.flattened(form.get("schema"))
    if not schema.get("properties") or _has_other_fields(schema):
        raise Unsupported(f"its query string '{parameter['name']}' is not a form with a fixed set of fields")
    for name, field in inliner.writable(schema).items():
        encoding = form.get("encoding", {}).get(name, {})
        is_json = not encoding.keys() & {"style", "explode"} and inliner.flattened(field).get("type") == "object"
        written = {"content": {"application/json": {"schema": field}}} if is_json else {"schema": field}
        yield encoding | written | {"name": name, "in": "query", "required": name in schema["required"]}


def _has_other_fields(schema: JsonObject) -> bool:
    """Whether the body may hold more than its `properties`. A member that only says `required` adds nothing."""
    members = [*schema.get("oneOf", ()), *schema.get("anyOf", ())]
    return bool(schema.get("additionalProperties")) or any(it.keys() - {"required"} for it in members)


def _read(name: str) -> str:
    return f"inputs.{name}" if name.isidentifier() else f"inputs['{name}']"


def _styled(name: str, read: str, schema: JsonObject, parameter: JsonObject) -> dict[str, str]:
    """The templates, by parameter, that write a value in its style."""
    style, types = parameter["style"], listed(schema.get("type"))
    explodes = style != "simple" and parameter.get("explode", style == "form")
    if style == "deepObject":
        return {f"{name}[]" if "array" in types else name: f"{{{{ {read} }}}}"}
    if style not in _SEPARATORS:
        raise Unsupported(f"its parameter '{name}' has the style {style}, which is not supported")
    if "object" in types:
        keys = list(schema.get("properties", ()))
        if not explodes or not keys or not all(re.fullmatch(r"[\w.-]+", key) for key in keys):
            raise Unsupported(f"its parameter '{name}' is an object that is neither `deepObject` nor named fields")
        return {key: f"{{{{ {read}['{key}'] | default(none) }}}}" for key in keys}
    if "array" in types and not explodes:
        return {name: f"{{{{ {read} | join('{_SEPARATORS[style]}') if {read} }}}}"}
    return {name: f"{{{{ {read} }}}}"}
