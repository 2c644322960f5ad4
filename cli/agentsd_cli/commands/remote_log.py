"""Reads the log of a server over its API."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import httpx
import msgspec

from agentsd.contracts.errors import AgentsdError, InvalidInput
from agentsd.service.logs import LogLine

_PAUSE = 1.0
_TIMEOUT = httpx.Timeout(45, connect=10)


class _Unavailable(AgentsdError):
    """The server may answer later."""


class RemoteLog:
    def __init__(self, url: str, token: str, wanted: Mapping[str, str | int | None]) -> None:
        token = token.strip()
        if not url.lower().startswith(("http://", "https://")):
            raise InvalidInput("--server takes an address that starts with http:// or https://")
        if not (token and token.isascii() and token.isprintable()):
            raise InvalidInput("--server needs that server's API token in PLATFORM_TOKEN")
        self._url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"}
        self._wanted = {name: value for name, value in wanted.items() if value is not None}

    def read(self) -> list[LogLine]:
        with self._get({}) as response:
            return msgspec.json.decode(response.read(), type=list[LogLine])

    def follow(self, tell: Callable[[str], None]) -> Iterator[list[LogLine]]:
        """Once it has been connected it outlasts the server, and goes on from the last line that it saw."""
        place: dict[str, str] = {}
        while True:
            connected = False
            try:
                with self._get({"follow": "true"} | place) as response:
                    connected = True
                    for fields in _events(response):
                        place = {"after": fields["id"]}
                        if "data" in fields:
                            yield [msgspec.json.decode(fields["data"], type=LogLine)]
            except _Unavailable:
                if not place:
                    raise
            if not place:
                raise AgentsdError(f"{self._url} sent no log; is it an agentsd server?")
            if connected:
                tell(f"The connection to {self._url} ended. Waiting for it to come back.")
            time.sleep(_PAUSE)

    @contextmanager
    def _get(self, more: dict[str, str]) -> Iterator[httpx.Response]:
        url, query = f"{self._url}/api/v1/logs", self._wanted | more
        try:
            with httpx.stream("GET", url, params=query, headers=self._headers, timeout=_TIMEOUT) as response:
                if response.status_code != 200:
                    raise self._refusal(response)
                yield response
        except httpx.HTTPError as error:
            raise _Unavailable(f"{self._url} cannot be reached: {error}") from None
        except (httpx.InvalidURL, UnicodeError) as error:
            raise InvalidInput(f"no request can be made to {self._url}: {error}") from None
        except msgspec.DecodeError:
            raise AgentsdError(f"{self._url} sent no log; is it an agentsd server?") from None

    def _refusal(self, response: httpx.Response) -> AgentsdError:
        if response.status_code == 401:
            return AgentsdError(f"{self._url} refused the token in PLATFORM_TOKEN")
        try:
            reason = msgspec.json.decode(response.read())["error"]["message"]
        except (msgspec.DecodeError, LookupError, TypeError):
            reason = response.reason_phrase
        kind = _Unavailable if response.is_server_error else AgentsdError
        return kind(f"{self._url} answered {response.status_code}: {reason}")


def _events(response: httpx.Response) -> Iterator[dict[str, str]]:
    """Split as bytes: JSON may hold characters that text counts as line breaks."""
    pending = b""
    for chunk in response.iter_bytes():
        *whole, pending = (pending + chunk).split(b"\n\n")
        for event in whole:
            fields = dict(line.partition(": ")[::2] for line in event.decode().split("\n"))
            if "id" in fields:
                yield fields
