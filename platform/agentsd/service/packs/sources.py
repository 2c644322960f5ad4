"""Fetches a pack's files into memory: from an archive, a wheel, a folder, an installed package or git."""

import os
import re
import subprocess
import tempfile
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from agentsd.compiler.packs.inventory import INVENTORY, SIGNATURE, TOO_LARGE, Refused
from agentsd.compiler.packs.vendored import digests_in
from agentsd.contracts.errors import InvalidInput, NotFound
from agentsd.manifests.files import ProjectFiles
from agentsd.service.packs.archives import MAX_ARCHIVE_BYTES, SUFFIX, unpack

_GIT_URL = re.compile(r"(https?|ssh|git|file)://[^-\s]\S*|\w[\w.-]*@\w[\w.-]*:[^-:\s]\S*")
_GIT_REF = re.compile(r"\w[\w./+-]*")
_GIT_SECONDS = 600
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


class Source(NamedTuple):
    address: str
    ref: str | None = None
    path: str | None = None
    """Of the archive within a repository."""

    def fetch(self, base: Path) -> dict[str, bytes]:
        """A relative address starts from `base`."""
        local = base / self.address
        if _GIT_URL.fullmatch(self.address):
            return unpack(self._from_git(self.address))
        if os.path.isfile(local / INVENTORY) and os.path.isfile(local / SIGNATURE) and not self.ref:  # noqa: PTH113
            return {path: (local / path).read_bytes() for path in digests_in(ProjectFiles(local), ".")}
        if os.path.exists(local / ".git") or os.path.isfile(local / "HEAD"):  # noqa: PTH110, PTH113
            return unpack(self._from_git(str(local.resolve())))
        if self.ref or self.path:
            raise InvalidInput(f"--ref and --path are for a git repository, and {self.shown} is none")
        return unpack(_read(local if os.path.isfile(local) else self._installed()))  # noqa: PTH113

    @property
    def shown(self) -> str:
        """The address without a password or a token."""
        return _without_credentials(self.address)

    def as_pinned(self, base: Path, root: Path) -> str:
        """The address as it holds from the project's root."""
        return os.path.relpath(base / self.address, root) if os.path.exists(base / self.address) else self.shown  # noqa: PTH110

    def _installed(self) -> Path:
        """The package is never imported."""
        for package in metadata.distributions(name=self.address) if re.fullmatch(r"[\w.-]+", self.address) else ():
            if archives := [file for file in package.files or () if file.suffix == SUFFIX]:
                return Path(archives[0].locate())
        kinds = f"a {SUFFIX} file, a wheel, an installed package that holds a pack, or a git repository"
        raise NotFound(f"'{self.shown}' is not {kinds}")

    def _from_git(self, url: str) -> bytes:
        """Nothing is checked out, so no hook, filter or link of the repository has any effect."""
        if self.ref is not None and not _GIT_REF.fullmatch(self.ref):
            raise InvalidInput(f"'{self.ref}' is not the name of a branch, a tag or a commit")
        with tempfile.TemporaryDirectory(prefix="agentsd-") as folder:
            _git(folder, "init", "--bare", "--template=")
            _git(folder, "fetch", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", url, self.ref or "HEAD")
            lines = os.fsdecode(_git(folder, "ls-tree", "-r", "-l", "-z", "FETCH_HEAD")).split("\0")
            entries = {path: about.split() for about, _, path in (line.partition("\t") for line in lines)}
            found = [path for path in entries if path.endswith(SUFFIX) and self.path in (None, path)]
            if len(found) > 1:
                raise InvalidInput(f"{self.shown} holds several packs; choose with --path: {', '.join(found[:10])}")
            if not found:
                missing = self.path or f"{SUFFIX} file"
                raise NotFound(
                    f"{self.shown} has no {missing} at {self.ref or 'HEAD'}; commit what `platform pack` wrote"
                )
            mode, _, blob, size = entries[found[0]]
            if not mode.startswith("100"):
                raise Refused(f"{found[0]!r} is a link")
            if int(size) > MAX_ARCHIVE_BYTES:
                raise Refused(TOO_LARGE)
            return _git(folder, "cat-file", "blob", blob)


def _read(file: Path) -> bytes:
    if file.stat().st_size > MAX_ARCHIVE_BYTES:
        raise Refused(TOO_LARGE)
    return file.read_bytes()


def _git(folder: str, *arguments: str) -> bytes:
    environment = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    environment["GIT_ALLOW_PROTOCOL"] = "https:http:ssh:git:file"
    command = ["git", f"--git-dir={folder}", *arguments]
    try:
        done = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, env=environment, timeout=_GIT_SECONDS
        )
    except FileNotFoundError:
        raise NotFound("adding a pack from a repository needs git, which is not installed") from None
    except subprocess.TimeoutExpired:
        raise NotFound(f"git did not finish in {_GIT_SECONDS} seconds") from None
    if done.returncode:
        raise NotFound(
            f"git {arguments[0]} failed: {_without_credentials(done.stderr.decode(errors='replace').strip())}"
        )
    return done.stdout


def _without_credentials(text: str) -> str:
    return re.sub(r"(https?://)[^/\s]*@", r"\1", text)
