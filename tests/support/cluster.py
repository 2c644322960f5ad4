"""Temporal's real server, and a project whose runs go through it to workers."""

import asyncio
import shutil
import subprocess
from contextlib import asynccontextmanager, suppress

import httpx
import pytest

from agentsd.reconciler.project import Project
from agentsd.server.serve import listen, serve
from tests.support.chaos import steady_port
from tests.support.sandbox import PATIENCE, Sandbox, wait_for


class Temporal:
    """With `durable`, it keeps its state in a file, and can be killed and started again."""

    def __init__(self, folder, *, durable=False):
        self._program = shutil.which("temporal") or pytest.skip("temporal is not on PATH")
        self._log = folder / "temporal.log"
        self._options = ["--db-filename", str(folder / "temporal.db")] if durable else []
        self.port = steady_port()
        self.target = f"127.0.0.1:{self.port}"
        self.url = f"temporal://{self.target}"

    def start(self):
        command = [self._program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(self.port)]
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*command, *self._options], stdout=log, stderr=log)

        def started():
            assert self.process.poll() is None, self._log.read_text()
            return self.target in self._log.read_text() or f"localhost:{self.port}" in self._log.read_text()

        wait_for(started, "Temporal to start")
        return self

    def command(self, *arguments):
        subprocess.run([self._program, *arguments, "--address", self.target], check=True, capture_output=True)

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()


@asynccontextmanager
async def running(coroutine):
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


class Cluster(Sandbox):
    """What is opened or served is a server on Temporal, with one worker unless told otherwise. Each worker has an
    empty folder of its own."""

    def __init__(self, root, temporal, options=""):
        super().__init__(root)
        self.engine = temporal.url + options
        self.url = self.token = None
        self._port = steady_port()
        self._homes = 0
        self.server, self.workers = None, []

    def _home(self):
        self._homes += 1
        (home := self.root.parent / f"{self.root.name}-worker-{self._homes}").mkdir()
        return home

    @asynccontextmanager
    async def open(self, *, workers=1, **options):
        async with super().open(**options | {"server": True, "engine": self.engine}) as platform:
            with listen("127.0.0.1", 0) as listener:
                self.url, self.token = f"http://127.0.0.1:{listener.getsockname()[1]}", platform.core.folder.token()
                async with running(serve(platform, listener)), self._workers(workers):
                    async with httpx.AsyncClient(trust_env=False, timeout=PATIENCE) as probe:
                        await probe.get(f"{self.url}/healthz")
                    yield platform

    @asynccontextmanager
    async def _workers(self, count):
        if count:
            async with self.worker(with_secrets=True), self._workers(count - 1):
                yield
        else:
            yield

    def worker(self, *labels, with_secrets=False, url=None, **options):
        """One in this process, for as long as the block lasts."""
        from agentsd.service.worker import work  # Temporal's client is slow to import

        home = self._home()
        if with_secrets:
            (home / ".env").symlink_to(self.root / ".env")
        return running(work(Project(home), self.engine, url or self.url, token=self.token, labels=labels, **options))

    def serve(self, *arguments, env=None, workers=1):
        """A server that is started again listens where it did, so its workers find it."""
        self.server = super().serve("--engine", self.engine, "--port", self._port, *arguments, env=env)
        self.url, self.token = self.server.url, self.server.token
        while sum(worker.poll() is None for worker in self.workers) < workers:
            self.spawn_worker(env=env)
        self.server.workers = self.workers
        return self.server

    def spawn(self, *arguments, **options):
        assert self.server or arguments[0] not in ("run", "resume"), "with no server, it would not use Temporal"
        return super().spawn(*arguments, **options)

    def spawn_worker(self, *arguments, env=None):
        """A process. Its `log` is a path."""
        home = self._home()
        command = ["-C", home, "worker", "--engine", self.engine, "--server", self.url, *arguments]
        with (home / "log").open("w") as log:
            process = self.spawn(*command, env={"PLATFORM_TOKEN": self.token} | (env or {}), stdout=log, stderr=log)
        process.log = home / "log"
        self.workers.append(process)
        return process
