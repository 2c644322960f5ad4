"""Counts the journal's events as they are committed. Every label is a name from a manifest or from a closed set.

This runs for each row on the event loop, so it decodes only the fields that it counts and takes no lock.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct
from msgspec.json import Decoder

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.contracts.models import Usage
from agentsd.engines.deployments import Deployments
from agentsd.store.schedules import MADE

BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
OTHER = "other"

_MAX_MODELS = 200

Labels = tuple[str, ...]


class _Facts(Struct):
    tool: str = ""
    model: str = ""
    usage: Usage | None = None
    worked: float = 0.0
    trigger: str = ""
    receiver: str = ""
    count: int = 0
    state: str = ""
    cause: str | None = None


_decode = Decoder(_Facts).decode


class Times:
    def __init__(self) -> None:
        self.counts = [0] * (len(BUCKETS) + 1)
        self.total = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(BUCKETS, seconds)] += 1
        self.total += max(seconds, 0)


class Tally:
    def __init__(self, deployments: Deployments) -> None:
        self.counts: dict[str, dict[Labels, float]] = defaultdict(lambda: defaultdict(float))
        self.times: dict[str, dict[Labels, Times]] = defaultdict(lambda: defaultdict(Times))
        self.reload: tuple[str, str] | None = None
        self._deployments = deployments
        self._models: set[str] = set()
        self._calls: dict[str | None, dict[str | None, float]] = defaultdict(dict)
        """By run and position, when each call that is under way began."""
        handlers: dict[tuple[str, ...], Callable[[Row, str], None]] = {
            (events.TOOL_STARTED, events.MODEL_STARTED): self._call_started,
            (events.TOOL_FINISHED, events.TOOL_FAILED, events.TOOL_DENIED): self._tool_called,
            (events.MODEL_FINISHED, events.MODEL_FAILED): self._model_called,
            events.RUN_ENDS: self._run_ended,
            (events.RUN_WAITING, events.RUN_RELEASED): self._run_left,
            (events.TRIGGER_FIRED, events.TRIGGER_SKIPPED, events.TRIGGER_FAILED): self._triggered,
            (events.ALERT_SENT, events.ALERT_FAILED): self._alerted,
            (events.RELOAD_CHANGED,): self._reloaded,
            (events.REVISION_APPLIED,): self._applied,
        }
        self._handlers = {it: (handler, it.partition(".")[2]) for types, handler in handlers.items() for it in types}

    def count(self, rows: list[Row] | None) -> None:
        handlers = self._handlers
        for row in rows or ():
            if found := handlers.get(row[5]):
                found[0](row, found[1])

    def _agent(self, row: Row) -> str:
        live, identity = self._deployments.last, row[4] or ""
        return live.name(identity) if live else identity

    def _call_started(self, row: Row, _: str) -> None:
        self._calls[row[3]][row[6]] = row[1]

    def _call_ended(self, row: Row, histogram: str, label: str) -> None:
        calls = self._calls.get(row[3])
        if calls and (began := calls.pop(row[6], None)) is not None:
            self.times[histogram][label,].add(row[1] - began)

    def _tool_called(self, row: Row, outcome: str) -> None:
        live, tool = self._deployments.last, _decode(row[7] or "{}").tool
        tool = tool if live and tool in live.catalog else OTHER  # a model may ask for any name
        self.counts["tool_calls"][self._agent(row), tool, outcome] += 1
        self._call_ended(row, "tool_call_seconds", tool)

    def _model_called(self, row: Row, outcome: str) -> None:
        agent, facts = self._agent(row), _decode(row[7] or "{}")
        if len(self._models) < _MAX_MODELS:
            self._models.add(facts.model)
        model = facts.model if facts.model in self._models else OTHER
        self.counts["model_calls"][agent, outcome] += 1
        self._call_ended(row, "model_call_seconds", model)
        if usage := facts.usage:
            self.counts["model_tokens"][agent, model, "input"] += usage.input_tokens
            self.counts["model_tokens"][agent, model, "output"] += usage.output_tokens
            self.counts["model_cost_usd"][agent, model] += usage.usd

    def _run_ended(self, row: Row, status: str) -> None:
        agent = self._agent(row)
        self.counts["runs"][agent, status] += 1
        self.times["run_seconds"][agent,].add(_decode(row[7] or "{}").worked)
        self._run_left(row, status)

    def _run_left(self, row: Row, _: str) -> None:
        self._calls.pop(row[3], None)

    def _triggered(self, row: Row, outcome: str) -> None:
        trigger = _decode(row[7] or "{}").trigger
        self.counts["trigger_events"][f"{MADE}*" if trigger.startswith(MADE) else trigger, outcome] += 1

    def _alerted(self, row: Row, outcome: str) -> None:
        if (facts := _decode(row[7] or "{}")).count:
            self.counts["alerts"][facts.receiver, outcome] += 1

    def _reloaded(self, row: Row, _: str) -> None:
        facts = _decode(row[7] or "{}")
        self.reload = facts.state, facts.cause or ""
        self.counts["reloads"][facts.state,] += 1

    def _applied(self, row: Row, _: str) -> None:
        self.counts["applies"][()] += 1
