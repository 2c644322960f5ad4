"""The visual skill editor's use cases. A draft travels with each call, and only `save` changes anything."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from agentsd.compiler.cache import ParseCache
from agentsd.compiler.project import read_settings
from agentsd.compiler.revision import Revision, resource_key
from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject, decode
from agentsd.engines.deployments import Deployment
from agentsd.manifests.diagnostics import Diagnostic, ProjectError
from agentsd.manifests.editing.document import EditedDocument, as_read
from agentsd.manifests.editor import schema_files
from agentsd.manifests.files import FOLDERS, MAX_FILE_BYTES, ProjectFiles
from agentsd.manifests.places import value_at
from agentsd.reconciler.plan import compare
from agentsd.reconciler.project import Project
from agentsd.reconciler.uploads import Upload, unpacked
from agentsd.service.authoring import accepting, limits, reference
from agentsd.service.authoring.drafts import Desk, Proposal, fingerprint
from agentsd.service.authoring.overlay import DraftedProject, is_manifest
from agentsd.service.core import Core
from agentsd.service.editing import sources
from agentsd.service.editing.edits import Edit, EditedSkill, StepLink
from agentsd.service.editing.findings import SkillFinding, placed
from agentsd.service.editing.sources import SkillDraft, SkillSource
from agentsd.service.reloads import Reloads
from agentsd.store.drafts import Draft

_T = TypeVar("_T")
_MAX_EDITS = 100
_NO_FILES = "this server has no project files"


class SkillView(Struct, frozen=True):
    draft: SkillDraft
    skill: JsonObject
    """As it is written, with `{file: PATH}` and vars left in place."""
    links: list[StepLink]


class SkillForms(Struct, frozen=True):
    schema: JsonObject
    """The JSON Schema of a Skill."""
    tools: list[ToolSpec]


class Editor:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._cache = ParseCache()
        self._schema: JsonObject = {}
        self._texts: dict[str, str] = {}
        self._drafted = DraftedProject(core.project, self._texts)
        """One for all calls, so that a keystroke compiles only what it changed."""
        self._turn = threading.Lock()

    async def open(self, name: str) -> SkillSource:
        """A skill's file, for editing. If there is no such skill, it is the start of one."""
        fileless = await self._stand_in() is not None
        source = await self._overlaid(None, lambda project: sources.find(project, name, self._cache, fileless))
        return replace(source, unsavable=_NO_FILES) if fileless else source

    async def skills(self) -> list[str]:
        """The names of the skills in the project's own YAML files, applied or not."""
        return await self._overlaid(
            None, lambda project: sorted({name for name, _, _ in sources.written_skills(project.root, self._cache)})
        )

    async def forms(self) -> SkillForms:
        """What the editor makes its forms from: the schema of a Skill, and each tool that the project could call."""
        tools = await self._overlaid(None, lambda project: list(reference.catalog(project.draft()).values()))
        self._schema = self._schema or decode((await asyncio.to_thread(schema_files))["skill.json"])
        return SkillForms(self._schema, tools)

    async def edit(self, draft: SkillDraft, edits: Sequence[Edit] = ()) -> SkillView:
        """The draft with the edits made, all or none. Only the lines that must change do, and nothing is written."""
        if len(edits) > _MAX_EDITS:
            raise InvalidInput(f"send at most {_MAX_EDITS} edits at a time")

        def work() -> SkillView:
            document, files = _document(draft), ProjectFiles(self._core.project.root)
            settings = read_settings(files, ParseCache())
            chosen = settings.environments.get(self._core.project.environment)
            skill = EditedSkill(document, files, settings.vars | (chosen.vars if chosen else {}))
            for edit in edits:
                skill.apply(edit)
            return SkillView(replace(draft, content=document.saved), document.data, skill.links())

        return await asyncio.to_thread(work)

    async def check(self, draft: SkillDraft) -> list[SkillFinding]:
        """The errors and warnings of the project with the draft laid over it."""
        await asyncio.to_thread(_document, draft)
        return await self._overlaid(draft, lambda project: placed(_diagnostics(project), draft))

    async def review(self, draft: SkillDraft) -> Proposal:
        """The draft's diff, with the project's errors or else its plan."""
        core, read = self._core, Draft(draft.path, as_read(draft.content), draft.replaces)
        name = str((await asyncio.to_thread(_document, draft)).data.get("name"))
        if live := await self._stand_in():
            return await self._review_against(live, name, read)
        proposal = await Desk(core, name, core.project, [read]).propose()
        return replace(proposal, watched=await core.shared(Reloads).latest() is not None)

    async def save(self, draft: SkillDraft, digest: str, *, watched: bool = False) -> SkillDraft:
        """Write the draft, if its review has that digest and its file is as it was loaded. Gives the draft as saved.

        This applies nothing. A server with `--watch` would, so it is then refused unless `watched` is set.
        """
        root = self._core.project.root
        limits.check_paths(root, [draft.path])
        if reason := _NO_FILES if await self._stand_in() else sources.unsavable(root, draft.path):
            raise Conflict(f"{reason}; copy or download the YAML")
        proposal = await self.review(draft)
        exact = replace(proposal, files=[replace(proposal.files[0], content=draft.content)])
        await asyncio.to_thread(accepting.write, root, exact, digest, watched=watched)
        return replace(draft, replaces=fingerprint(as_read(draft.content)))

    async def _stand_in(self) -> Deployment | None:
        """What is applied, if the server has no files."""
        has_files = await asyncio.to_thread(ProjectFiles(self._core.project.root).manifests)
        return None if has_files else await self._core.live()

    def _files_of(self, live: Deployment) -> AbstractAsyncContextManager[Project]:
        environment = self._core.project.environment
        return unpacked(Upload(sources.stand_ins(live.revision, environment), environment=environment), environment)

    async def _overlaid(self, draft: Draft | None, work: Callable[[Project], _T]) -> _T:
        """Does the work in a thread, on the project with the draft in it."""
        texts = {draft.path: as_read(draft.content)} if draft else {}
        if live := await self._stand_in():
            async with self._files_of(live) as project:
                return await asyncio.to_thread(work, DraftedProject(project, texts))

        def in_turn() -> _T:
            with self._turn:
                self._texts.clear()
                self._texts.update(texts)
                return work(self._drafted)

        return await asyncio.to_thread(in_turn)

    async def _review_against(self, live: Deployment, name: str, draft: Draft) -> Proposal:
        """Without files, the plan is that of changing this one skill in what is applied."""
        async with self._files_of(live) as project:
            replaces = fingerprint(ProjectFiles(project.root).read(draft.path))
            desk = Desk(self._core, name, project, [replace(draft, replaces=replaces)])
            if (proposal := await desk.propose()).errors:
                return proposal
            drafted = (await asyncio.to_thread(desk.drafted.draft)).resources
        edited = {key: it for key, it in drafted.items() if key == resource_key("Skill", name)}
        after = Revision(drafted | live.revision.resources | edited)
        plan = await asyncio.to_thread(compare, live.revision, after, {}, project.environment, live.number)
        return replace(proposal, plan=plan)


def _diagnostics(project: Project) -> list[Diagnostic]:
    try:
        return project.compile().warnings
    except ProjectError as error:
        return error.diagnostics


def _document(draft: SkillDraft) -> EditedDocument:
    if len(draft.content.encode()) > MAX_FILE_BYTES:
        raise InvalidInput(f"the file is larger than {MAX_FILE_BYTES >> 20} MiB")
    parts = draft.path.split("/")
    if not (is_manifest(draft.path.lower()) and draft.path.isprintable() and parts[0] in FOLDERS and ".." not in parts):
        raise InvalidInput("a draft's path is that of a .yaml file under agents.d/ or skills.d/")
    document = EditedDocument(draft.path, draft.content, draft.document)
    if value_at(document.data, ("kind",)) != "Skill":
        raise InvalidInput(f"document {draft.document} of {draft.path} is not a Skill")
    return document
