"""A program that runs another within limits, and ends all that it started.

It reads a job as one line of JSON, and answers in JSON. The end of its standard input means that the call was
cancelled or the platform has died. It starts for every call, so it imports nothing from the platform.
"""

import ctypes
import json
import os
import resource
import select
import signal
import struct
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

TIMED_OUT, KILLED = 124, 128 + signal.SIGKILL

_POLL = 0.1
_RESERVED_DISK = 512 << 20
_PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 36, 38
_LANDLOCK_CREATE_RULESET, _LANDLOCK_RESTRICT_SELF, _SCOPE_ABSTRACT_SOCKETS = 444, 446, 1
_KEYCTL, _JOIN_SESSION_KEYRING = {"x86_64": 250, "aarch64": 219}, 1


class _Output:
    """The start and the end of a stream."""

    def __init__(self, most: int) -> None:
        self._half = most // 2
        self._kept = bytearray()
        self.total = 0

    def add(self, piece: bytes) -> None:
        self.total += len(piece)
        self._kept += piece
        del self._kept[self._half : -self._half]

    def text(self) -> str:
        if left_out := self.total - len(self._kept):
            self._kept[self._half : self._half] = f"\n[{left_out:,} bytes of output are left out]\n".encode()
        return self._kept.decode(errors="replace")


def _restrict(job: dict[str, Any]) -> None:
    limits = job["limits"]
    # A limit on address space would stop Node, Go and Java, which reserve far more than they use.
    sizes = {resource.RLIMIT_DATA: limits["memory"], resource.RLIMIT_FSIZE: limits["file"], resource.RLIMIT_CORE: 0}
    for kind, most in sizes.items():
        with suppress(ValueError):  # it is lower already
            resource.setrlimit(kind, (most, most))
    if job["confined"]:
        # Two things that bubblewrap passes on: the session's keyring and, on the host's network, abstract sockets.
        libc = ctypes.CDLL(None)
        if keyctl := _KEYCTL.get(os.uname().machine):
            libc.syscall(keyctl, _JOIN_SESSION_KEYRING, None)
        scope = struct.pack("QQQ", 0, 0, _SCOPE_ABSTRACT_SOCKETS)
        if (rules := libc.syscall(_LANDLOCK_CREATE_RULESET, scope, ctypes.c_size_t(len(scope)), 0)) >= 0:
            libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
            libc.syscall(_LANDLOCK_RESTRICT_SELF, rules, 0)


def _descendants() -> list[Any]:
    import psutil

    return psutil.Process().children(recursive=True)


def _memory(processes: list[Any], *, exactly: bool) -> int:
    """The quick figure counts a shared page once for each process."""
    import psutil

    total = 0
    for process in processes:
        with suppress(psutil.Error):
            try:
                total += process.memory_full_info().pss if exactly else process.memory_info().rss
            except (psutil.AccessDenied, AttributeError):
                total += process.memory_info().rss
    return total


def _free_disk(folder: str) -> int:
    found = os.statvfs(folder)
    return found.f_bavail * found.f_frsize


def _excess(job: dict[str, Any], reserved: int) -> str | None:
    limits, processes = job["limits"], _descendants()
    if len(processes) > limits["processes"]:
        return f"it started more than {limits['processes']} processes"
    if all(_memory(processes, exactly=exactly) > limits["memory"] for exactly in (False, True)):
        return f"it used more than {limits['memory'] >> 20:,} MiB of memory"
    return "the disk is nearly full" if _free_disk(job["scratch"]) < reserved else None


def _watch(job: dict[str, Any], child: subprocess.Popen[bytes], outputs: dict[int, _Output]) -> tuple[int, str | None]:
    """Waits for the program, and gives its exit code and the reason if it has to be stopped."""
    limits, started, parent = job["limits"], time.monotonic(), os.getppid()
    reserved = min(_RESERVED_DISK, _free_disk(job["scratch"]) // 2)
    unfinished, next_look = set(outputs), started + _POLL
    while (code := child.poll()) is None:
        for ready in select.select([0, *unfinished], [], [], _POLL if unfinished else 0.002)[0]:
            if ready == 0:
                return KILLED, "the call was cancelled"
            if piece := os.read(ready, 1 << 16):
                outputs[ready].add(piece)
            else:
                unfinished.remove(ready)
        if (now := time.monotonic()) - started >= job["seconds"]:
            return TIMED_OUT, f"it timed out after {job['seconds']:g} seconds"
        if sum(output.total for output in outputs.values()) > limits["printed"]:
            return KILLED, f"it printed more than {limits['printed'] >> 20} MiB"
        if now >= next_look:
            if reason := "the platform has stopped" if os.getppid() != parent else _excess(job, reserved):
                return KILLED, reason
            next_look = time.monotonic() + _POLL
    return code if code >= 0 else 128 - code, None


def _end_all(child: subprocess.Popen[bytes]) -> None:
    """On Linux every orphan becomes our child, so once there is no child there is nothing left."""
    strays = _descendants() if child.returncode is None and sys.platform != "linux" else []
    with suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            for process in strays:
                with suppress(Exception):  # it has ended, or has become another user's
                    process.kill()
            time.sleep(0.002)
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            strays = _descendants()


def _main() -> None:
    job = json.loads(sys.stdin.readline())
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    pipes = os.pipe(), os.pipe()
    outputs = {reader: _Output(job["limits"]["output"]) for reader, _ in pipes}
    child = subprocess.Popen(
        job["command"],
        cwd=job["folder"],
        env=job["environment"],
        stdin=os.open(job["stdin"], os.O_RDONLY),
        stdout=pipes[0][1],
        stderr=pipes[1][1],
        pass_fds=job["descriptors"],
        start_new_session=True,
        preexec_fn=lambda: _restrict(job),
    )
    for _, writer in pipes:
        os.close(writer)
    try:
        code, stopped = _watch(job, child, outputs)
    finally:
        _end_all(child)
    for reader, output in outputs.items():
        os.set_blocking(reader, False)
        with suppress(BlockingIOError):
            output.add(os.read(reader, 1 << 20))  # as much as a pipe can hold
    stdout, stderr = (output.text() for output in outputs.values())
    json.dump({"exit_code": code, "stdout": stdout, "stderr": stderr, "stopped": stopped}, sys.stdout)


if __name__ == "__main__":
    _main()
