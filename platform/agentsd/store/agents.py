"""Requests about which agents are stopped."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentsd.contracts import events
from agentsd.store.requests import Command, Query

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader


class StoppedAgents(Query[frozenset[str]], frozen=True):
    def run(self, db: Reader) -> frozenset[str]:
        return frozenset(agent for (agent,) in db.rows("SELECT agent FROM stopped"))


class SetStopped(Command[bool], frozen=True):
    """False if the agent was already so."""

    agent: str
    stopped: bool
    by: str

    def run(self, db: Database) -> bool:
        if (self.agent in StoppedAgents().run(db)) == self.stopped:
            return False
        db.rows("INSERT INTO stopped VALUES (?)" if self.stopped else "DELETE FROM stopped WHERE agent = ?", self.agent)
        db.record(events.AGENT_STOPPED if self.stopped else events.AGENT_STARTED, {"by": self.by}, agent=self.agent)
        return True
