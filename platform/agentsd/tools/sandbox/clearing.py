"""Clears away what a program left. `shutil.rmtree` fails on a deep tree, and on a folder without permissions."""

import os
from pathlib import Path


def empty(folder: Path) -> None:
    """This blocks."""
    current = os.open(folder, os.O_RDONLY)
    levels = [_unlink_files(current)]
    try:
        while levels[-1] or len(levels) > 1:
            name = levels[-1][-1] if levels[-1] else ".."
            if levels[-1]:
                os.chmod(name, 0o700, dir_fd=current)
            previous, current = current, os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=current)
            os.close(previous)
            if levels[-1]:
                levels.append(_unlink_files(current))
            else:
                levels.pop()
                os.rmdir(levels[-1].pop(), dir_fd=current)
    finally:
        os.close(current)


def _unlink_files(folder: int) -> list[str]:
    """Gives the names of the folders that remain."""
    with os.scandir(folder) as listing:
        entries = [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in listing]
    for name, is_folder in entries:
        if not is_folder:
            os.unlink(name, dir_fd=folder)
    return [name for name, is_folder in entries if is_folder]
