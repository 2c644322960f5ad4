"""The files that a run's tools made."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.errors import NotFound, unknown
from agentsd.contracts.events import Event
from agentsd.contracts.files import ARTIFACT_PREFIX
from agentsd.service.core import Core
from agentsd.store.runs import GetRun
from agentsd.store.timeline import RunEvents


class Artifact(Struct, frozen=True):
    artifact: str
    name: str
    media_type: str
    bytes: int
    run: str | None
    """The run that made it, which may be one that another called."""
    created_at: datetime


class ArtifactFile(Struct, frozen=True):
    name: str
    media_type: str
    content: bytes


class Artifacts:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def list(self, run_id: str, *, limit: int = 1000, after: str | None = None) -> Sequence[Artifact]:
        """The artifacts of a run, its callers and the runs it called, oldest first. `after` is the last name seen."""
        _, kept = await self._kept(run_id)
        if after is not None and after not in kept:
            raise NotFound(unknown("artifact", after, kept))
        start = 0 if after is None else [*kept].index(after) + 1
        return [*kept.values()][start : start + limit]

    async def get(self, run_id: str, name: str) -> ArtifactFile:
        """One artifact, with its content."""
        root, kept = await self._kept(run_id)
        if not (found := kept.get(name.removeprefix(ARTIFACT_PREFIX))):
            raise NotFound(unknown("artifact", name, kept))
        try:
            content = await asyncio.to_thread((self._core.folder.artifacts / root / found.name).read_bytes)
        except FileNotFoundError:
            raise NotFound(f"{found.name} is no longer in the state folder") from None
        return ArtifactFile(found.name, found.media_type, content)

    async def _kept(self, run_id: str) -> tuple[str, dict[str, Artifact]]:
        """The journal decides. A file that a call wrote just before a crash is not an artifact."""
        await self._core.current()
        root = (await self._core.store.ask(GetRun(run_id))).root
        kept: dict[str, Artifact] = {}
        for event in map(Event.of, await self._core.store.ask(RunEvents(root, types=(events.ARTIFACT_KEPT,)))):
            kept.setdefault(event.data["name"], Artifact(**event.data, run=event.run, created_at=event.at))
        return root, kept
