"""Starts `platform` by forking a process that has done its imports, which are most of what a short command costs.

The result is a process like any other, with its own arguments, environment, streams, signals and exit code.
"""

import atexit
import functools
import json
import os
import select
import socket
import ssl
import subprocess
import sys
from pathlib import Path

COMMAND = [sys.executable, "-m", "agentsd_cli"]
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_")

enabled = False


def start(arguments, env, **options):
    """Like `Popen`. It starts afresh wherever a fork would differ, and on macOS, whose libraries do not survive one."""
    forkable = (
        enabled
        and sys.platform == "linux"
        and options.keys() <= {"stdin", "stdout", "stderr", "text", "cwd"}
        and _read_at_start(env) == _read_at_start(_ENVIRONMENT)
    )
    return (_Forked if forkable else subprocess.Popen)([*COMMAND, *arguments], env=env, **options)


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


_ENVIRONMENT = _read_at_start(os.environ)


@functools.cache
def _parent():
    """The way to the process that forks. It ends when this one does."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        env = _ENVIRONMENT | {"PYDANTIC_DISABLE_PLUGINS": "1"}  # as the command sets it
        env |= {"SSL_CERT_FILE": bundle} if (bundle := ssl.get_default_verify_paths().cafile) else {}
        command = [sys.executable, "-m", "tests.support.preloaded"]
        process = subprocess.Popen(command, stdin=theirs, env=env, cwd=Path(__file__).parents[2])
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


class _Forked(subprocess.Popen):
    """It is another's child, so that one tells us its id, and later its exit code."""

    def _execute_child(self, args, _program, _before, _close, _keep, cwd, env, _info, _flags, _shell, *rest):
        pipes = rest[:6]
        streams = [own if given == -1 else given for own, given in enumerate((pipes[0], pipes[3], pipes[5]))]
        request = {"arguments": args[len(COMMAND) :], "env": env, "cwd": str(cwd or Path.cwd())}
        self._news, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            socket.send_fds(_parent(), [json.dumps(request).encode()], [theirs.fileno(), *streams])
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
