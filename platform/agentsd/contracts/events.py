"""The journal's events. One stream of them gives recovery, history, live views and metrics."""

from datetime import UTC, datetime
from typing import Final, TypeAlias

from msgspec import Struct

from agentsd.contracts.values import Json, JsonObject, decode

RUN_QUEUED: Final = "run.queued"
RUN_CLAIMED: Final = "run.claimed"
RUN_STARTED: Final = "run.started"
RUN_WAITING: Final = "run.waiting"
RUN_RELEASED: Final = "run.released"
RUN_REOPENED: Final = "run.reopened"
RUN_CANCELLING: Final = "run.cancelling"
RUN_SUCCEEDED: Final = "run.succeeded"
RUN_FAILED: Final = "run.failed"
RUN_CANCELLED: Final = "run.cancelled"

STEP_STARTED: Final = "step.started"
ITEM_STARTED: Final = "step.item"
STEP_RETRYING: Final = "step.retrying"
STEP_FINISHED: Final = "step.finished"
STEP_SKIPPED: Final = "step.skipped"
STEP_HALTED: Final = "step.halted"
"""A step or an item that was not started, because another had failed."""
STEP_FAILED: Final = "step.failed"

TOOLS_OFFERED: Final = "tool.offered"
TOOLS_SEARCHED: Final = "tool.searched"
TOOL_ADMITTED: Final = "tool.admitted"
TOOL_CHECKED: Final = "tool.checked"
TOOL_HELD: Final = "tool.held"
TOOL_DENIED: Final = "tool.denied"
CALL_MOVED: Final = "call.moved"
"""A call under a `timeout` that is to be made on another machine. Its data has the time that was left."""
TOOL_LOADING: Final = "tool.loading"
TOOL_STARTED: Final = "tool.started"
TOOL_PREVIEWED: Final = "tool.previewed"
"""A call that a dry run left out. Its payload is the arguments."""
TOOL_FINISHED: Final = "tool.finished"
TOOL_FAILED: Final = "tool.failed"

TOOLSET_HEALTH: Final = "toolset.health"
TOOLSET_REGISTERED: Final = "toolset.registered"
ARTIFACT_KEPT: Final = "artifact.kept"
TODO_CHANGED: Final = "todo.changed"

MODEL_STARTED: Final = "model.started"
MODEL_DELTA: Final = "model.delta"
"""A piece of a reply's text. It reaches those who follow the run, and is never stored."""
MODEL_FINISHED: Final = "model.finished"
MODEL_FAILED: Final = "model.failed"

MODEL_HEALTH: Final = "model.health"

CHILD_STARTED: Final = "child.started"
CHILD_FINISHED: Final = "child.finished"
CHILD_FAILED: Final = "child.failed"

WAIT_STARTED: Final = "wait.started"
WAIT_ANSWERED: Final = "wait.answered"
WAIT_FINISHED: Final = "wait.finished"

