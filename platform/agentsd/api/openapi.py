"""The OpenAPI 3.1 document, from the table of operations."""

from collections.abc import Iterable
from importlib.metadata import version
from typing import Any, get_args

import msgspec

from agentsd.api import events
from agentsd.api.errors import Refusal
from agentsd.api.operation import EVENT_ID_PATTERN, KEY_HEADER, KEY_PATTERN, MAX_BODY_BYTES, PREFIX, Operation
from agentsd.api.signature import Signature
from agentsd.api.table import OPERATIONS
from agentsd.contracts.events import Event
from agentsd.contracts.runs import Run
from agentsd.contracts.values import MAX_DEPTH, JsonObject, plain
from agentsd.service.logs import LogLine, LogPage

_SCHEMAS = "#/components/schemas/"
_TEXT = {"type": "string"}
_REFUSALS = {
    400: f"The request is malformed, is nested more than {MAX_DEPTH} levels deep, or asks for what cannot be.",
    401: "The token is missing or unknown, has expired, or was revoked.",
    403: "The token lacks the scope.",
    404: "Something that the request names does not exist.",
    408: "The body did not arrive in time.",
    409: "The state is not what the request assumes, or its idempotency key was used for another request.",
    413: f"The body has more than {MAX_BODY_BYTES >> 20} MiB.",
    429: "Too much is queued or arriving. Send it again after `Retry-After` seconds.",
    500: "A fault of the server, which its log describes.",
    503: "The store is unavailable. Send it again after `Retry-After` seconds.",
}


