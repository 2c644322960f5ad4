"""Projects whose agent `a` may call any tool of a Toolset, one call to a run."""

import json
import sys

import psutil

from tests.support import mcp_server

AGENT = "{kind: Agent, name: a, grants: [{allow: '*'}]}"


def declare(project, name="m", **keys):
    project.write(f"agents.d/{name}.yaml", json.dumps({"kind": "Toolset", "name": name, **keys}))
    project.manifests(AGENT)


def stdio(**keys):
    return {"command": sys.executable, "args": ["-IS", mcp_server.__file__], **keys}


async def apply(platform):
    await platform.apply(await platform.plan())


async def start(platform, tool, /, **arguments):
    return await platform.tools.start("a", tool, arguments)


async def call(platform, tool, /, **arguments):
    return await platform.runs.finish((await start(platform, tool, **arguments)).id)


async def events(platform, event_type):
    return await platform.runs.timeline(types=(event_type,), limit=10_000)


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def started(project):
    """The id of each process of the small server."""
    file = project.root / "pids"
    return file.read_text().split() if file.exists() else []


def children(project):
    return list(filter(is_alive, started(project)))
