"""Runs, and what they wait for."""

import os
import time
from datetime import datetime
from typing import Literal, TypeAlias

from msgspec import Struct

from agentsd.contracts.errors import Fault
from agentsd.contracts.events import instant
from agentsd.contracts.models import Usage
from agentsd.contracts.values import Json, JsonObject

Status: TypeAlias = Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled"]
WaitKind: TypeAlias = Literal["approval", "question", "unknown", "sleep"]
Decision: TypeAlias = Literal["approve", "reject", "answer", "retry", "skip", "expired", "timeout", "abandoned"]

Hook: TypeAlias = Literal["on_start", "on_stop", "on_failure"]
Overlap: TypeAlias = Literal["skip", "queue", "allow", "replace"]

ENDED = ("succeeded", "failed", "cancelled")

ANY_WORKER, SERVER = "@any", "@server"
"""Beside the workers' labels, the places where a cluster can make a call."""
WORKER_CONCURRENCY = 500
"""The most runs that a worker takes at once, unless it is told another number."""


def new_run_id() -> str:
    """Ids sort by time, which lets the store find one without an index."""
    return f"{time.time_ns() // 1_000_000:011x}{os.urandom(7).hex()[:13]}"


class SharedBudget(Struct, frozen=True):
    """The budget of a run that started others in the background, which draw on it too."""

    run: str
    agent: str
    usd: float | None
    tokens: int | None
    steps: int | None


class Heritage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What binds a run, and so binds the runs that its events and schedules start. Each is a field of `Origin`."""

    user: str | None = None
    callers: tuple[str, ...] = ()
    budgets: tuple[SharedBudget, ...] = ()
    hops: int = 0
    told: tuple[str, ...] = ()
    trace: dict[str, str] = {}


class Origin(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a run is. This is the data of its first event."""

    agent: str
    revision: int
    skill: str | None = None
    tool: str | None = None
    """For a direct call: the one tool that it calls, with its inputs as the arguments."""
    thread: str | None = None
    user: str | None = None
    trigger: str | None = None
    key: str | None = None
    """Runs with the same key go one at a time, in order."""
    replaces: bool = False
    """It cancels the runs with its key that are ahead of it."""
    by: str | None = None
    """Who asked for it, if a person or a token did."""
    request: str | None = None
    """What tells a repeated request for it from a new one."""
    trace: dict[str, str] = {}
    """The tracing headers that it came with, which its calls carry on."""
    parent: str | None = None
    hook: Hook | None = None
    callers: tuple[str, ...] = ()
    """For a background run, the identities of the agents that led to it. Their `deny` rules bind it."""
    budgets: tuple[SharedBudget, ...] = ()
    depth: int = 0
    hops: int = 0
    """How many events in a row led to it."""
    told: tuple[str, ...] = ()
    """The identities of the triggers that led to it through the platform's channels, which are not told of it."""
    tools: tuple[str, ...] | None = None
    """For a spawned agent, the only ones of its parent's tools that it may call."""
    read_only: bool = False
    """It may call only tools whose effect is `read`."""
    rehearsal: Literal["dry", "test"] | None = None
    """Either kind skips its sleeps. A dry run also makes no call that changes something, and leaves nothing behind."""
    stream: bool = False
    owner: str | None = None
    """The process that will execute it. With none, it waits for the server."""


class Attachment(Struct, frozen=True):
    name: str
    media_type: str
    content: str
    """Text as it is; an image or a PDF in base64."""


class Said(Struct, frozen=True, omit_defaults=True):
    """A message of a conversation that the caller keeps."""

    role: Literal["system", "user", "assistant"]
    text: str
    attachments: tuple[Attachment, ...] = ()


class Task(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a run was given. This is the payload of its first event."""

    message: str | None = None
    inputs: JsonObject | None = None
    attachments: tuple[Attachment, ...] = ()
    instructions: str | None = None
    """For a spawned agent, in place of its parent's."""
    history: tuple[Said, ...] = ()
    """What came before the message, in place of a thread. Its system messages follow the agent's instructions."""
    opens_thread: bool = False
    """Its thread was made up for it, so there are no earlier turns to look for."""


class Standing(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a run stands. This is the data of each event that changes its status."""

    owner: str | None = None
    usage: Usage = Usage()
    worked: float = 0.0
    tolerated: int = 0
    error: str | None = None
    fault: Fault | None = None
    redo: tuple[str, ...] = ()
    """The positions of the calls that made it fail. Resuming makes these again, and no others."""
    bound_for: str | None = None
    """On a cluster, the place that it was let go for: `ANY_WORKER`, `SERVER` or a label."""


class Answer(Struct, frozen=True, omit_defaults=True):
    decision: Decision
    text: str | None = None
    by: str | None = None


class Wait(Struct, frozen=True, kw_only=True):
    """Something that a run is waiting for."""

    id: str
    kind: WaitKind
    run: str
    root: str
    agent: str
    position: str
    tool: str | None
    arguments: Json
    reason: str | None
    since: datetime
    until: datetime | None
    answer: Answer | None = None
    user: str | None = None
    """For whom its run acts."""


class Run(Struct, frozen=True, kw_only=True):
    id: str
    agent: str
    skill: str | None
    tool: str | None
    status: Status
    output: Json
    error: str | None
    fault: Fault | None
    """What kind of failure `error` is."""
    revision: int
    usage: Usage
    tolerated: int
    """How many failures `on_error: continue` let pass."""
    thread: str | None
    user: str | None
    trigger: str | None
    by: str | None
    hook: Hook | None
    parent: str | None
    root: str
    created_at: datetime
    ended_at: datetime | None
    dry_run: bool = False
    waits: list[Wait] = []
    interrupted: bool = False
    """It is unfinished, and the process that executed it is gone."""

    @classmethod
    def of(
        cls,
        run_id: str,
        root: str,
        origin: Origin,
        status: Status,
        standing: Standing,
        output: Json,
        created_at: float,
        changed_at: float,
    ) -> "Run":
        return cls(
            id=run_id,
            agent=origin.agent,
            skill=origin.skill,
            tool=origin.tool,
            status=status,
            output=output,
            error=standing.error,
            fault=standing.fault,
            revision=origin.revision,
            usage=standing.usage,
            tolerated=standing.tolerated,
            thread=origin.thread,
            user=origin.user,
            trigger=origin.trigger,
            by=origin.by,
            hook=origin.hook,
            parent=origin.parent,
            root=root,
            dry_run=origin.rehearsal == "dry",
            created_at=instant(created_at),
            ended_at=instant(changed_at) if status in ENDED else None,
        )
