"""What a run's events add up to: all that is needed to replay it."""

from collections.abc import Iterable

import msgspec

from agentsd.contracts import events
from agentsd.contracts.errors import Fault
from agentsd.contracts.events import Row
from agentsd.contracts.models import ModelReply, Usage
from agentsd.contracts.runs import Answer, Origin, Standing, Status, Task
from agentsd.contracts.values import Json, JsonObject, decode
from agentsd.runtime.effects import Failed, Held, Recalled
from agentsd.store.folder import WORKER
from agentsd.store.projections import STATUS_AFTER

LAST_WORDS = frozenset({*events.RUN_ENDS, events.RUN_WAITING, events.RUN_RELEASED})
"""With one of these, a run's owner gives it up."""

_RESULTS = (
    events.TOOL_FINISHED,
    events.TOOL_ADMITTED,
    events.TOOL_CHECKED,
    events.TOOLS_OFFERED,
    events.CHILD_FINISHED,
)
_FAILURES = (events.TOOL_FAILED, events.TOOL_DENIED, events.MODEL_FAILED, events.CHILD_FAILED)
_ENDS_OF_CALLS = (events.TOOL_FINISHED, events.TOOL_FAILED, events.MODEL_FINISHED, events.MODEL_FAILED)


class History:
    def __init__(self, run_id: str, identity: str, origin: Origin, task: Task, created_at: float) -> None:
        self.id = run_id
        self.identity = identity
        self.origin = origin
        self.task = task
        self.created_at = created_at
        self.status: Status = "queued"
        self.standing = Standing()
        self.output: Json = None
        self.outcomes: dict[str, Json] = {}
        self.begun: dict[str, int] = {}
        """The tool calls that have no outcome, each with how many times a process has died during it."""
        self.noted: set[tuple[str, str]] = set()
        self.open_waits: dict[str, JsonObject] = {}
        self.answers: dict[str, Answer] = {}
        self.deadlines: dict[str, list[float]] = {}
        """By wait, when the steps around it would time out. A replay would otherwise start their clocks afresh."""
        self.moves: dict[str, list[float]] = {}
        """Likewise by call, the time that those steps had left when it went to another machine."""
        self.loading: dict[str, int] = {}
        """The calls that were loading their tool's code, each with how many times a process has died then."""
        self.unrecorded_work = 0.0
        """The time that calls took between the last record of its standing and a crash."""
        self.children: dict[str, str] = {}
        self.usage = Usage()
        """What it and its descendants had used when it was loaded."""
        self.lost = Usage()
        """The model calls among those that gave no reply. One that was cut short counts the cost of its prompt."""
        self._asked: dict[str, Usage] = {}
        self.raised_budget: JsonObject = {}
        self.cancelled_by: str | None = None
        self.legs = 0
        """How often a process that had it to execute has let go of it."""

    def reopen(self) -> None:
        for key in self.standing.redo:
            self.outcomes.pop(key, None)
            self.answers.pop(key, None)
            self.noted.discard((events.STEP_HALTED, key))
        self.deadlines.clear()
        self.moves.clear()

    def apply(self, event_type: str, key: str, data: str, payload: str) -> None:
        if event_type in _RESULTS:
            self._settle(key, decode(payload))
        elif event_type in _FAILURES:
            facts = decode(data)
            self._settle(key, Failed(facts["error"], Fault(facts["fault"])))
            if "usage" in facts and key in self._asked:
                self._replied(key, msgspec.convert(facts["usage"], Usage))
        elif event_type == events.MODEL_STARTED:
            self._asked[key] = msgspec.convert(decode(data)["at_least"], Usage)
            self.lost += self._asked[key]
        elif event_type in (events.CACHE_HIT, events.CACHE_MISSED):
            self.outcomes[key] = Recalled(decode(data).get("key"), decode(payload))
        elif event_type == events.CALL_MOVED:
            self.moves[key] = decode(data)["time_left"]
        elif event_type == events.TOOL_LOADING:
            self.loading[key] = self.loading.get(key, 0) + 1
        elif event_type == events.TOOL_STARTED:
            self.loading.pop(key, None)
            self.begun[key] = self.begun.get(key, 0) + 1
            self.usage += Usage(tool_calls=self.begun[key] == 1)
        elif event_type == events.TOOL_PREVIEWED:
            self._settle(key, decode(data)["result"])
        elif event_type == events.TOOL_HELD:
            self._settle(key, Held(decode(payload), decode(data)["expires"]))
        elif event_type == events.MODEL_FINISHED:
            reply = msgspec.convert(decode(data) | {"message": decode(payload) or {}}, ModelReply)
            self.outcomes[key] = reply
            self._replied(key, reply.usage)
        elif event_type == events.CHILD_STARTED:
            self.children[key] = decode(data)["run"]
        elif event_type.startswith("wait."):
            self._apply_to_wait(event_type, key, data, payload)
        elif event_type.startswith("run."):
            self._apply_to_run(event_type, data, payload)
        else:
            self.noted.add((event_type, key))

    def _replied(self, key: str, usage: Usage) -> None:
        asked = self._asked.pop(key)
        self.usage += usage
        self.lost += Usage(input_tokens=-asked.input_tokens, usd=-asked.usd, model_calls=-usage.model_calls)

    def _settle(self, key: str, outcome: Json) -> None:
        self.outcomes[key] = outcome
        self.begun.pop(key, None)
        self.loading.pop(key, None)

    def _apply_to_wait(self, event_type: str, key: str, data: str, payload: str) -> None:
        if event_type == events.WAIT_STARTED:
            self.open_waits[key] = decode(data)
            self.deadlines[key] = self.open_waits[key]["deadlines"]
            self.answers.pop(key, None)
        elif event_type == events.WAIT_ANSWERED:
            if key in self.open_waits:
                self.answers[key] = msgspec.json.decode(payload, type=Answer)
        else:
            self.close_wait(key, msgspec.json.decode(payload, type=Answer))

    def close_wait(self, key: str, answer: Answer) -> None:
        self.open_waits.pop(key, None)
        self.answers[key] = answer

    def _apply_to_run(self, event_type: str, data: str, payload: str) -> None:
        if event_type == events.RUN_CANCELLING:
            self.cancelled_by = decode(data)["by"]
            return
        if event_type != events.RUN_CLAIMED:
            self.unrecorded_work = 0.0
        if event_type in LAST_WORDS:
            self.legs += self.status == "running" or (self.standing.owner or "").startswith(WORKER)
        self.status = STATUS_AFTER[event_type]
        self.standing = msgspec.json.decode(data, type=Standing)
        if event_type == events.RUN_SUCCEEDED:
            self.output = decode(payload)
        elif event_type == events.RUN_FAILED:
            self.open_waits.clear()
        elif event_type == events.RUN_RELEASED:  # it was stopped, and no call of its own is to blame
            self.begun, self.loading = dict.fromkeys(self.begun, 1), {}
        elif event_type == events.RUN_REOPENED:
            self.reopen()
            self.raised_budget |= decode(payload) or {}


def histories(rows: Iterable[Row]) -> dict[str, History]:
    """A run and its descendants, by id."""
    found: dict[str, History] = {}
    previous = 0.0
    for _, at, _, run, agent, event_type, key, data, payload in rows:
        assert run and agent
        if event_type == events.RUN_QUEUED:
            origin, task = msgspec.json.decode(data or "", type=Origin), msgspec.json.decode(payload or "", type=Task)
            found[run] = History(run, agent, origin, task, at)
        elif run in found:
            found[run].apply(event_type, key or "", data or "{}", payload or "null")
            working = found.get(run) if event_type in _ENDS_OF_CALLS else None
            while working:
                working.unrecorded_work += at - previous
                working = found.get(working.origin.parent or "")
        previous = at
    for history in reversed(found.values()):
        if parent := found.get(history.origin.parent or ""):
            parent.usage += history.usage
            parent.lost += history.lost
    return found
