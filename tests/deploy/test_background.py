"""`serve --detach` and `down`."""

import json
import os
import socket
import subprocess
from contextlib import suppress

import httpx
import psutil
import pytest

from agentsd.contracts.errors import Conflict
from agentsd.service.deploy.background import Background
from agentsd.store.folder import StateFolder


def test_a_detached_server_answers_at_once_and_down_waits_until_it_is_gone(project):
    project.manifests("{kind: Agent, name: a}")
    started = project.cli("serve", "--detach", "--port", 0, "--apply-first", "--log-format", "json", "--json").json
    process, folder = psutil.Process(started["pid"]), StateFolder(project.root / ".platform")
    try:
        headers = {"Authorization": f"Bearer {folder.token()}"}
        assert httpx.get(f"{started['url']}/api/v1/agents/a", headers=headers, trust_env=False).status_code == 200
        assert os.getsid(process.pid) == process.pid
        assert f"already running at {started['url']}" in project.cli("serve", "-d", "--port", 0, code=1).stderr

        assert project.cli("down", "--json").json == {"stopped": True, "pid": process.pid}
        assert not folder.server_lock.held and not folder.holder_lock.held
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    log = folder.path / "server.log"
    assert started["log"] == str(log) and log.stat().st_mode & 0o777 == 0o600
    assert any(json.loads(line)["message"].startswith("stopping") for line in log.read_text().splitlines())
    assert project.cli("down").stdout == "No server is running.\n"


def test_a_server_that_cannot_start_says_why(project):
    project.manifests("{kind: Agent, name: a}")
    project.write(".platform/server.log", "an earlier server's line\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        failed = project.cli("serve", "--detach", "--port", taken.getsockname()[1], "--json", code=1)
    assert "Address already in use" in failed.json["error"] and "earlier" not in failed.stderr


async def test_force_kills_a_server_that_hangs_though_it_was_not_detached(project):
    project.manifests("{kind: Agent, name: a}")
    server, folder = project.serve(), StateFolder(project.root / ".platform")
    psutil.Process(server.process.pid).suspend()
    assert (await Background(folder).stop(force=True)).url == server.url
    assert not folder.server_lock.held and server.process.wait() == -9


async def test_a_process_that_has_a_former_servers_number_is_left_alone(project):
    folder = StateFolder(project.root / ".platform")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        project.write(".platform/server.json", json.dumps({"pid": bystander.pid, "url": "http://127.0.0.1:1"}))
        assert await Background(folder).stop(force=True) is None
        folder.become_server()  # as one in a container would, whose numbers mean nothing here
        with pytest.raises(Conflict, match="stop it where it was started"):
            await Background(folder).stop(force=True)
        folder.leave()
    assert bystander.returncode == 0
