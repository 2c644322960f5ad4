"""Carries out operations on a server."""

import asyncio
import logging
import secrets
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from email.message import Message
from typing import Any
from urllib.parse import quote

import httpx2
import msgspec

from agentsd.api.errors import Refusal, TooLarge, Unauthorized
from agentsd.api.operation import KEY_HEADER, MAX_BODY_BYTES, PREFIX
from agentsd.api.signature import MAX_PAGE, Signature
from agentsd.contracts import events
from agentsd.contracts.errors import AgentsdError, InvalidInput, StoreError, reason_of
from agentsd.contracts.events import Event
from agentsd.contracts.runs import Run
from agentsd.contracts.servers import is_sendable
from agentsd.contracts.values import JsonObject, as_text, encode, plain

_log = logging.getLogger("agentsd.client")

_PAUSES = (0.2, 1.0)
_CONNECT = 10.0
_SILENCE = 60.0
"""A stream that is quiet for this long has missed several of the server's signs of life."""


class Unreachable(AgentsdError):
    """The server did not answer, and may later."""


class Connection:
    def __init__(self, url: str, token: str) -> None:
        try:
            address = httpx2.URL(url.rstrip("/"))
        except (httpx2.InvalidURL, UnicodeError) as error:
            raise InvalidInput(f"the server's address is not valid: {error}") from None
        if address.scheme not in ("http", "https") or not address.host or address.userinfo or address.query:
            raise InvalidInput("a server's address is like https://agents.example.com, with no password or query")
        if not 0 <= (address.port or 0) <= 65535:
            raise InvalidInput(f"{address.port} is not a port")
        if not is_sendable(token := token.strip()):
            raise InvalidInput(f"{address} needs one of its API tokens in PLATFORM_TOKEN, in the environment or .env")
        self.url = str(address)
        self._http = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {token}"}, timeout=httpx2.Timeout(None, connect=_CONNECT)
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def call(self, signature: Signature, arguments: JsonObject) -> Any:
        """A list longer than the server's largest page is asked for page by page."""
        page, wanted = signature.operation.page, arguments.get("limit") or 0
        if not page or wanted <= MAX_PAGE:
            return await self._call(signature, arguments)
        found = list(await self._call(signature, arguments | {"limit": MAX_PAGE}))
        if len(found) < MAX_PAGE:
            return found
        onward = {"limit": wanted - MAX_PAGE, page.cursor: getattr(found[page.item], page.field)}
        rest = await self.call(signature, arguments | onward)
        return [*found, *rest] if page.item else [*rest, *found]

    async def _call(self, signature: Signature, arguments: JsonObject) -> Any:
        operation, request = signature.operation, self._request(signature, arguments)
        pauses = list(_PAUSES if operation.method == "GET" or operation.takes_key else ())
        while True:
            try:
                with self._explained():
                    return self._result(signature, await self._accepted(await self._http.send(request)))
            except Unreachable:
                if not pauses:
                    raise
                await asyncio.sleep(pauses.pop(0))

    async def follow(self, signature: Signature, arguments: JsonObject) -> AsyncGenerator[Any]:
        """Once it has been connected it outlasts the server, and goes on from the last event that it saw."""
        from agentsd.api.events import read

        request, has_connected = self._request(signature, arguments), False
        heard: dict[tuple[str | None, str | None], int] = {}
        request.extensions["timeout"] = httpx2.Timeout(_SILENCE, connect=_CONNECT).as_dict()
        while True:
            response, connected = None, False
            try:
                with self._explained():
                    response = await self._accepted(await self._http.send(request, stream=True))
                    if not response.headers.get("content-type", "").startswith("text/event-stream"):
                        raise self._stranger()
                    has_connected = connected = True
                    async for sent in httpx2.EventSource(response, max_event_size=None):
                        item = read(sent.event, sent.data, sent.id)
                        if isinstance(item, Refusal):
                            raise item.error.exception()
                        if sent.id:
                            request.headers["Last-Event-ID"] = sent.id
                        if not (isinstance(item, Event) and _repeats(item, heard)):
                            yield item
                        if isinstance(item, Run):
                            return
            except (Unreachable, StoreError):
                if not has_connected:
                    raise
            finally:
                if response:
                    await response.aclose()
            if connected:
                _log.warning("the connection to %s ended; waiting for it to come back", self.url)
            await asyncio.sleep(_PAUSES[-1])

    def _request(self, signature: Signature, arguments: JsonObject) -> httpx2.Request:
        operation, headers, content = signature.operation, {}, None
        try:
            rest = plain(arguments)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInput(f"the arguments are not JSON values: {error}") from None
        if operation.takes_key:
            headers[KEY_HEADER] = quote(rest.pop(operation.key, None) or secrets.token_hex(16))
        segments = {name: _segment(name, rest.pop(name)) for name in signature.in_path}
        query = {name: rest.pop(name) for name in signature.address.__struct_fields__ if name in rest}
        if signature.body:
            content = encode(rest.pop(operation.body, None) if operation.body else rest).encode()
            headers["Content-Type"] = "application/json"
            if len(content) > MAX_BODY_BYTES:
                raise TooLarge(f"this would send {len(content) >> 20} MiB, and a server takes {MAX_BODY_BYTES >> 20}")
        return self._http.build_request(
            operation.method,
            self.url + PREFIX + operation.path.replace(":path", "").format_map(segments),
            params={name: value for name, value in query.items() if value is not None},
            headers=headers,
            content=content,
        )

    async def _accepted(self, response: httpx2.Response) -> httpx2.Response:
        if response.is_success:
            return response
        try:
            error = msgspec.json.decode(await response.aread(), type=Refusal).error.exception()
        except msgspec.DecodeError:  # a proxy answered, or something else listens there
            kind = Unreachable if response.is_server_error else AgentsdError
            raise kind(f"{self.url} answered {response.status_code} {response.reason_phrase}") from None
        if isinstance(error, Unauthorized):
            raise Unauthorized(f"{self.url} refused the token: it is unknown there, has expired, or was revoked")
        raise error

    def _result(self, signature: Signature, response: httpx2.Response) -> Any:
        if signature.answer == "file":
            header = Message()
            header["Content-Disposition"] = response.headers.get("content-disposition", "")
            return signature.result(header.get_filename(""), response.headers.get("content-type", ""), response.content)
        if signature.answer == "nothing" and response.status_code == 204:
            return None
        return msgspec.json.decode(response.content, type=signature.result)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except httpx2.HTTPError as error:
            raise Unreachable(f"{self.url} cannot be reached: {reason_of(error)}") from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise self._stranger() from None

    def _stranger(self) -> AgentsdError:
        return AgentsdError(f"{self.url} does not answer as this version of agentsd does; is it the right server?")


def _repeats(event: Event, heard: dict[tuple[str | None, str | None], int]) -> bool:
    """A new connection is sent an unfinished reply from its start. `heard` has the last offset in each."""
    place = event.run, event.position
    if event.type == events.MODEL_DELTA:
        if event.data["offset"] <= heard.get(place, -1):
            return True
        heard[place] = event.data["offset"]
    elif event.type in (events.MODEL_STARTED, events.MODEL_FINISHED, events.MODEL_FAILED):
        heard.pop(place, None)
    return False


def _segment(name: str, value: object) -> str:
    """Dots are escaped too, or a name such as `..` would lead to another route."""
    if not (text := as_text(value)):
        raise InvalidInput(f"the {name.replace('_', ' ')} is empty")
    return quote(text, safe="").replace(".", "%2E")
