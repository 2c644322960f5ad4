"""`platform worker`: a process that executes a server's runs, and keeps nothing of its own."""

import asyncio
import logging
import re
import secrets
import shutil
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.runs import WORKER_CONCURRENCY
from agentsd.contracts.servers import is_sendable, socket_url
from agentsd.contracts.waiting import race
from agentsd.engines.deployments import Deployment
from agentsd.engines.mirror.files import WorkerFiles
from agentsd.engines.temporal.address import Address
from agentsd.engines.temporal.polling import Polling
from agentsd.engines.temporal.worker import WorkerEngine
from agentsd.reconciler.project import Project
from agentsd.service.core import Core
from agentsd.service.platform import GRACE
from agentsd.store.folder import WORKER, FileLock, StateFolder
from agentsd.store.secrets import Secrets
from agentsd.store.store import Store
from agentsd.store.worker_link import Dismissed, WorkerLink
from agentsd.store.workers import PATH, Hello

_log = logging.getLogger("agentsd.worker")


class WorkerCore(Core):
    """One lease's worth of a worker. Its folder holds only what can be fetched again."""

    def __init__(self, project: Project, state: Path, server: str, token: str | None, labels: Sequence[str]) -> None:
        super().__init__(project, server=False)
        self.server = server
        self.token = (token or self.secrets.get("PLATFORM_TOKEN") or "").strip()
        if not is_sendable(self.token):
            raise InvalidInput("set PLATFORM_TOKEN to one of the server's tokens, with the scope `admin`")
        self.secrets.hide(self.token)
        self._labels = list(labels)
        name = f"{WORKER}{re.sub('[^A-Za-z0-9.-]', '-', socket.gethostname())[:63]}-{secrets.token_hex(4)}"
        hello = Hello(name, version("agentsd"), self._labels, None)
        self.link = WorkerLink(socket_url(server, PATH), self.token, hello, self.secrets.fingerprints)
        self.folder = _private_folder(state, name)
        self._files = WorkerFiles(server, self.token, self.folder)

    @cached_property
    def store(self) -> Store:
        return Store(self.folder, link=self.link)

    @cached_property
    def engine(self) -> WorkerEngine:
        engine = WorkerEngine(self, self.deployments, self._labels)
        engine.borrow_files(self._files)
        return engine

    async def live(self) -> Deployment | None:
        return self.deployments.known or await self.deployments.latest()

    async def close(self, grace: float) -> None:
        try:
            if not self.link.ended.done():
                await self.engine.drain(grace)
            await asyncio.to_thread(self.link.close)
            await self.engine.abandon()
            await self._files.aclose()
            await super().close(0)
        finally:
            await asyncio.to_thread(shutil.rmtree, self.folder.path, ignore_errors=True)
            self.folder.holder_lock.release()


async def work(
    project: Project,
    engine: str,
    server: str,
    *,
    token: str | None = None,
    labels: Sequence[str] = (),
    concurrency: int = WORKER_CONCURRENCY,
    state: Path | None = None,
    on_secrets: Callable[[Secrets], None] = lambda _: None,
) -> None:
    """Until cancelled, which lets the calls under way end and hands their runs back. `on_secrets` is handed
    what a log must hide."""
    address = Address.of(engine)
    labels = sorted(set(labels))
    for label in labels:
        if not re.fullmatch("[a-z0-9_-]+", label):
            raise InvalidInput(f"a label is lowercase letters, digits, - and _, unlike '{label}'")
    while True:
        core = WorkerCore(project, state or project.state, server, token, labels)
        on_secrets(core.secrets)
        try:
            await _serve_out_lease(core, address, labels, concurrency)
        except Dismissed as error:
            _log.warning("%s; it starts afresh", error)


async def _serve_out_lease(core: WorkerCore, address: Address, labels: Sequence[str], concurrency: int) -> None:
    polling = Polling(core.engine, core.link, address, labels, concurrency)

    async def outlast_link() -> None:
        raise await asyncio.shield(asyncio.wrap_future(core.link.ended))

    try:
        await race(outlast_link(), polling.run(core.folder.owner, core.secrets.setting), core.engine.keep_current())
    finally:
        polling.stop_soon()
        await core.close(GRACE)
        await polling.stop()


def _private_folder(state: Path, name: str) -> StateFolder:
    """Those of workers that were killed are removed on the way."""
    StateFolder(state).create()
    for lock in state.glob("workers/*/holder.lock"):
        with suppress(FileNotFoundError):  # another worker may be removing it too
            if lock.stat().st_size and not FileLock(lock).held:
                shutil.rmtree(lock.parent, ignore_errors=True)
    folder = StateFolder(state / "workers" / name)
    folder.owner = name
    folder.create()
    folder.holder_lock.acquire()
    (folder.path / "holder.lock").write_text(name)
    return folder
