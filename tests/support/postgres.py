"""A real PostgreSQL on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

PASSWORD = "pg-marker-7f3a"


def _programs():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("PostgreSQL is not installed")
    return Path(found).resolve().parent


@contextmanager
def postgres():
    """Yields the superuser's address. PostgreSQL refuses to run as root, so root starts it as `nobody`."""
    programs, owner = _programs(), "nobody" if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=owner, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        if owner:
            for path in (folder, f"{folder}/password"):
                shutil.chown(path, owner)
        run("initdb", "-U", "boss", "--pwfile=password", "--auth=password", "--no-sync", "-E", "UTF8", "--no-locale")
        settings = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c timezone=UTC"
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", settings)
        try:
            yield f"postgresql://boss:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode", "immediate")
