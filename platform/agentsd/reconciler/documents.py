"""How the documents of two revisions differ."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from agentsd.compiler.revision import Revision


class DocumentChange(Struct, frozen=True):
    action: Literal["add", "change", "remove"]
    knowledge: str
    path: str
    digest: str | None
    """The SHA-256 of its new content."""


def documents_between(before: Revision, after: Revision) -> Iterator[DocumentChange]:
    for name in sorted({*before.knowledge, *after.knowledge}):
        old, new = (it.knowledge.resources[name].sources if name in it.knowledge else {} for it in (before, after))
        for path in sorted(old.keys() | new.keys()):
            if path not in new:
                yield DocumentChange("remove", name, path, None)
            elif old.get(path) != new[path]:
                yield DocumentChange("change" if path in old else "add", name, path, new[path])
