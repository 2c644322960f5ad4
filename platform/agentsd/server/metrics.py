"""Prometheus metrics, counted from the journal. Every label is a name from a manifest or from a closed set."""

from collections import defaultdict
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.contracts.values import JsonObject, decode
from agentsd.service.core import Core

_COUNTERS = {
    "runs": ("Runs that ended.", ("agent", "status")),
    "tool_calls": ("Calls of tools, by outcome: finished, failed or denied.", ("agent", "tool", "outcome")),
    "model_calls": ("Calls of models, by outcome.", ("agent", "outcome")),
    "model_tokens": ("Tokens read and written by models.", ("agent", "model", "direction")),
    "model_cost_usd": ("Dollars spent on models that have a known price.", ("agent", "model")),
    "trigger_events": ("Ticks and deliveries, by outcome: fired, skipped or failed.", ("trigger", "outcome")),
}
_RELOAD_STATES = (
    ("current", ""),
    ("invalid", "errors"),
    *(("held", cause) for cause in ("widens", "deletes", "superseded", "refused")),
)
_BUCKETS = (0.005, 0.025, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)


class Metrics:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._counts: dict[str, dict[tuple[str, ...], float]] = {name: defaultdict(float) for name in _COUNTERS}
        self._reload: tuple[str, str] | None = None
        self._revision = 0
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._duration = Histogram(
            "agentsd_run_seconds", "Time that runs worked.", ["agent"], registry=self._registry, buckets=_BUCKETS
        )
        self._handlers = {
            **dict.fromkeys((events.RUN_SUCCEEDED, events.RUN_FAILED, events.RUN_CANCELLED), self._run_ended),
            **dict.fromkeys((events.TOOL_FINISHED, events.TOOL_FAILED, events.TOOL_DENIED), self._tool_called),
            **dict.fromkeys((events.MODEL_FINISHED, events.MODEL_FAILED), self._model_called),
            **dict.fromkeys((events.TRIGGER_FIRED, events.TRIGGER_SKIPPED, events.TRIGGER_FAILED), self._triggered),
            events.RELOAD_CHANGED: self._reloaded,
        }
        core.store.observe(self._count)

    async def text(self) -> bytes:
        live = await self._core.live()
        self._revision = live.number if live else 0
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        for name, (description, labels) in _COUNTERS.items():
            family = CounterMetricFamily(f"agentsd_{name}", description, labels=labels)
            for values, count in self._counts[name].items():
                family.add_metric(values, count)
            yield family
        yield GaugeMetricFamily("agentsd_revision", "The number of the applied revision.", self._revision)
        yield GaugeMetricFamily("agentsd_runs_active", "Runs that are being executed.", len(self._core.engine.active))
        if self._reload:
            gauge = GaugeMetricFamily("agentsd_reload", "1 for how the watched files stand.", labels=("state", "cause"))
            for state in _RELOAD_STATES:
                gauge.add_metric(state, state == self._reload)
            yield gauge

    def _count(self, rows: list[Row] | None) -> None:
        live = self._core.deployments.last
        for row in rows or ():
            if handler := self._handlers.get(row[5]):
                agent = row[4] or ""
                handler(live.name(agent) if live else agent, row[5].partition(".")[2], decode(row[7] or "{}"))

    def _run_ended(self, agent: str, status: str, data: JsonObject) -> None:
        self._counts["runs"][agent, status] += 1
        self._duration.labels(agent).observe(data.get("worked", 0))

    def _tool_called(self, agent: str, outcome: str, data: JsonObject) -> None:
        self._counts["tool_calls"][agent, data["tool"], outcome] += 1

    def _model_called(self, agent: str, outcome: str, data: JsonObject) -> None:
        self._counts["model_calls"][agent, outcome] += 1
        if usage := data.get("usage"):
            self._counts["model_tokens"][agent, data["model"], "input"] += usage["input_tokens"]
            self._counts["model_tokens"][agent, data["model"], "output"] += usage["output_tokens"]
            self._counts["model_cost_usd"][agent, data["model"]] += usage["usd"]

    def _triggered(self, agent: str, outcome: str, data: JsonObject) -> None:
        self._counts["trigger_events"][data["trigger"], outcome] += 1

    def _reloaded(self, agent: str, outcome: str, data: JsonObject) -> None:
        self._reload = data["state"], data["cause"] or ""
