"""A project as it is sent to a server: packed from one folder, and laid out in another for as long as it is needed."""

import asyncio
import re
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec import Struct

from agentsd.compiler.cache import ParseCache
from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.manifests.files import FOLDERS, LOCK_FILE, ProjectFiles
from agentsd.manifests.lock import Lock
from agentsd.reconciler import git
from agentsd.reconciler.project import Project

MAX_FILES = 20_000
MAX_PATH_PARTS = 32


class Upload(Struct, frozen=True, forbid_unknown_fields=True):
    """A project: by path, its texts and the bytes of its documents, resources and packs; and its place in git."""

    files: dict[str, str]
    documents: dict[str, bytes] = {}
    environment: str | None = None
    """If it is given, a server of another environment refuses the files."""
    source: git.Source = git.Source()


def pack(project: Project, *, checked: bool = True) -> Upload:
    """The files that compiling reads, and no others. If `checked`, raises ProjectError if they have errors."""
    readings: list[ProjectFiles] = []
    project.compile(on_read=readings.append) if checked else project.draft(readings.append)
    read, again = readings[-1], ProjectFiles(project.root)
    documents = {path: (project.root / path).read_bytes() for path in read.digests}
    texts = ((path, again.read(path)) for path in (*read.manifests(), *read.includes) if path not in documents)
    files = {path: text for path, text in texts if text is not None}
    if not read.unchanged():
        raise Conflict("the project's files changed while they were read; try again")
    source = git.source_of(project.root, [*FOLDERS, *(path for path in read.includes if path != LOCK_FILE), *documents])
    return Upload(files, documents, project.environment, source)


class UploadedProject(Project):
    """It leaves nothing behind. The lock that would be written is kept for the sender."""

    def __init__(self, root: str, environment: str) -> None:
        super().__init__(root, environment)
        self._cache = ParseCache()
        self.new_lock: Lock | None = None

    def save_lock(self, lock: Lock) -> bool:
        self.new_lock = lock
        return True


@asynccontextmanager
async def unpacked(upload: Upload, environment: str) -> AsyncIterator[UploadedProject]:
    if upload.environment not in (None, environment):
        raise Conflict(
            f"this server serves the environment '{environment}', not '{upload.environment}', so nothing was changed"
        )
    if len(upload.files) + len(upload.documents) > MAX_FILES:
        raise InvalidInput(f"an upload has at most {MAX_FILES:,} files")
    if upload.source.commit is not None and not re.fullmatch("[0-9a-f]{40,64}", upload.source.commit):
        raise InvalidInput("`source.commit` is the whole hash of a git commit")
    root = tempfile.mkdtemp(prefix="agentsd-upload-")
    try:
        await asyncio.to_thread(_write, upload, Path(root))
        yield UploadedProject(root, environment)
    finally:
        await asyncio.to_thread(shutil.rmtree, root, ignore_errors=True)


def _write(upload: Upload, root: Path) -> None:
    """Only plain files are made, so no path can lead through a link."""
    for path, content in ({path: text.encode() for path, text in upload.files.items()} | upload.documents).items():
        parts = path.split("/")
        if "\0" in path or len(parts) > MAX_PATH_PARTS or {"", ".", ".."}.intersection(parts):
            raise InvalidInput(f"{path!r:.200} is not a plain path within the project, such as agents.d/a.yaml")
        if not ProjectFiles(root).is_own(path):
            raise InvalidInput(f"{path!r:.200} holds a project's secrets or state, and cannot be uploaded")
        try:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            with (root / path).open("xb") as file:
                file.write(content)
        except OSError as error:
            raise InvalidInput(f"{path!r:.200} cannot be a file of the project: {error.strerror}") from None
