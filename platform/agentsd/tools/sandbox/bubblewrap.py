"""Finds a bubblewrap that works, and tells it what a program may see."""

import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
_SETTINGS = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "os-release", "mime.types", "fonts"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust/extracted"),
    *("ca-certificates/extracted", "crypto-policies", "protocols", "services"),
)
_NETWORK_SETTINGS = ("resolv.conf", "hosts", "nsswitch.conf")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
_MAX_TASKS = 2048
# This limit counts the sandbox's own tasks only if it is set inside. It does not bind root; the supervisor's does.
_LIMITING = ("/bin/sh", "-c", f'{{ ulimit -u {_MAX_TASKS} || ulimit -p {_MAX_TASKS}; }} 2>/dev/null; exec "$@"', "sh")


class Unavailable(Exception):
    """Why bubblewrap cannot be used here."""


class View(NamedTuple):
    """Mounts map a place in the sandbox to what is put there."""

    folder: Path
    writable: Mapping[Path, Path]
    readable: Mapping[Path, Path]
    hidden: Iterable[Path]
    """Folders to cover, should they lie among the system's."""
    network: bool
    """Whether it shares the host's."""
    stand_ins: Mapping[str, Path] = {}
    """What `make_stand_ins` made."""


def system_folders() -> list[Path]:
    return [Path(name) for name in _SYSTEM if Path(name).exists()]


def python_folders() -> list[Path]:
    """This interpreter and its packages. A prefix may be a home folder, so only these parts of it are shown."""
    parts = (Path(it, part) for it in (sys.base_prefix, sys.prefix) for part in ("bin", "lib", "lib64", "pyvenv.cfg"))
    found = [part for part in parts if part.exists()]
    if (program := Path(sys.executable)).is_symlink() and (target := program.readlink()).is_absolute():
        found.append(target)  # it may be reached by another name than its prefix
    return [path for at, path in enumerate(found) if not any(map(path.is_relative_to, found[:at]))]


def make_stand_ins(folder: Path, *, network: bool) -> dict[str, Path]:
    """Files that programs expect, and that cannot be the host's, by their place in the sandbox."""
    texts = {
        "passwd": f"sandbox:x:{os.getuid()}:{os.getgid()}::/tmp:/bin/sh\n",
        "group": f"sandbox:x:{os.getgid()}:\n",
    }
    if not network:
        texts["hosts"] = "127.0.0.1 localhost sandbox\n"
    for name, text in texts.items():
        (folder / name).write_text(text)
    made = {f"/etc/{name}": folder / name for name in texts}
    # Root owns the host's devices, so even with no capabilities it could change their modes.
    for name in _DEVICES if os.geteuid() == 0 else ():
        with suppress(OSError):
            if not os.statvfs(folder).f_flag & os.ST_NODEV:
                os.mknod(folder / name, stat.S_IFCHR | 0o666, Path("/dev", name).stat().st_rdev)
                made[f"/dev/{name}"] = folder / name
    return made


def find() -> tuple[str, ...]:
    """The start of a command that has been seen to make a sandbox. This blocks."""
    if not (program := shutil.which("bwrap")):
        raise Unavailable("bubblewrap is not installed" if sys.platform == "linux" else "bubblewrap needs Linux")
    for options in (("--disable-userns",), ()):  # the option is new in version 0.8
        start = (program, *_ISOLATION, *options)
        probe = command(start, View(Path("/"), {}, {}, (), network=False), ["true"])
        try:
            tried = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, env={"PATH": os.defpath})
        except OSError as error:
            raise Unavailable(f"{program} cannot be run: {error.strerror}") from None
        if tried.returncode == 0:
            return start
    raise Unavailable(f"bubblewrap does not work here ({tried.stderr.decode(errors='replace').strip()})")


def command(start: Iterable[str], view: View, program: Iterable[str]) -> list[str]:
    options = (str(word) for option in _options(view) for word in option)
    return [*start, *options, "--", *_LIMITING, *program]


def _options(view: View) -> Iterator[tuple[str | Path, ...]]:
    system = system_folders()
    for path in system:
        yield ("--symlink", path.readlink(), path) if path.is_symlink() else ("--ro-bind", path, path)
    for name in _SETTINGS + _NETWORK_SETTINGS * view.network:
        yield "--ro-bind-try", f"/etc/{name}", f"/etc/{name}"
    yield "--proc", "/proc", "--dev", "/dev", "--hostname", "sandbox"
    for name, path in view.stand_ins.items():
        yield "--dev-bind" if name.startswith("/dev/") else "--ro-bind", path, name

    # A project in a container is often in /usr/src/app.
    covered: list[Path] = []
    for path in sorted({Path(os.path.realpath(path)) for path in view.hidden}):
        if any(folder in path.parents for folder in system) and not any(map(path.is_relative_to, covered)):
            if path.is_dir():
                covered.append(path)
                yield "--tmpfs", path
            elif path.exists():
                yield "--ro-bind", "/dev/null", path

    for place in sorted({*view.writable, *view.readable}):
        shown = any(map(place.is_relative_to, system)) and not any(
            map(place.is_relative_to, [*covered, *view.writable])
        )
        if place not in view.readable:
            yield "--bind", view.writable[place], place
        elif not shown:  # mounting it again would undo the covers within it
            yield "--ro-bind", view.readable[place], place
    # What is left writable in memory would count against no limit.
    for path in (*(it for it in covered if it not in view.writable), Path("/proc"), Path("/dev"), Path("/")):
        yield "--remount-ro", path
    yield "--chdir", view.folder
    if view.network:
        yield ("--share-net",)
