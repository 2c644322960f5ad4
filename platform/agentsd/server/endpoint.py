"""Serves one operation of the API: who may ask, what they ask, and the answer."""

import re
from collections.abc import Awaitable, Callable
from functools import cached_property
from operator import attrgetter
from typing import Any
from urllib.parse import quote, unquote, urlencode

from starlette.requests import Request
from starlette.responses import Response

from agentsd.api.operation import EVENT_ID_PATTERN, KEY_HEADER, KEY_PATTERN, PREFIX, Operation, Page
from agentsd.api.signature import Signature
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.runs import Run
from agentsd.contracts.values import JsonObject
from agentsd.server.auth import require
from agentsd.server.authorizing import authorize
from agentsd.server.http import json_response, parse_body, read_body
from agentsd.server.streams import EventStream
from agentsd.service.beginnings import Beginnings
from agentsd.service.platform import Platform
from agentsd.service.repeats import Repeats

_AS_A_DOWNLOAD = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox; default-src 'none'"}


class Endpoint:
    def __init__(self, operation: Operation, platform: Platform) -> None:
        self._operation = operation
        self._platform = platform
        self._scopes = operation.admitting_scopes

    @cached_property
    def _signature(self) -> Signature:
        return Signature(self._operation)

    @cached_property
    def _method(self) -> Callable[..., Any]:
        method: Callable[..., Any] = attrgetter(self._operation.name)(self._platform)
        return method

    async def __call__(self, request: Request) -> Response:
        require(request, *self._scopes)
        arguments = await self._arguments(request)
        await self._authorize(request, arguments)
        if self._signature.answer == "events":
            return await self._stream(request, arguments)
        result, repeated = await self._once(request, arguments, lambda: self._method(**arguments))
        response = self._answer(request, arguments, result)
        if repeated:
            response.headers["Idempotent-Replayed"] = "true"
        return response

    async def _arguments(self, request: Request) -> JsonObject:
        signature, arguments = self._signature, {}
        if signature.address.__struct_fields__ or request.scope["query_string"]:
            path = {name: unquote(text) for name, text in request.path_params.items()}
            arguments = signature.read_address(path, request.query_params.multi_items())
        if signature.body:
            body = await read_body(request)
            if body or signature.needs_body:
                arguments |= signature.read_body(await parse_body(body))
        return arguments

    async def _authorize(self, request: Request, arguments: JsonObject) -> None:
        """Again, since a body can take as long to arrive as its sender likes."""
        await authorize(self._platform, request, self._operation.name, arguments.get("run_id"))

    async def _once(
        self, request: Request, arguments: JsonObject, work: Callable[[], Awaitable[Any]]
    ) -> tuple[Any, bool]:
        key = request.headers.get(KEY_HEADER) if self._operation.takes_key else None
        if key is None:
            return await work(), False
        if not re.fullmatch(KEY_PATTERN, key):
            raise InvalidInput(f"an {KEY_HEADER} has 1 to 255 printable ASCII characters, with no space")
        if self._operation.key:
            arguments[self._operation.key] = key
        return await self._platform.core.shared(Repeats).once(key, [self._operation.name, arguments], work)

    async def _stream(self, request: Request, arguments: JsonObject) -> Response:
        """What can be refused is refused before the stream begins. A run's first event may be long in coming."""
        if (last := request.headers.get("last-event-id")) is not None:
            if not re.fullmatch(EVENT_ID_PATTERN, last):
                raise InvalidInput("Last-Event-ID must be the id of an event")
            arguments["after"] = int(last)
        of_a_run = "run_id" in arguments
        if of_a_run and not self._platform.core.shared(Beginnings).queued(arguments["run_id"]):
            await self._platform.runs.get(arguments["run_id"])
        items = self._method(**arguments)
        return EventStream([] if of_a_run else [await anext(items)], items, lambda: self._platform.core.engine.draining)

    def _answer(self, request: Request, arguments: JsonObject, result: Any) -> Response:
        signature, page = self._signature, self._operation.page
        if signature.answer == "nothing":
            return Response(status_code=204)
        if signature.answer == "file":
            disposition = f"attachment; filename*=utf-8''{quote(result.name, safe='')}"
            described = {"Content-Type": result.media_type, "Content-Disposition": disposition}
            return Response(result.content, 200, described | _AS_A_DOWNLOAD)
        if signature.result is Run and request.method == "POST":
            run_id, status = (result.id, result.status) if isinstance(result, Run) else (result["id"], result["status"])
            going = status in ("queued", "running")
            return json_response(result, 202 if going else 200, {"Location": f"{PREFIX}/runs/{run_id}"})
        if page and result and len(result) == arguments["limit"]:
            return json_response(result, 200, {"Link": _next_page(request, page, result)})
        return json_response(result)


def _next_page(request: Request, page: Page, items: Any) -> str:
    """It has no host, since the server does not know the one that a proxy gives it."""
    query = [pair for pair in request.query_params.multi_items() if pair[0] != page.cursor]
    query.append((page.cursor, getattr(items[page.item], page.field)))
    return f'<{quote(request.scope["path"], safe="/%")}?{urlencode(query)}>; rel="next"'
