"""What git knows about a project: its commit, and its files at another one."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from agentsd.contracts.errors import NotFound

_LOCK_PATIENCE = 10.0


class Source(Struct, frozen=True):
    """Where in git the files stand. Outside a repository there is no commit."""

    commit: str | None = None
    committed_at: int | None = None
    dirty: bool = False


def _git(root: Path, *arguments: str, **environment: str) -> str | None:
    """Its output, or None if it fails or is not installed."""
    command = ["git", "--no-optional-locks", "--literal-pathspecs", *arguments]
    try:
        done = subprocess.run(
            command, cwd=root, capture_output=True, stdin=subprocess.DEVNULL, env=os.environ | environment
        )
    except OSError:
        return None
    return os.fsdecode(done.stdout).strip() if done.returncode == 0 else None


def _folder(root: Path) -> Path | None:
    """The `.git` of the repository that holds the project, found without starting a process."""
    if given := os.environ.get("GIT_DIR"):
        return root / given
    return next((folder / ".git" for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), None)


def is_writing(root: Path) -> bool:
    """Whether git is half way through changing the files, as in a checkout."""
    if "GIT_INDEX_FILE" in os.environ or not (folder := _folder(root)):  # in a hook, git holds its lock until we end
        return False
    try:
        if folder.is_file():  # a worktree or a submodule
            folder = folder.parent / folder.read_text().removeprefix("gitdir:").strip()
        return 0 <= time.time() - (folder / "index.lock").stat().st_mtime < _LOCK_PATIENCE
    except OSError:
        return False


def source_of(root: Path, paths: Iterable[str]) -> Source:
    """The tree counts as dirty if any of these paths differs from the commit."""
    head = _folder(root) and _git(root, "log", "-1", "--no-show-signature", "--format=%H %ct")
    if not head:
        return Source()
    commit, committed_at = head.split()
    changed = _git(root, "status", "--porcelain", "--untracked-files=all", "--", *paths)
    return Source(commit, int(committed_at), changed != "")


def is_older(root: Path, ours: Source, live: Source) -> bool:
    if not ours.commit or not live.commit or ours.commit == live.commit:
        return False
    if _git(root, "cat-file", "-e", "--end-of-options", live.commit) is None:  # it has not been fetched
        return (ours.committed_at or 0) < (live.committed_at or 0)
    return _git(root, "merge-base", "--is-ancestor", "--end-of-options", ours.commit, live.commit) is not None


@contextmanager
def checked_out(root: Path, ref: str) -> Iterator[Path]:
    """A temporary copy of the project's folder as it is at a commit."""
    top, prefix = _git(root, "rev-parse", "--show-toplevel"), _git(root, "rev-parse", "--show-prefix")
    if top is None:
        raise NotFound(f"{root} is not in a git repository")
    tree = _git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{tree}}")
    if tree is None:
        raise NotFound(f"git has no commit '{ref}'; in a shallow clone, fetch it first")
    with tempfile.TemporaryDirectory(prefix="agentsd-") as folder:
        for step in (("read-tree", tree), ("checkout-index", "--all", f"--prefix={folder}/tree/")):
            if _git(Path(top), *step, GIT_INDEX_FILE=f"{folder}/index", GIT_LFS_SKIP_SMUDGE="1") is None:
                raise NotFound(f"git cannot check out '{ref}'")
        copy = Path(folder, "tree", prefix or "")
        copy.mkdir(parents=True, exist_ok=True)
        yield copy