def document() -> JsonObject:
    signatures = [Signature(operation) for operation in OPERATIONS]
    types: list[Any] = [Refusal, Run, Event, LogLine]
    for it in signatures:
        types += [it.body] * bool(it.body) + [it.result] * (it.answer == "json")
    found, components = msgspec.json.schema_components(types, ref_template=_SCHEMAS + "{name}")
    schemas: dict[Any, JsonObject] = dict(zip(types, found, strict=True))
    paths: JsonObject = {}
    for it in signatures:
        path = PREFIX + it.operation.path.replace(":path", "")
        paths.setdefault(path, {})[it.operation.method.lower()] = _operation(it, schemas)
    whole = {
        "openapi": "3.1.0",
        "info": {"title": "agentsd", "version": version("agentsd")},
        "paths": paths,
        "components": {
            "schemas": components | _event_schemas(schemas),
            "responses": {str(status): _refusal(status, schemas) for status in _REFUSALS},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
    return dict(plain(whole))


def _operation(signature: Signature, schemas: dict[Any, JsonObject]) -> JsonObject:
    operation = signature.operation
    summary, _, more = signature.description.partition("\n\n")
    described = {
        "operationId": operation.name.replace(".", "_"),
        "tags": [operation.facade],
        "summary": " ".join(summary.split()),
        "description": "\n\n".join(filter(None, (more, _who_may(operation)))),
        "security": [{"token": [scope]} for scope in operation.admitting_scopes],
        "parameters": list(_parameters(signature)),
        "responses": _answers(signature, schemas)
        | {str(status): {"$ref": f"#/components/responses/{status}"} for status in _REFUSALS},
    }
    if signature.body:
        described["requestBody"] = {"required": signature.needs_body} | _json(schemas[signature.body])
    return described


def _who_may(operation: Operation) -> str:
    own = ", or `run` for a run that the token started" * operation.own
    return f"Scope: {' or '.join(f'`{scope}`' for scope in operation.scopes)}{own}."


def _parameters(signature: Signature) -> Iterable[JsonObject]:
    [address] = msgspec.json.schema_components([signature.address])[1].values()
    for name, schema in address.get("properties", {}).items():
        in_path = name in signature.in_path
        schema = {key: value for key, value in schema.items() if (key, value) != ("default", None)}
        yield {
            "name": name,
            "in": "path" if in_path else "query",
            "required": in_path or name in address.get("required", ()),
            "schema": schema,
        }
    if signature.operation.takes_key:
        yield _header(KEY_HEADER, KEY_PATTERN, "Sent again with this key within a day, the request takes effect once.")
    if signature.answer == "events":
        yield _header("Last-Event-ID", EVENT_ID_PATTERN, "Go on after this event. It overrides `after`.")


def _header(name: str, pattern: str, description: str) -> JsonObject:
    return {"name": name, "in": "header", "description": description, "schema": _TEXT | {"pattern": pattern}}


def _answers(signature: Signature, schemas: dict[Any, JsonObject]) -> JsonObject:
    operation = signature.operation
    if signature.answer == "nothing":
        return {"204": {"description": "Done."}}
    if signature.answer == "file":
        return {"200": {"description": "The file, under its own media type.", "content": {"*/*": {}}}}
    if signature.answer == "events":
        each = _ref("LogStreamEvent" if LogPage in get_args(signature.result) else "RunStreamEvent")
        description = "Server-sent events. The schema is that of each one."
        return {"200": {"description": description, "content": {"text/event-stream": {"schema": each}}}}
    answer = {"description": "Done."} | _json(schemas[signature.result])
    if operation.page:
        link = {"description": 'While the page is full, the address of the next, with `rel="next"`.', "schema": _TEXT}
        answer["headers"] = {"Link": link}
    if signature.result is Run and operation.method == "POST":
        answer["headers"] = {"Location": {"description": "The run's address.", "required": True, "schema": _TEXT}}
        return {
            "200": answer | {"description": "The run has ended, or is left waiting."},
            "202": answer | {"description": "The run is on disk, and goes on."},
        }
    return {"200": answer}


def _refusal(status: int, schemas: dict[Any, JsonObject]) -> JsonObject:
    retry = {"headers": {"Retry-After": {"required": True, "schema": {"type": "integer"}}}}
    return {"description": _REFUSALS[status]} | _json(schemas[Refusal]) | (retry if status in (429, 503) else {})


def _event_schemas(schemas: dict[Any, JsonObject]) -> JsonObject:
    of_runs = {}
    for kind in events.KINDS:
        data = {"required": kind.data, "properties": dict.fromkeys(kind.data, _TEXT)}
        shape = {"allOf": [schemas[Event], {"properties": {"data": data, "payload": kind.payload or {}}}]}
        of_runs[f"{kind.title}Event"] = _sent({"enum": kind.types}, kind.description, shape)
    typed = [events.END, events.ERROR, *(name for kind in events.KINDS for name in kind.types)]
    of_runs |= {
        "OtherEvent": _sent({"not": {"enum": typed}}, "Any other event of the journal.", schemas[Event]),
        "EndEvent": _sent({"const": events.END}, "The last: the run has ended, or is left waiting.", schemas[Run]),
        "ErrorEvent": _sent({"const": events.ERROR}, "The stream cannot go on. The run may.", schemas[Refusal]),
    }
    return of_runs | {
        "LineEvent": _sent({"const": events.LINE}, "A line of the log.", schemas[LogLine]),
        "RunStreamEvent": {"oneOf": [_ref(name) for name in of_runs]},
        "LogStreamEvent": {"oneOf": [_ref("LineEvent"), _ref("ErrorEvent")]},
    }


def _sent(name: JsonObject, description: str, data: JsonObject) -> JsonObject:
    content = _TEXT | {"contentMediaType": "application/json", "contentSchema": data}
    properties = {"id": _TEXT, "event": _TEXT | name, "data": content}
    return {"type": "object", "description": description, "required": ["event", "data"], "properties": properties}


def _json(schema: JsonObject) -> JsonObject:
    return {"content": {"application/json": {"schema": schema}}}


def _ref(name: str) -> JsonObject:
    return {"$ref": _SCHEMAS + name}
