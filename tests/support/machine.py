"""A stand-in for a container or a host, made with bubblewrap, so that a bundle's commands run as they are written.

Its root is read-only and has only the system's programs, Python, and what the test mounts. It shares this machine's
loopback, so a bundle's host names and its 0.0.0.0 are turned into 127.0.0.1.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from agentsd.tools.sandbox.bubblewrap import python_folders, system_folders
from tests.support.sandbox import PATIENCE, wait_for

_SETTINGS = ("alternatives", "ld.so.cache", "ssl", "hosts", "passwd", "group", "os-release")


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def python_without_agentsd(folder):
    """A virtual environment that has every package of this one but agentsd, so pip needs no index."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "agentsd" not in entry.name:
            (packages / entry.name).symlink_to(entry)
    return folder


class Machine:
    def __init__(self, folder, python):
        self.folder = folder
        folder.mkdir()
        self._shown = [*system_folders(), *python_folders(), python]
        self.path = f"{python}/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        self._processes = []

    def volume(self, name):
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def spawn(self, command, *, user, mounts=(), read_only=(), env=(), cwd="/"):
        """`user` is a number. Without one it is the real root, who can become another."""
        options = ["--die-with-parent", "--unshare-pid", "--dev", "/dev", "--proc", "/proc", "--perms", "1777"]
        options += ["--tmpfs", "/tmp"]
        for path in self._shown:
            for parent in reversed(path.parents):
                options += ["--dir", parent]
            options += ["--ro-bind", path, path]
        for flag, places in (("--bind", mounts), ("--ro-bind", read_only)):
            for inside, outside in dict(places).items():
                options += ["--dir", Path(inside).parent, flag, outside, inside]
        for name in _SETTINGS:
            options += ["--dir", "/etc", "--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
        options += [] if user is None else ["--unshare-user", "--uid", user, "--gid", user, "--cap-drop", "ALL"]
        log = self.folder / f"{len(self._processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [program("bwrap"), *map(str, options), "--remount-ro", "/", "--chdir", cwd, "--", *command],
                env={"PATH": self.path, **dict(env)},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        self._processes.append(process)
        return Started(process, log)

    def close(self):
        for process in self._processes:
            with suppress(psutil.Error):
                for inner in psutil.Process(process.pid).children() if process.poll() is None else ():
                    inner.kill()
            process.kill()
            process.wait()


class Started:
    def __init__(self, process, log):
        self.process = process
        self._log = log

    @property
    def log(self):
        return self._log.read_text()

    @property
    def main(self):
        """The command's own process, below bubblewrap's two."""
        return psutil.Process(self.process.pid).children()[0].children()[0]

    def until(self, condition):
        def met():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_for(met)

    def wait(self):
        return self.process.wait(PATIENCE)

    def stop(self):
        self.main.terminate()
        return self.wait()


def on_loopback(words, places):
    """`places` gives the address here for each that the bundle's network would resolve."""
    pattern = "|".join(map(re.escape, places := {"0.0.0.0": "127.0.0.1", **places}))
    return [re.sub(pattern, lambda found: places[found[0]], word) for word in words]


PIP_OFFLINE = {"PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_CONFIG_FILE": os.devnull}
HAS_ROOT = sys.platform == "linux" and os.geteuid() == 0
