"""How the documents of two revisions differ, and the way of new ones from the files to the store."""

import asyncio
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct

from agentsd.compiler.revision import Revision
from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.reconciler.changes import FileAction, sources_between
from agentsd.reconciler.resources import ResourceChange, resources_between
from agentsd.store.documents import KeepContents
from agentsd.store.store import Store

_BYTES_AT_ONCE = 2 << 20


class DocumentChange(Struct, frozen=True):
    action: FileAction
    knowledge: str
    path: str
    digest: str | None
    """The SHA-256 of its new content."""


FileChange: TypeAlias = DocumentChange | ResourceChange


def documents_between(before: Revision, after: Revision) -> Iterator[DocumentChange]:
    return starmap(DocumentChange, sources_between(before.knowledge.resources, after.knowledge.resources))


def files_between(before: Revision, after: Revision) -> list[FileChange]:
    return [*documents_between(before, after), *resources_between(before, after)]


def read_contents(root: Path, holders: Mapping[str, str], before: Revision, after: Revision) -> list[bytes]:
    """The new documents and resources, exactly as `after` names them. `holders` has a file for each digest."""
    contents: dict[str, bytes] = {}
    for change in files_between(before, after):
        if change.digest and change.digest not in contents:
            with suppress(OSError, KeyError):
                contents |= _by_digest([(root / holders[change.digest]).read_bytes()])
            if change.digest not in contents:
                raise Conflict(f"{change.path} changed while the plan was made; try again")
    return list(contents.values())


async def keep_contents(store: Store, changes: Sequence[FileChange], contents: Sequence[bytes]) -> None:
    """They go in before their revision does, in commits short enough that runs hardly wait."""
    held = await asyncio.to_thread(_by_digest, contents)
    if missing := next((it.path for it in changes if it.digest and it.digest not in held), None):
        raise InvalidInput(f"this plan does not hold the document {missing}; write one with `plan --out`")
    batch: dict[str, bytes] = {}
    size = 0
    for count, (digest, content) in enumerate(held.items(), 1):
        batch[digest], size = content, size + len(content)
        if size >= _BYTES_AT_ONCE or count == len(held):
            await store.ask(KeepContents(batch))
            batch, size = {}, 0


def _by_digest(contents: Sequence[bytes]) -> dict[str, bytes]:
    return {hashlib.sha256(content).hexdigest(): content for content in contents}
