"""The one workflow. It lasts while a run has work to do in one place, and its history holds only the ticket.

A change here must still replay tests/temporal/history.json, as workflows begun by the last version may be open.
"""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ACTIVITY = "agentsd.execute"

_FOR_EVER = timedelta(days=3650)
_UNTIL_DONE = RetryPolicy(initial_interval=timedelta(seconds=0.2), maximum_interval=timedelta(seconds=5))


@dataclass(frozen=True)
class Ticket:
    """Which run to execute. The worker gets all the rest from the server."""

    run: str
    leg: int
    """How many workflows the run has had. One ends when the run waits, or needs another place."""
    agent: str
    revision: int
    digest: str
    queue: str
    takeover: float


@workflow.defn(name="agentsd.run", sandboxed=False)
class RunWorkflow:
    @workflow.run
    async def run(self, ticket: Ticket) -> str:
        """Gives the status in which the worker left the run."""
        status: str = await workflow.execute_activity(
            ACTIVITY,
            ticket,
            task_queue=ticket.queue,
            start_to_close_timeout=_FOR_EVER,
            heartbeat_timeout=timedelta(seconds=ticket.takeover),
            retry_policy=_UNTIL_DONE,
        )
        return status


def queue_for(place: str, queue: str) -> str:
    """A label has a task queue of its own, beside the project's."""
    return queue if place.startswith("@") else f"{queue}@{place}"
