"""An agent's snapshots in a folder that others share, and that may sync slowly and in any order.

Every file's name holds the hash of its content, and none is ever changed, so a reader can tell what has arrived whole.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import msgspec
from msgspec import Meta, Struct

from agentsd.contracts.disk import sync
from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.tools.builtin import fs_disk as disk

_SNAPSHOT = re.compile(r"([1-9][0-9]{0,8}-[0-9a-f]{16})\.json")
_MAX_MANIFEST = 128 << 20


class Blob(Struct, frozen=True):
    sha256: Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
    bytes: Annotated[int, Meta(ge=0)]


class Manifest(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    parent: str | None
    """The snapshot that the machine which pushed this had last pushed or pulled."""
    created_at: Annotated[datetime, Meta(tz=True)]
    by: str
    memory: Blob | None
    """None in a snapshot of a user's folder."""
    files: dict[str, Blob]


def blob_of(file: BinaryIO) -> Blob:
    digest = hashlib.sha256()
    while piece := file.read(1 << 20):
        digest.update(piece)
    return Blob(digest.hexdigest(), file.tell())


def number_of(snapshot: str) -> int:
    """Snapshots count up, so that their order depends on no clock. Two pushed at once have the same number."""
    return int(snapshot.partition("-")[0])


class SharedFolder:
    """Every method blocks. No link in the folder is followed."""

    def __init__(self, path: Path, shelf: str) -> None:
        """`shelf` is the folder in it for one agent, or for one of its users."""
        self.path = path
        self._shelf = shelf

    def snapshots(self) -> list[str]:
        """Their ids, the newest first."""
        with suppress(FileNotFoundError), disk.folder(self.path, f"{self._shelf}/snapshots") as folder:
            found = [match[1] for entry in os.scandir(folder) if (match := _SNAPSHOT.fullmatch(entry.name))]
            return sorted(found, key=lambda snapshot: (number_of(snapshot), snapshot), reverse=True)
        return []

    def manifest(self, snapshot: str) -> Manifest | None:
        """None if it has not arrived whole."""
        if not _SNAPSHOT.fullmatch(f"{snapshot}.json"):
            return None
        try:
            with disk.reading(self.path, f"{self._shelf}/snapshots/{snapshot}.json") as file:
                content = file.read(_MAX_MANIFEST)
            return msgspec.json.decode(content, type=Manifest) if snapshot.endswith(_mark(content)) else None
        except FileNotFoundError:
            return None
        except msgspec.DecodeError as error:
            raise InvalidInput(f"the snapshot {snapshot} is not one that this agentsd reads: {error}") from None

    def lineage(self, snapshot: str | None) -> Iterator[str]:
        """A snapshot, and then each that it came from, as far as they have arrived."""
        while snapshot and (manifest := self.manifest(snapshot)):
            yield snapshot
            snapshot = manifest.parent

    def seems_whole(self, manifest: Manifest) -> bool:
        """By the files' sizes. A pull checks their content."""
        return all(
            (found := disk.status(self.path, self._place(blob))) and found.st_size == blob.bytes
            for blob in (manifest.memory, *manifest.files.values())
            if blob
        )

    def fetch(self, blob: Blob, into: Path) -> Path:
        """A checked copy in a private folder."""
        copy = into / blob.sha256
        with suppress(FileNotFoundError), disk.reading(self.path, self._place(blob)) as file, copy.open("w+b") as out:
            if os.fstat(file.fileno()).st_size == blob.bytes:
                shutil.copyfileobj(file, out)
                out.seek(0)
                if blob_of(out) == blob:
                    return copy
        raise Conflict(
            f"{self.path / self._place(blob)} is missing or damaged, so nothing was changed; if the folder is still "
            "syncing, try again later"
        )

    def put(self, source: BinaryIO) -> Blob:
        """The source must not change meanwhile."""
        blob = blob_of(source)
        with suppress(FileNotFoundError), disk.reading(self.path, self._place(blob)) as present:
            if blob_of(present) == blob:
                return blob
        source.seek(0)
        with disk.parent(self.path, self._place(blob), create=True):
            draft = self.path / self._shelf / "blobs" / f".{os.urandom(8).hex()}.tmp"
        try:
            with draft.open("xb") as out:
                shutil.copyfileobj(source, out)
            sync(draft)
            draft.replace(self.path / self._place(blob))
        finally:
            draft.unlink(missing_ok=True)
        return blob

    def publish(self, number: int, manifest: Manifest) -> str:
        """Its blobs must have been put."""
        if manifest.memory or manifest.files:
            sync(self.path / self._shelf / "blobs")
        content = msgspec.json.encode(manifest, order="sorted")
        snapshot = f"{number}-{_mark(content)}"
        with disk.folder(self.path, f"{self._shelf}/snapshots", create=True) as folder:
            disk.replace(folder, f"{snapshot}.json", content)
        return snapshot

    def _place(self, blob: Blob) -> str:
        return f"{self._shelf}/blobs/{blob.sha256}"


def _mark(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
