"""Where manifests come from: the project itself, or a pack. Each has its own files and vars, and sees no other's."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from agentsd.compiler.agent_skills import as_skill
from agentsd.compiler.cache import ParseCache
from agentsd.compiler.toolsets import Toolsets
from agentsd.contracts.values import JsonObject, digest, encode
from agentsd.manifests.diagnostics import Diagnostic, ProjectError
from agentsd.manifests.documents import SKILL_FILE, Document, SourceFile
from agentsd.manifests.files import SETTINGS_FILE, ProjectFiles
from agentsd.manifests.kinds import kind_of
from agentsd.manifests.lock import Lock
from agentsd.manifests.places import Problem


class Origin:
    def __init__(
        self, files: ProjectFiles, variables: JsonObject, locks: Sequence[Lock], cache: ParseCache, prefix: str = ""
    ) -> None:
        self.files = files
        self.vars = variables
        self.vars_digest = digest(encode(variables))
        """With the order of their keys, which a template can read."""
        self.problems: list[Diagnostic] = []
        self.remarks: list[Diagnostic] = []
        """Warnings that each reading finds anew, so that they need not keep the checks from being skipped."""
        self.toolsets = Toolsets(files, locks, cache, self.problems)
        self.unreadable: set[str] | None = set()
        """The words of what could not be parsed. None if a file could not even be read."""
        self._cache = cache
        self._prefix = prefix

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """With paths from the project's root. Of a pack, the remarks are for its author alone."""
        if not self._prefix:
            return self.problems + self.remarks
        return [replace(it, file=self._prefix + it.file) for it in self.problems]

    def report(self, document: Document, problems: Iterable[Problem]) -> None:
        self.problems += map(document.diagnose, problems)

    def documents(self, skill_folders: Iterable[str]) -> Iterator[Document]:
        """Those that say of which kind they are."""
        for path in dict.fromkeys((*self.files.manifests(), *self._skill_files(skill_folders))):
            text = None
            try:
                text = self.files.read_within(path)
                if text is None:
                    raise ProjectError([Diagnostic(file=path, message="this link leads to no file")])
                yield from list(self._documents_in(SourceFile(path, text)))
            except ProjectError as error:
                self.problems += error.diagnostics
                self._note_unreadable(text)

    def _skill_files(self, folders: Iterable[str]) -> Iterator[str]:
        for folder in folders:
            if not (found := self.files.skill_files(folder)):
                message = f"there is no {SKILL_FILE} in or below '{folder}', which `skill_folders` lists"
                self.remarks.append(Diagnostic(severity="warning", file=SETTINGS_FILE, message=message))
            yield from found

    def _documents_in(self, file: SourceFile) -> Iterator[Document]:
        for index, data in enumerate(self._cache.documents(file)):
            document = Document(file, index, data)
            if file.is_skill_file:
                skill, warnings = as_skill(document)
                self.remarks += map(document.diagnose, warnings)
                yield skill
            elif isinstance(kind := kind_of(data), Problem):
                self._note_unreadable(encode(data))
                self.report(document, [kind])
            else:
                yield document

    def _note_unreadable(self, text: str | None) -> None:
        if text is None:
            self.unreadable = None
        elif self.unreadable is not None:
            self.unreadable.update(re.findall(r"[\w-]+", text))