HOST_MANIFESTS: Final = "host.manifests"
"""Its payload is the revision that a run of the host is on."""
LOG: Final = "log"
"""A line that a tool logged. Its data has `level`, `logger` and `tool`, and its payload is the text."""
AGENT_STARTED: Final = "agent.started"
AGENT_STOPPED: Final = "agent.stopped"
BUDGET_SHARED: Final = "budget.shared"
CACHE_HIT: Final = "cache.hit"
CACHE_MISSED: Final = "cache.missed"
CACHE_SET: Final = "cache.set"
THREAD_SAID: Final = "thread.said"
MEMORY_SET: Final = "memory.set"
MEMORY_DELETED: Final = "memory.deleted"
MEMORY_PRUNED: Final = "memory.pruned"
MEMORY_REMEMBERED: Final = "memory.remembered"
MEMORY_FORGOTTEN: Final = "memory.forgotten"
MEMORY_DISTILLED: Final = "memory.distilled"
MEMORY_IMPORTED: Final = "memory.imported"
MEMORY_ERASED: Final = "memory.erased"
SCRATCH_SET: Final = "scratch.set"
NOTED: Final = "timeline.noted"
GRAPH_CHANGED: Final = "kg.changed"
KNOWLEDGE_CHANGED: Final = "knowledge.changed"
EMBEDDING_HEALTH: Final = "embedding.health"
LIMIT_USED: Final = "limit.used"
REVISION_APPLIED: Final = "revision.applied"
SERVER_STARTED: Final = "server.started"
RELOAD_CHANGED: Final = "reload.changed"
TRIGGER_FIRED: Final = "trigger.fired"
TRIGGER_SKIPPED: Final = "trigger.skipped"
TRIGGER_FAILED: Final = "trigger.failed"
TRIGGER_PAUSED: Final = "trigger.paused"
TRIGGER_RESUMED: Final = "trigger.resumed"
SCHEDULE_CREATED: Final = "schedule.created"
SCHEDULE_DELETED: Final = "schedule.deleted"
EMITTED: Final = "event.emitted"
"""Its data has the `channel`, and its payload is what was sent."""
DISPATCHED: Final = "event.dispatched"
"""Every event up to `through` has been offered to the triggers."""

ALERT_SENT: Final = "alert.sent"
ALERT_FAILED: Final = "alert.failed"
TOKEN_CREATED: Final = "token.created"
TOKEN_REVOKED: Final = "token.revoked"
REQUEST_ANSWERED: Final = "request.answered"

SERVER_STOPPING: Final = "server.stopping"
"""Tells the workers to let go of their runs."""
ENGINE_HEALTH: Final = "engine.health"
ENGINE_STALLED: Final = "engine.stalled"
"""A run cannot get to a worker. Its data has the `reason`."""
STORE_HEALTH: Final = "store.health"
TIDIED: Final = "store.tidied"
"""Old events were removed. It follows them in the journal, so the highest `seq` is never among them."""
RESTORED: Final = "store.restored"
RECEIPT: Final = "store.receipt"
"""Lets a process that lost its connection to the store learn whether its last request took effect."""

RUN_ENDS: Final = (RUN_SUCCEEDED, RUN_FAILED, RUN_CANCELLED)

HEALTH: Final = (MODEL_HEALTH, TOOLSET_HEALTH, EMBEDDING_HEALTH, STORE_HEALTH, ENGINE_HEALTH)
"""Their data has the `name` of what changed, its `state` (`up` or `down`) and the `reason`."""

TYPES: Final = frozenset(value for name, value in dict(vars()).items() if name.isupper() and isinstance(value, str))

Entry: TypeAlias = tuple[float, str | None, str | None, str | None, str, str | None, str | None, str | None]
"""An event on its way in: `at`, `root`, `run`, `agent`, `type`, `position`, and `data` and `payload` as JSON.

A bare tuple, because a run makes four of them for each step.
"""

Row: TypeAlias = tuple[int, float, str | None, str | None, str | None, str, str | None, str | None, str | None]
"""An entry behind its place in the journal, `seq`."""


class Event(Struct, frozen=True, kw_only=True):
    seq: int
    at: datetime
    type: str
    agent: str | None
    run: str | None
    root: str | None
    """The run at the top of the calls between agents that led to `run`."""
    position: str | None
    """Where in its run it happened: a path of steps, items, turns and calls."""
    data: JsonObject
    """Small facts about it."""
    payload: Json
    """What may be large or private: a prompt, arguments, a result."""

    @classmethod
    def of(cls, row: Row) -> "Event":
        seq, at, root, run, agent, event_type, position, data, payload = row
        return cls(
            seq=seq,
            at=instant(at),
            type=event_type,
            agent=agent,
            run=run,
            root=root,
            position=position,
            data=decode(data) if data else {},
            payload=decode(payload) if payload else None,
        )


def instant(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)
