"""Starts `platform` by forking a process that has done its imports, which are most of what a short command costs.

The result is a process like any other, with its own arguments, environment, streams, signals and exit code.
"""

import atexit
import json
import os
import select
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

COMMAND = [sys.executable, "-m", "agentsd_cli"]
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_")

enabled = False
address = None
"""The workers of pytest are given one, so that they share a parent."""
_starting = threading.Lock()


def start(arguments, env, **options):
    """Like `Popen`. It starts afresh wherever a fork would differ, and on macOS, whose libraries do not survive one."""
    forkable = (
        enabled
        and options.keys() <= {"stdin", "stdout", "stderr", "text", "cwd"}
        and _read_at_start(env) == _read_at_start(_ENVIRONMENT)
    )
    return (_Forked if forkable else subprocess.Popen)([*COMMAND, *arguments], env=env, **options)


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


_ENVIRONMENT = _read_at_start(os.environ)


def parent():
    """The socket of the process that forks, which is started if there is none. It ends when its starter does."""
    global address
    with _starting:
        address = address or _start_parent()
    return address


def _start_parent():
    folder = tempfile.TemporaryDirectory()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(f"{folder.name}/forks")
        listener.listen()
        env = _ENVIRONMENT | {"PYDANTIC_DISABLE_PLUGINS": "1"}  # as the command sets it
        env |= {"SSL_CERT_FILE": bundle} if (bundle := ssl.get_default_verify_paths().cafile) else {}
        command = [sys.executable, "-m", "tests.support.preloaded", str(listener.fileno())]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], env=env, cwd=Path(__file__).parents[2]
        )
        atexit.register(folder.cleanup)
        atexit.register(process.communicate)
        return listener.getsockname()


class _Forked(subprocess.Popen):
    """It is another's child, so that one tells us its id, and later its exit code."""

    def _execute_child(self, args, _program, _before, _close, _keep, cwd, env, _info, _flags, _shell, *rest):
        pipes = rest[:6]
        streams = [own if given == -1 else given for own, given in enumerate((pipes[0], pipes[3], pipes[5]))]
        request = {"arguments": args[len(COMMAND) :], "env": env, "cwd": str(cwd or Path.cwd())}
        self._news = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._news.connect(parent())
        socket.send_fds(self._news, [json.dumps(request).encode()], streams)
        self._close_pipe_fds(*pipes)
        self.pid = int(self._news.recv(32))

    def poll(self):
        return self._exit_code(0)

    def wait(self, timeout=None):
        if self._exit_code(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def __exit__(self, *problem):
        super().__exit__(*problem)
        self._news.close()

    def _exit_code(self, timeout):
        if self.returncode is None:
            watch = select.poll()
            watch.register(self._news, select.POLLIN)
            if watch.poll(None if timeout is None else max(timeout, 0) * 1000):
                self.returncode = int(self._news.recv(32, socket.MSG_PEEK))  # another thread may be waiting too
        return self.returncode
