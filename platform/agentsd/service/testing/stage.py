"""What the tests of one revision start from: a store that is made once and copied, and folders of their own."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from agentsd.compiler.revision import Revision
from agentsd.memory.corpus import Corpus
from agentsd.reconciler.documents import files_between, keep_contents
from agentsd.reconciler.project import Project
from agentsd.service.core import Core
from agentsd.store.folder import StateFolder
from agentsd.store.revisions import AddRevision, RevisionRecord, StoredRevision
from agentsd.tools.plots import Plot
from agentsd.tools.territory import Territory

_GRACE = 1.0


class _Mirror(Territory):
    """Each declared workspace lies at its own path under a throwaway top, so agents share what they really share."""

    def __init__(self, top: Path, project: Project, state: Path, includes: Sequence[str]) -> None:
        self._top, self._original = top, project.root
        super().__init__(self._mirrored("."), state, project.states, includes)

    def workspace(self, plot: Plot) -> Path:
        return self._mirrored(plot.path) if plot.declared else super().workspace(plot)

    def _mirrored(self, path: str) -> Path:
        return self._top.joinpath(*Path(os.path.normpath(self._original / path)).parts[1:])


class Stage:
    def __init__(self, project: Project, folder: Path, includes: Sequence[str]) -> None:
        self._project = project
        self._folder = folder
        self._includes = includes
        self._numbers = count()
        self._seed = StateFolder(folder / "seed")

    @classmethod
    @asynccontextmanager
    async def built(
        cls, project: Project, revision: Revision, includes: Sequence[str], documents: Sequence[bytes], *, live: bool
    ) -> "AsyncIterator[Stage]":
        """`documents` are the contents of the revision's Knowledge, and of its skills' resources."""
        with tempfile.TemporaryDirectory(prefix="agentsd-test-") as folder:
            stage = cls(project, Path(folder).resolve(), includes)
            core = Core(project, server=False, state=stage._seed.path)
            try:
                await keep_contents(core.store, files_between(Revision({}), revision), documents)
                await core.store.ask(AddRevision(stage._stored(revision if live else _by_words(revision))))
                for name in revision.knowledge:
                    await core.shared(Corpus).level(name)
            finally:
                await core.close(_GRACE)
            yield stage

    @asynccontextmanager
    async def fresh(self) -> AsyncIterator[Core]:
        """A platform that has just applied the revision, with empty workspaces."""
        folder = self._folder / str(next(self._numbers))
        core = Core(self._project, server=False, state=folder / "state")
        try:
            core.folder.create()
            await asyncio.to_thread(shutil.copyfile, self._seed.database, core.folder.database)
            yield core
        finally:
            await core.close(_GRACE)
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    def territory(self, core: Core) -> Territory:
        return _Mirror(core.folder.path.with_name("files"), self._project, core.folder.path, self._includes)

    def _stored(self, revision: Revision) -> StoredRevision:
        record = RevisionRecord(
            number=1,
            digest=revision.digest,
            project="test",
            environment=self._project.environment,
            applied_at=datetime.now(UTC),
            applied_by="the test",
            how="test",
            commit=None,
            committed_at=None,
            dirty=False,
            summary="",
        )
        keys = (key for key in revision.resources if key.startswith(("Agent/", "Trigger/")))
        identities = {key: key.partition("/")[2] for key in keys}
        return StoredRevision(record, identities, list(self._includes), revision.to_json())


def _by_words(revision: Revision) -> Revision:
    """Its searches call no model, to embed or to rerank."""
    return Revision(
        {
            key: replace(it, spec=it.spec | {"recall": {"embedding": False}})
            if key.startswith(("Agent/", "Knowledge/"))
            else it
            for key, it in revision.resources.items()
        }
    )
