"""A thread's drafts: keeping them, and working out what they would do to the project."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from difflib import unified_diff

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentsd.compiler.project import Compiled
from agentsd.contracts.values import digest
from agentsd.manifests.diagnostics import Diagnostic, ProjectError
from agentsd.manifests.files import FOLDERS, ProjectFiles
from agentsd.reconciler.plan import Plan
from agentsd.reconciler.project import Project
from agentsd.reconciler.reconciler import Reconciler
from agentsd.reconciler.uploads import Upload, unpacked
from agentsd.service.authoring import limits
from agentsd.service.authoring.overlay import DraftedProject, is_manifest
from agentsd.service.core import Core
from agentsd.store.drafts import ChangeDrafts, Draft, ReadCheckout, ReadDrafts


class DraftedFile(Draft, frozen=True):
    diff: str
    """How it differs from the project's file, as a unified diff."""


class Proposal(Struct, frozen=True, kw_only=True):
    """A thread's drafts, and what they would do."""

    thread: str
    digest: str
    """Names these very files and this permission diff, for accepting them."""
    files: list[DraftedFile]
    errors: list[Diagnostic]
    plan: Plan | None
    """What applying the project would change, were they in it. There is none while there are errors."""
    watched: bool = False
    """A server watches the project's files, and may apply these as soon as they are written."""


def fingerprint(text: str | None) -> str | None:
    return None if text is None else digest(text)


class Desk:
    """The drafts of one thread, and the project that they are for."""

    def __init__(self, core: Core, thread: str, project: Project, drafts: Sequence[Draft]) -> None:
        self._core = core
        self._thread = thread
        self.project = project
        self.drafts = {it.path: it for it in drafts}

    @classmethod
    @asynccontextmanager
    async def open(cls, core: Core, thread: str) -> "AsyncIterator[Desk]":
        """The project is the one that a client sent for the thread, or else the one here."""
        drafts, sent = await core.store.ask(ReadDrafts(thread)), await core.store.ask(ReadCheckout(thread))
        if sent is None:
            yield await cls(core, thread, core.project, drafts)._tidied()
        else:
            async with unpacked(msgspec.json.decode(sent, type=Upload), core.project.environment) as project:
                yield await cls(core, thread, project, drafts)._tidied()

    async def _tidied(self) -> "Desk":
        """A draft that the project has word for word is one no more. This is how accepting ends it."""
        if done := [it for it in self.drafts.values() if self.original(it.path) == it.content]:
            await self._change([], done)
        return self

    async def _change(self, keep: list[Draft], drop: list[Draft]) -> None:
        await self._core.store.ask(ChangeDrafts(self._thread, keep, drop))
        self.drafts = {path: it for path, it in self.drafts.items() if it not in drop} | {it.path: it for it in keep}

    def original(self, path: str) -> str | None:
        files = ProjectFiles(self.project.root)
        return files.read(path) if files.is_own(path) else None

    @property
    def drafted(self) -> DraftedProject:
        return DraftedProject(self.project, {path: it.content for path, it in self.drafts.items()})

    async def write(self, contents: Mapping[str, str | None]) -> None:
        """All of them or, if one may not be drafted, none. None withdraws a draft."""
        texts = {path: text.replace("\r\n", "\n") for path, text in contents.items() if text is not None}
        limits.check_paths(self.project.root, self.drafts.keys() - contents.keys() | texts.keys())
        keep = await asyncio.to_thread(lambda: [self._checked(path, text) for path, text in texts.items()])
        await self._change(keep, [self.drafts[path] for path in contents.keys() - texts.keys() if path in self.drafts])
        await self._tidied()

    def _checked(self, path: str, text: str) -> Draft:
        limits.check_content(path, text, original := self.original(path))
        return Draft(path, text, fingerprint(original))

    def compile(self) -> Compiled:
        """The project with the drafts in it. Raises ProjectError with all that keeps them from being accepted."""
        originals, drafted = {path: self.original(path) for path in self.drafts}, self.drafted
        errors = [
            Diagnostic(file=path, message="this file has changed since it was drafted", hint="draft it again")
            for path, it in self.drafts.items()
            if it.replaces != fingerprint(originals[path])
        ]
        if self.drafts:
            before, file = DraftedProject(self.project, {}).survey(), next(filter(is_manifest, self.drafts), FOLDERS[0])
            errors += limits.new_code(before.revision, drafted.survey().revision, file)
        try:
            compiled = drafted.compile()
        except ProjectError as error:
            raise ProjectError([*errors, *error.diagnostics]) from None
        if errors := [*errors, *limits.real_tests(compiled, originals)]:
            raise ProjectError(errors)
        return compiled

    async def propose(self) -> Proposal:
        core, plan, errors = self._core, None, []
        try:
            await asyncio.to_thread(self.compile)
            plan = replace(await Reconciler(self.drafted, core, core.secrets, core.sources).plan(), target=None)
        except ProjectError as error:
            errors = error.diagnostics
        drafts = [self.drafts[path] for path in sorted(self.drafts)]
        files = await asyncio.to_thread(lambda: [_compared(it, self.original(it.path)) for it in drafts])
        named = digest([drafts, plan and plan.permissions_digest])[:32]
        return Proposal(thread=self._thread, digest=named, files=files, errors=errors, plan=plan)


def _compared(draft: Draft, original: str | None) -> DraftedFile:
    before = "/dev/null" if original is None else draft.path
    lines = unified_diff(_lines(original), _lines(draft.content), before, draft.path, lineterm="")
    return DraftedFile(draft.path, draft.content, draft.replaces, "\n".join(lines))


def _lines(text: str | None) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
