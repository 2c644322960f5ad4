"""The host of a server elsewhere, at work on the project's files here."""

import asyncio
from typing import TYPE_CHECKING, Any

from agentsd.api.checkout import RemoteApplied
from agentsd.api.connection import Connection
from agentsd.api.facades import Remote
from agentsd.reconciler.uploads import Upload

if TYPE_CHECKING:
    from agentsd.service.authoring.drafts import Proposal
    from agentsd.service.host import Chat


class RemoteHost(Remote):
    def __init__(self, connection: Connection, applied: RemoteApplied) -> None:
        super().__init__(connection, "host")
        self._applied = applied

    async def chat(self, message: str, **options: Any) -> "Chat":
        answer: Chat = await self._operation("chat")(message, **{"project": await self._checkout()} | options)
        return answer

    async def drafts(self, thread: str) -> "Proposal":
        """Against the files as they are now."""
        await self.share(thread, await self._checkout())
        proposal: Proposal = await self._operation("drafts")(thread)
        return proposal

    async def accept(self, thread: str, digest: str, *, watched: bool = False) -> "Proposal":
        from agentsd.service.authoring.accepting import write

        proposal, project = await self.drafts(thread), await self._applied.project()
        await asyncio.to_thread(write, project.root, proposal, digest, watched=watched)
        await self.drafts(thread)  # the server drops those that the files now have
        return proposal

    async def _checkout(self) -> Upload:
        from agentsd.service.authoring.overlay import checkout

        return await asyncio.to_thread(checkout, await self._applied.project())
