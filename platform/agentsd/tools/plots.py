"""Which folder a run works in."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agentsd.contracts.values import digest
from agentsd.manifests.agent import Agent


class Plot(NamedTuple):
    """A workspace, in terms that are the same on every machine. A Territory says where it lies."""

    declared: str | None
    """The folder that the agent's manifest names, which all its users share."""
    identity: str
    user: str | None = None
    """Whose own it is. Never set beside `declared`."""
    run: str | None = None
    """Under `workspace_per_run`, the top run whose own it is."""

    @classmethod
    def of(cls, agent: Agent, identity: str, user: str | None, root: str | None) -> "Plot":
        own = root if agent.workspace_per_run else None
        return cls(agent.workspace or None, identity, None if agent.workspace else user or None, own)

    @property
    def path(self) -> str:
        """From the project if it is declared, and else from the state's `workspaces`."""
        top = self.declared or (f"{folder_of(self.user)}/{self.identity}" if self.user else self.identity)
        return f"{top}/runs/{self.run}" if self.run else top


def workspaces_in(state: Path) -> Path:
    return state / "workspaces"


@lru_cache  # it is asked for each entry of a listing
def folder_of(user: str) -> str:
    """It holds the user's workspace with each agent, and lies in no agent's own, since no identity has an `@`.

    A hash is a safe name for any text, also where the file system ignores case.
    """
    return f"@users/{digest(user)[:32]}"
