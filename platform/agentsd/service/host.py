"""Talking to the built-in host, and accepting what it drafts."""

import asyncio
import secrets

from msgspec import Struct
from msgspec.structs import replace

from agentsd.compiler.revision import Revision
from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.contracts.runs import Origin, Run, Task
from agentsd.contracts.values import encode
from agentsd.engines.hosting import HOST, HostDeployment
from agentsd.engines.intake import check_label, check_request
from agentsd.reconciler.uploads import Upload, unpacked
from agentsd.service.authoring import accepting, manifests
from agentsd.service.authoring.drafts import Desk, Proposal
from agentsd.service.authoring.overlay import DraftedProject
from agentsd.service.core import Core
from agentsd.service.reloads import Reloads
from agentsd.service.repeats import Repeats
from agentsd.service.runs import Runs
from agentsd.store.drafts import ChangeDrafts, KeepCheckout, ReadCheckout, ReadDrafts


class Chat(Struct, frozen=True):
    """What came of a message to the host."""

    thread: str
    reply: str | None
    """None unless the run has succeeded."""
    run: Run
    drafts: Proposal | None
    """None if the thread has no drafts, or the run was not waited for."""


class Host:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._runs = Runs(core)
        self._own: Revision | None = None

    async def chat(
        self,
        message: str,
        *,
        thread: str | None = None,
        model: str | None = None,
        wait: bool = True,
        project: Upload | None = None,
    ) -> Chat:
        """Send the host a message, on a new thread unless one is named. It drafts files, and changes none.

        Without `wait` the answer comes once the run is on disk: follow its events, and then get the thread's drafts.
        `model` is a Model's name or a litellm id. `project` is the files to work on, in place of the server's own.
        """
        if not message.strip():
            raise InvalidInput("say what you want of the host")
        thread = f"host-{secrets.token_hex(4)}" if thread is None else thread
        deployment = await self._deployment(model)
        origin = Origin(agent=HOST, revision=deployment.number, thread=thread, stream=not wait)
        check_request(deployment, origin, Task(message=message))
        if project and not self._core.shared(Repeats).earlier_run():
            await self.share(thread, project)
        run = await self._runs.queue(deployment, origin, Task(message=message))
        thread = run.thread or thread  # a repeated request has that of the first
        if not wait:
            return Chat(thread, None, run, None)
        run, proposal = await self._runs.finish(run.id), await self.drafts(thread)
        return Chat(thread, run.output, run, proposal if proposal.files else None)

    async def _deployment(self, model: str | None) -> HostDeployment:
        core = self._core
        self._own = self._own or (await asyncio.to_thread(manifests.compilation)).revision
        live = await core.live()
        source = live.revision if live else (await asyncio.to_thread(DraftedProject(core.project, {}).survey)).revision
        applied = live or core.deployments.blank
        revision = manifests.fitted(self._own, applied.revision, source, model)
        return HostDeployment(revision.to_json(), applied, core.deployments.site, core.folder.path)

    async def share(self, thread: str, project: Upload) -> None:
        """Give the host the files that a thread's drafts are for, in place of the server's own."""
        check_label("thread", thread)
        async with unpacked(project, self._core.project.environment):  # this checks them
            await self._core.store.ask(KeepCheckout(thread, encode(project)))

    async def drafts(self, thread: str) -> Proposal:
        """The files that the host has drafted on a thread, with their errors or else their plan."""
        check_label("thread", thread)
        async with Desk.open(self._core, thread) as desk:
            proposal = await desk.propose()
        return replace(proposal, watched=await self._core.shared(Reloads).latest() is not None)

    async def accept(self, thread: str, digest: str, *, watched: bool = False) -> Proposal:
        """Write a thread's drafts into the project, all or none, if they are the ones with that digest.

        This applies nothing. A server with `--watch` would, so it is then refused unless `watched` is set.
        """
        proposal = await self.drafts(thread)
        if await self._core.store.ask(ReadCheckout(thread)):
            raise Conflict(f"the drafts of the thread '{thread}' are for a client's files; accept them there")
        await asyncio.to_thread(accepting.write, self._core.root, proposal, digest, watched=watched)
        await self._core.store.ask(ChangeDrafts(thread, [], list(proposal.files)))
        return proposal

    async def discard(self, thread: str) -> None:
        """Drop a thread's drafts. Its conversation stays."""
        check_label("thread", thread)
        await self._core.store.ask(ChangeDrafts(thread, [], await self._core.store.ask(ReadDrafts(thread))))

    async def manifests(self) -> dict[str, str]:
        """The text of the host's own manifests and prompts, by path."""
        return await asyncio.to_thread(manifests.texts)
