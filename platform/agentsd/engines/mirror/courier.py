"""Takes a worker's parcels to the server, for as long as it takes."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property
from typing import IO, TYPE_CHECKING, TypeVar

from agentsd.contracts.errors import Failure
from agentsd.contracts.values import decode
from agentsd.contracts.waiting import in_thread
from agentsd.engines.mirror.parcels import PIECE, Parcel, pack, received, spool
from agentsd.engines.mirror.protocol import PATH
from agentsd.store.folder import StateFolder

if TYPE_CHECKING:
    import aiohttp

_log = logging.getLogger("agentsd.worker")

_T = TypeVar("_T")
_PASSING = frozenset({401, 403, 408, 409, 429, 502, 503, 504})
"""A worker whose token or lease has ended is about to learn so from its store, and to let go of its runs."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_SILENCE = 600


class Courier:
    def __init__(self, url: str, token: str, folder: StateFolder) -> None:
        self._url = url.rstrip("/")
        self._token = token
        self._folder = folder

    async def ask(self, verb: str, message: object, answer: type[_T]) -> _T:
        async with self.exchange(verb, [*pack(message)], answer) as (parcel, _):
            return parcel.message

    @asynccontextmanager
    async def exchange(
        self, verb: str, body: Iterable[bytes], answer: type[_T]
    ) -> AsyncIterator[tuple[Parcel[_T], bool]]:
        """Gives the answer, and whether the server may have had the request before. Only a list is read in place."""
        import aiohttp

        url = self._url + PATH.format(worker=self._folder.owner, verb=verb)
        again, pause = False, _FIRST_PAUSE
        async with AsyncExitStack() as stack:
            sealed = stack.enter_context(spool(self._folder.path))  # so that every attempt sends the same
            if isinstance(body, list):
                _fill(sealed, body)
            else:
                await in_thread(_fill, sealed, body)
            while True:
                try:
                    async with self._session.post(url, params="again" * again, data=_pieces(sealed)) as response:
                        if response.ok:
                            arriving = received(response.content.iter_any(), self._folder.path, answer)
                            parcel = await stack.enter_async_context(arriving)
                            break
                        trouble = await _complaint(response)
                        if response.status not in _PASSING:
                            raise Failure(trouble)
                        again = True
                except (aiohttp.ClientError, TimeoutError) as error:
                    trouble, again = repr(error), again or not isinstance(error, aiohttp.ClientConnectorError)
                if pause == _FIRST_PAUSE:
                    _log.warning("files are waiting for the server: %s", trouble)
                await asyncio.sleep(pause)
                pause = min(pause * 2, _LONGEST_PAUSE)
            yield parcel, again

    async def aclose(self) -> None:
        if "_session" in self.__dict__:
            await self._session.close()

    @cached_property
    def _session(self) -> "aiohttp.ClientSession":
        import aiohttp

        patience = aiohttp.ClientTimeout(sock_connect=10, sock_read=_SILENCE)
        return aiohttp.ClientSession(headers={"authorization": f"Bearer {self._token}"}, timeout=patience)


async def _complaint(response: "aiohttp.ClientResponse") -> str:
    with suppress(ValueError, LookupError, TypeError):  # a proxy answers in a shape of its own
        return str(decode(await response.read())["error"]["message"])
    return f"a request about files was answered with {response.status} {response.reason}"


def _fill(file: IO[bytes], body: Iterable[bytes]) -> None:
    for piece in body:  # `writelines` would hold all of it in memory first
        file.write(piece)


def _pieces(file: IO[bytes]) -> bytes | AsyncIterator[bytes]:
    async def stream() -> AsyncIterator[bytes]:
        while piece := await in_thread(file.read, PIECE):
            yield piece

    small = file.seek(0, os.SEEK_END) < PIECE
    file.seek(0)
    return file.read() if small else stream()
