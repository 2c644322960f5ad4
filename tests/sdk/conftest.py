"""Builds the TypeScript SDK from the API as it is now, and installs it beside the programs that use it."""

import asyncio
import fcntl
import json
import os
import re
import shutil
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

from agentsd.api.openapi import document
from tests.support.sandbox import PATIENCE

SDK = Path(__file__).parents[2] / "sdk" / "typescript"
ADDRESS_IN_THE_README = '"http://127.0.0.1:8000"'


def call(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install():
    """In the checkout, so that later sessions need no registry."""
    with (SDK / "package-lock.json").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        installed = SDK / "node_modules" / ".package-lock.json"
        if not installed.exists() or installed.stat().st_mtime < os.fstat(lock.fileno()).st_mtime:
            call("npm", "ci", "--no-audit", "--no-fund", cwd=SDK)


def build(folder):
    install()
    package = folder / "agentsd"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(SDK, package, ignore=shutil.ignore_patterns("node_modules", "dist", "generated"))
    (package / "node_modules").symlink_to(SDK / "node_modules")
    (folder / "openapi.json").write_text(json.dumps(document()))
    call("npm", "run", "build", "--", folder / "openapi.json", cwd=package)

    shutil.copytree(Path(__file__).with_name("programs"), folder, dirs_exist_ok=True)
    (folder / "package.json").write_text('{"type": "module"}')
    (folder / "node_modules").mkdir()
    (folder / "node_modules" / "agentsd").symlink_to(package)
    (folder / "node_modules" / "@types").symlink_to(SDK / "node_modules" / "@types")
    examples = re.findall(r"```ts\n(.*?)```", (SDK / "README.md").read_text(), re.DOTALL)
    examples += re.findall(r"```ts\n(.*?)```", (SDK.parents[1] / "docs/protocols.md").read_text(), re.DOTALL)
    for name, text in zip(("client", "harness", "protocols"), examples, strict=True):
        (folder / f"readme-{name}.ts").write_text(text.replace(ADDRESS_IN_THE_README, "process.argv[2]"))
    options = ["--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2024", "--types", "node"]
    call(SDK / "node_modules" / ".bin" / "tsc", *options, *folder.glob("*.ts"), cwd=folder)


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """Type-checked and compiled once, whichever of pytest-xdist's workers comes first."""
    if not shutil.which("node") or int(call("node", "--version", cwd=SDK)[1:].split(".")[0]) < 22:
        pytest.skip("needs Node 22")
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "typescript"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "built").exists():
            build(folder)
            (folder / "built").touch()
    return folder


class Program:
    def __init__(self, process):
        self.process = process

    async def says(self, expected):
        """Its next line. Errors are among its lines."""
        line = (await asyncio.wait_for(self.process.stdout.readline(), PATIENCE)).decode()
        if line != f"{expected}\n":
            with suppress(TimeoutError):
                line += (await asyncio.wait_for(self.process.stdout.read(), 2)).decode()
            pytest.fail(f"expected {expected!r}, but it said:\n{line}")

    def tell(self, line):
        self.process.stdin.write(f"{line}\n".encode())

    async def output(self, code=0):
        text = (await asyncio.wait_for(self.process.communicate(), PATIENCE))[0].decode()
        assert self.process.returncode == code, text
        return text


@pytest.fixture
def node(programs):
    @asynccontextmanager
    async def running(name, url, token):
        process = await asyncio.create_subprocess_exec(
            *("node", programs / f"{name}.js", str(url)),
            env=os.environ | {"PLATFORM_TOKEN": token},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        try:
            yield Program(process)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    return running
