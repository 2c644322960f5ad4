"""A project in a temporary folder, used as people use one: through Python, the command line and a server."""

import asyncio
import itertools
import json
import os
import re
import subprocess
import textwrap
import time
from contextlib import asynccontextmanager

import httpx

from agentsd import Platform
from tests.support import forking

PATIENCE = 60


def _pauses():
    """They grow, since on a busy machine a condition that is asked often slows the work that it waits for."""
    return (min(0.003 * number, 0.05) for number in itertools.count(1))


def wait_for(condition, what="the condition"):
    """Poll until the function gives something true, and return that."""
    deadline, pauses = time.monotonic() + PATIENCE, _pauses()
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(next(pauses))
    return result


async def eventually(condition):
    """Like `wait_for`, without blocking the event loop. The function may be async."""
    pauses = _pauses()
    async with asyncio.timeout(PATIENCE):
        while True:
            result = condition()
            if result := await result if asyncio.iscoroutine(result) else result:
                return result
            await asyncio.sleep(next(pauses))


class Result(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)


class Server:
    def __init__(self, process, log, root):
        self.process = process
        self._log = log

        def started():
            assert process.poll() is None, self.log
            return re.search(r"serving .* on (http://\S+)", self.log)

        self.url = wait_for(started, "the server to start")[1]
        token = root / ".platform" / "token"
        self.token = token.read_text().strip() if token.exists() else ""
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        self.api = httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False)
        self.anonymous = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)

    @property
    def log(self):
        return self._log.read_text()

    def ended(self, run_id):
        """The run, once it has ended or waits."""

        def settled():
            run = self.api.get(f"/api/v1/runs/{run_id}").json()
            return run["status"] not in ("queued", "running") and run

        return wait_for(settled, f"the run {run_id}")

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Sandbox:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True)
        self._processes = []

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return file

    def manifests(self, text):
        return self.write("agents.d/main.yaml", text)

    def tools(self, source):
        """Declare the Toolset `t`. Its code finds `tool` imported, and `log(text)` adds a line to the ledger."""
        header = f"""
            import asyncio, os, time
            from pathlib import Path
            from agentsd import OutcomeUnknown, ToolContext, ToolError, tool

            HERE = Path({str(self.root)!r})

            def log(text):
                with open(HERE / "ledger", "a") as ledger:
                    ledger.write(f"{{text}}\\n")
                return (HERE / "ledger").read_text().splitlines().count(str(text))
        """
        self.write("tools/t.py", textwrap.dedent(header) + textwrap.dedent(source))
        self.write("agents.d/toolset.yaml", "{kind: Toolset, name: t, python: tools/t.py}")

    @property
    def ledger(self):
        """What the tools really did, kept outside the store."""
        file = self.root / "ledger"
        return file.read_text().splitlines() if file.exists() else []

    def open(self, **options):
        return Platform.open(self.root, **options)

    @asynccontextmanager
    async def applied(self, manifests=None):
        """The project opened in this process, with its files applied."""
        if manifests is not None:
            self.manifests(manifests)
        async with self.open() as platform:
            await platform.apply(await platform.plan())
            yield platform

    def spawn(self, *arguments, env=None, **options):
        arguments = ["-C", str(self.root), *map(str, arguments)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = forking.start(arguments, os.environ | (env or {}), text=True, **streams | options)
        self._processes.append(process)
        return process

    def cli(self, *arguments, code=0, env=None, input=None):
        """Run the command, and check its exit code (unless `code` is None) and that it shows no traceback."""
        process = self.spawn(*arguments, env=env, **({} if input is None else {"stdin": subprocess.PIPE}))
        stdout, stderr = process.communicate(input, PATIENCE)
        assert "Traceback" not in stderr, stderr
        assert code in (None, process.returncode), f"exit {process.returncode}\n{stdout}\n{stderr}"
        return Result(arguments, process.returncode, stdout, stderr)

    def serve(self, *arguments, env=None):
        log = self.root.parent / f"server-{len(self._processes)}.log"
        with log.open("w") as file:
            process = self.spawn("serve", "--port", 0, *arguments, env=env, stdout=file, stderr=file)
        return Server(process, log, self.root)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        done = subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self):
        """Commit everything, and return the commit's hash."""
        if not (self.root / ".git").exists():
            self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "Change the project")
        return self.git("rev-parse", "HEAD")

    def close(self):
        for process in self._processes:
            with process:
                process.kill()
