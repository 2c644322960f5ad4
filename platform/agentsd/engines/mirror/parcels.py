"""The body of each request and answer: the contents of some files, then a message, and then that message's length.

The message comes last so that it can tell what was really read. It is the standard library's JSON, which also carries
names that are not UTF-8.
"""

import json
import os
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Generic, TypeVar

import msgspec

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.waiting import in_thread
from agentsd.engines.mirror.protocol import Entry, entry_of
from agentsd.tools.builtin import fs_disk as disk

PIECE = 2**20

_T = TypeVar("_T")
_LENGTH = 8
_READ_IN_PLACE = 32 << 10


class Vanished(Exception):
    """A file has gone since it was listed."""


def pack(message: object, top: Path = Path(), paths: Iterable[str] = (), *, all_there: bool = False) -> Iterator[bytes]:
    """A file that cannot be read is left out, unless it is gone and they must be `all_there`. Each step blocks."""
    files, ready, end = {}, bytearray(), 0
    for path in paths:
        with _skipping(all_there), disk.reading(top, path) as file:
            entry, start = entry_of(top, path, os.fstat(file.fileno())), end
            while piece := file.read(min(PIECE, start + entry.size - end)):
                ready += piece
                end += len(piece)
                if len(ready) >= PIECE:
                    yield bytes(ready)
                    ready.clear()
            files[path] = start, entry._replace(size=end - start)
    text = json.dumps([message, files]).encode()
    yield bytes(ready) + text + len(text).to_bytes(_LENGTH)


@contextmanager
def _skipping(all_there: bool) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if all_there and isinstance(error, FileNotFoundError):
            raise Vanished from None


def spool(folder: Path) -> IO[bytes]:
    """The system's own temporary folder may be in memory."""
    return SpooledTemporaryFile(PIECE, dir=str(folder))


class Parcel(Generic[_T]):
    """One that has wholly arrived. Reading it blocks."""

    def __init__(self, file: IO[bytes], kind: type[_T]) -> None:
        self._file = file
        try:
            end = file.seek(0, os.SEEK_END) - _LENGTH
            file.seek(end)
            file.seek(end - int.from_bytes(file.read()))
            message, files = json.loads(file.read()[:-_LENGTH])
            self.message = msgspec.convert(message, kind)
            self._files = msgspec.convert(files, dict[str, tuple[int, Entry]])
        except (ValueError, TypeError, OverflowError, OSError):
            raise InvalidInput("the body is not the parcel that was expected") from None
        self.entries = {path: entry for path, (_, entry) in self._files.items()}

    def content(self, path: str) -> Iterator[bytes]:
        start, entry = self._files[path]
        self._file.seek(start)
        for done in range(0, entry.size, PIECE):
            yield self._file.read(min(PIECE, entry.size - done))


@asynccontextmanager
async def received(body: AsyncIterable[bytes], folder: Path, kind: type[_T]) -> AsyncIterator[Parcel[_T]]:
    with spool(folder) as file:
        ready = bytearray()
        async for piece in body:
            ready += piece
            if len(ready) >= PIECE:
                await in_thread(file.write, ready)
                ready.clear()

        def finish() -> Parcel[_T]:
            file.write(ready)
            return Parcel(file, kind)

        yield finish() if file.tell() + len(ready) <= _READ_IN_PLACE else await in_thread(finish)
