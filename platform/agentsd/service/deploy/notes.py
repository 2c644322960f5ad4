"""What a bundle cannot settle by itself, or does at a price."""

import os
from collections.abc import Container, Iterator
from pathlib import Path

from agentsd.service.deploy.cargo import REQUIREMENTS
from agentsd.service.deploy.confinement import consequences
from agentsd.service.deploy.needs import Needs
from agentsd.service.deploy.options import Options

NODE = frozenset({"node", "npx", "npm"})
UV = frozenset({"uv", "uvx"})
_PYTHON = frozenset({"python", "python3", "platform"})


def notes_on(needs: Needs, options: Options, carried: Container[str], *, has_requirements: bool) -> Iterator[str]:
    in_image = options.target != "systemd"
    yield from consequences(needs, options)
    if needs.python and not has_requirements:
        yield f"If the Python tools import packages of their own, list those in the project's {REQUIREMENTS}."
    if needs.servers:
        yield "Of the project's files, MCP servers get the code beside their scripts. Add any others with --include."
    provided = _PYTHON | UV | (NODE if in_image else frozenset())
    for name, server in needs.servers.items():
        program = server.command or ""
        if program not in provided and os.path.normpath(Path(server.cwd or "", program)) not in carried:
            yield f"Toolset/{name} runs `{program}`: install it {'in the Dockerfile' if in_image else 'on the host'}."
    if in_image and (keys := needs.on_loopback):
        yield f"In a container, a loopback address is the container itself. See {', '.join(keys)}."
    for workspace in needs.outer_workspaces:
        yield f"The workspace {workspace} is outside the project, and so not on the volume: give it one of its own."
    for label in sorted(needs.labels.difference(options.label)) if options.on_temporal else ():
        yield f"Calls pinned to `{label}` wait for a worker with that label: add --label {label}, or run one elsewhere."
    if options.workers and not options.engine:
        yield "Its Temporal is the one-process development server. For production, give --engine."
