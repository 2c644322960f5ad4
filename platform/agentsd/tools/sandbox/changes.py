"""What a program did to its stage."""

import os
import stat
from typing import NamedTuple

from agentsd.tools.builtin.fs_listing import walk
from agentsd.tools.sandbox.stage import Stage


class Changes(NamedTuple):
    """Paths are in the order in which to make the changes."""

    added: dict[str, os.stat_result]
    """What can be made without destroying anything."""
    replaced: dict[str, os.stat_result]
    """What takes the place of something else, or lies in a folder that does."""
    in_the_way: list[str]
    """What has to go first, since a file has become a folder or a folder a file."""
    removed: list[str]
    in_place: dict[str, os.stat_result]
    """What was changed by way of its hard link, and so in the workspace too."""


def changes_of(stage: Stage) -> Changes:
    """This blocks."""
    before, after = stage.entries, _contents(stage)
    turned: set[str] = set()
    for inner, known in before.items():
        is_other_kind = inner in after and is_folder(after[inner]) != is_folder(known.stand_in)
        if is_other_kind or _parent(inner) in turned:
            turned.add(inner)

    added, replaced, in_place = (dict[str, os.stat_result]() for _ in range(3))
    for inner, found in after.items():
        if inner not in before:
            (replaced if _parent(inner) in replaced else added)[inner] = found
        elif inner in turned:
            replaced[inner] = found
        elif not is_folder(found) and stamp(found) != stamp(before[inner].stand_in):
            (in_place if is_file(found) and os.path.samestat(found, before[inner].original) else replaced)[inner] = (
                found
            )

    return Changes(
        added,
        replaced,
        [inner for inner in reversed(before) if inner in turned],
        [inner for inner in reversed(before) if inner not in after and inner not in turned],
        in_place,
    )


def stamp(found: os.stat_result) -> tuple[int, ...]:
    return found.st_ino, found.st_mode, found.st_size, found.st_mtime_ns


def _contents(stage: Stage) -> dict[str, os.stat_result]:
    def enters(inner: str) -> bool:
        folder = stage.path / inner
        if (mode := folder.stat().st_mode) & 0o700 != 0o700:
            folder.chmod(0o700 | mode)
        return inner in stage.entries or not stage.workspace.protected(inner)

    stage.path.chmod(0o700)
    return dict(walk(stage.path, ".", enters))


def _parent(inner: str) -> str:
    return inner.rpartition("/")[0]


def is_file(found: os.stat_result) -> bool:
    return stat.S_ISREG(found.st_mode)


def is_folder(found: os.stat_result) -> bool:
    return stat.S_ISDIR(found.st_mode)
