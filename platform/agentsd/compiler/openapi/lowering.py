"""Turns a Toolset's `openapi` into the `http` that says the same."""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from agentsd.compiler.openapi.document import ApiDocument, Unsupported
from agentsd.compiler.openapi.operations import ToolDraft
from agentsd.contracts.errors import suggestion
from agentsd.contracts.values import JsonObject, plain
from agentsd.manifests.kinds import validate
from agentsd.manifests.places import Place, Problem
from agentsd.manifests.sources.http import HttpSource
from agentsd.manifests.sources.http_tool import HttpTool
from agentsd.manifests.sources.openapi import OpenApiSource, Operation

_T = TypeVar("_T")


def lower(source: OpenApiSource, text: str) -> HttpSource | list[Problem]:
    document = _attempt(("file",), partial(_read, source.file, text))
    if isinstance(document, Problem):
        return [document]
    tools = {
        name: _attempt(("operations", name), partial(_tool, document, source, chosen), f"'{chosen.operation}': ")
        for name, chosen in source.operations.items()
    }
    data = source.model_dump(exclude_defaults=True, exclude={"file", "operations"})
    if not source.base_url and not (source.auth and source.auth.type == "url"):
        data["base_url"] = _attempt(("base_url",), partial(_server, document.data))
    if problems := [it for it in (*tools.values(), *data.values()) if isinstance(it, Problem)]:
        return problems
    lowered = validate(HttpSource, data | {"tools": tools})
    return [it._replace(place=("openapi", *it.place)) for it in lowered] if isinstance(lowered, list) else lowered


def _attempt(place: Place, work: Callable[[], _T], subject: str = "") -> _T | Problem:
    try:
        return work()
    except Unsupported as error:
        return Problem(("openapi", *place), f"{subject}{error}", error.hint)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        # The document is not checked against OpenAPI's schema, since real ones break it in parts that nobody chose.
        return Problem(("openapi", *place), f"{subject}the document does not follow OpenAPI here ({error!r})")


def _read(path: str, text: str) -> ApiDocument:
    document = ApiDocument(path, text)
    if not document.endpoints:
        raise Unsupported(f"{path} has no operations of its own", "bundle the document into one file")
    return document


def _server(holder: JsonObject) -> str:
    server = (holder.get("servers") or [{"url": ""}])[0]
    url = re.sub(r"\{([^{}]*)\}", lambda found: str(server["variables"][found[1]]["default"]), server["url"])
    if not url.startswith(("http://", "https://")):
        raise Unsupported("the document does not give its server's whole address", "add `base_url`")
    return url


def _tool(document: ApiDocument, source: OpenApiSource, chosen: Operation) -> JsonObject:
    endpoint = document.endpoints.get(chosen.operation)
    if endpoint is None:
        raise Unsupported(f"{source.file} has no such operation", suggestion(chosen.operation, document.endpoints))
    own = next((it for it in (endpoint.operation, endpoint.shared) if it.get("servers")), None)
    if own and not source.base_url and _server(own) != _server(document.data):
        raise Unsupported(f"it is served at {_server(own)}", "put it in a Toolset that has that `base_url`")
    draft = ToolDraft(document, endpoint, source, chosen.pages)
    data: JsonObject = plain(draft.tool) | chosen.model_dump(exclude_defaults=True, exclude={"operation"})
    if isinstance(problems := validate(HttpTool, data), list):
        raise Unsupported(problems[0].message)
    return data
