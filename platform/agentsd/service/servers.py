"""Environments that are managed through a server."""

from contextlib import suppress

from agentsd.compiler.project import choose_environment
from agentsd.contracts.errors import AgentsdError
from agentsd.reconciler.project import Project


def server_of(project: Project) -> str | None:
    """The server that the project's environment names.

    Settings that cannot be read name no state folder either, and whatever asks for that says what is wrong.
    """
    with suppress(AgentsdError):
        return choose_environment(project.settings, project.environment).server
    return None
