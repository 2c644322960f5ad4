"""A project with drafts laid over its files. Nothing is written, and none of its code runs."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentsd.compiler.cache import ParseCache
from agentsd.compiler.project import Compilation
from agentsd.compiler.revision import Revision
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.files import LOCK_FILE, MAX_TEXT_BYTES, ProjectFiles
from agentsd.manifests.lock import Lock
from agentsd.reconciler.project import Project
from agentsd.reconciler.uploads import Upload, pack


def is_manifest(path: str) -> bool:
    return path.endswith((".yaml", ".yml"))


class _Overlaid(ProjectFiles):
    def __init__(self, root: Path, drafts: Mapping[str, str]) -> None:
        super().__init__(root)
        self._drafts = drafts

    def manifests(self) -> list[str]:
        return list(dict.fromkeys([*super().manifests(), *filter(is_manifest, self._drafts)]))

    def read(self, path: str, limit: int = MAX_TEXT_BYTES) -> str | None:
        return self._drafts[path] if path in self._drafts else super().read(path, limit)


class Survey(NamedTuple):
    revision: Revision
    """As much as can be read, unchecked."""
    paths: list[str]
    """The manifests, and the settings, prompts and code that they lead to."""


class DraftedProject(Project):
    def __init__(self, project: Project, drafts: Mapping[str, str]) -> None:
        super().__init__(project.root, project.environment)
        self._cache = ParseCache()
        self._drafts = drafts

    def _compilation(self, files: ProjectFiles, lock: Lock | None) -> Compilation:
        return super()._compilation(_Overlaid(self.root, self._drafts), lock)

    def survey(self) -> Survey:
        """It works on files that have errors."""
        files, revision = _Overlaid(self.root, self._drafts), Revision({})
        with suppress(ProjectError):
            revision = Compilation(files, self.environment, self._cache).revision
        present = (path for path in (*files.manifests(), *files.includes) if (self.root / path).is_file())
        return Survey(revision, sorted({*filter(files.is_own, present), *self._drafts}))


def checkout(project: Project) -> Upload:
    """The project for a server's host to work on, even if it is empty or has errors."""
    with suppress(ProjectError):
        return pack(project)
    files, paths = ProjectFiles(project.root), DraftedProject(project, {}).survey().paths
    return Upload({path: files.read(path) or "" for path in paths}, environment=project.environment)


def readable(survey: Survey) -> list[str]:
    """The lock is generated and long, and its tools are in the catalog."""
    return [path for path in survey.paths if path != LOCK_FILE]
