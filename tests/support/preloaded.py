"""The program behind `forking.py`. It imports the product, and forks a `platform` command for each request."""

import asyncio
import atexit
import gc
import io
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
import tempfile
import threading
import time
import typing
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import httpx

from agentsd.manifests.kinds import KINDS
from agentsd.models.prices import PriceList
from agentsd.service import who
from agentsd_cli.main import create_app
from tests.support import shortcuts
from tests.support.hosted import hosted
from tests.support.sandbox import Sandbox
from tests.support.skills import one_skill

PACKAGES = (
    *(f"agentsd.{name}" for name in ("compiler.checks", "engines.journal", "policy", "reconciler", "runtime")),
    *(f"agentsd.{name}" for name in ("server", "service", "store", "templates", "tools.python", "triggers")),
    *("agentsd_cli.commands", "agentsd_cli.render"),
)
MODULES = (
    *("agentsd_cli.inputs", "agentsd_cli.attending", "agentsd.api.client", "agentsd.engines.embedded"),
    *("agentsd.models.gateway", "agentsd.models.openai_route", "agentsd.tools.sources.python"),
    *("aiohttp", "anyio._backends._asyncio", "httpcore", "httpcore2", "uvloop"),
    *("uvicorn.protocols.http.httptools_impl", "uvicorn.protocols.websockets.websockets_sansio_impl"),
)


def preload():
    """Only modules that neither read the environment nor start a thread as they are imported may be listed."""
    found = (pkgutil.iter_modules(import_module(name).__path__, f"{name}.") for name in PACKAGES)
    for name in (*MODULES, *(module.name for modules in found for module in modules)):
        import_module(name)


def warm_up():
    """Do what each command would do once."""
    shortcuts.take()
    for kind in KINDS.values():
        kind.model_rebuild()
    httpx.create_ssl_context()
    PriceList()
    create_app("run").commands["run"].make_context("run", ["a", "--skill", "s", "--json"])
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        asyncio.run(serve_a_run(Sandbox(Path(folder, "project"))))
    tempfile.tempdir = None  # a command may be given another
    who._local_user.cache_clear()  # and another user
    assert threading.active_count() == 1
    for clear in typing._cleanups:  # DuckDB does it at exit, for which each child would copy the caches' pages
        clear()


async def serve_a_run(project):
    async with hosted(project, one_skill("x: {tool: memory.set, with: {key: k, value: '{{ 1 + 1 }}'}}")) as (_, api):
        (await api.post("/api/v1/runs", json={"agent": "a", "skill": "s", "wait": True})).raise_for_status()


def fork_for_each(listener):
    """Returns in each child, with its request. A child's id, and then its exit code, go back over the connection."""
    children = {}

    def report(*_):
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                with children.pop(ended[0]) as news, suppress(ConnectionError):
                    news.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))

    signal.signal(signal.SIGCHLD, report)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:  # its starter has ended
            os._exit(0)
        news = listener.accept()[0]
        request, streams, _, _ = socket.recv_fds(news, 1 << 20, 3)
        if not request:
            continue
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if not (child := os.fork()):
            for inherited in (listener, news, *children.values()):
                inherited.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            return json.loads(request), streams
        children[child] = news
        for stream in streams:
            os.close(stream)
        with suppress(ConnectionError):
            news.send(b"%d" % child)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])


def adopt(streams, arguments, env, cwd):
    """Take on what a new interpreter would have been started with."""
    for number, (name, stream) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(stream, number)
        os.close(stream)
        old, raw = getattr(sys, name), open(number, "wb" if number else "rb", closefd=False)  # noqa: SIM115
        new = io.TextIOWrapper(raw, old.encoding, old.errors, "\n", line_buffering=name == "stderr" or raw.isatty())
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    os.chdir(cwd)
    sys.path[0] = cwd
    sys.argv[1:] = arguments


def run():
    """End as the interpreter does, short of taking the modules apart."""
    try:
        runpy.run_module("agentsd_cli", run_name="__main__", alter_sys=True)
    except SystemExit as ended:
        if not isinstance(code := ended.code or 0, int):
            raise
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)


if __name__ == "__main__":
    gc.disable()
    preload()
    warm_up()
    gc.freeze()
    gc.enable()
    request, streams = fork_for_each(socket.socket(fileno=int(sys.argv[1])))
    adopt(streams, **request)
    run()
