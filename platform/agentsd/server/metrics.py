"""The server's numbers, as Prometheus reads them."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from agentsd.contracts.errors import StoreError
from agentsd.server.tally import BUCKETS, Labels, Tally
from agentsd.service.platform import Platform
from agentsd.store.runs import CountUnfinished

_COUNTERS = {
    "runs": ("Runs that ended.", ("agent", "status")),
    "tool_calls": ("Calls of tools, by outcome: finished, failed or denied.", ("agent", "tool", "outcome")),
    "model_calls": ("Calls of models, by outcome.", ("agent", "outcome")),
    "model_tokens": ("Tokens read and written by models.", ("agent", "model", "direction")),
    "model_cost_usd": ("Dollars spent on models that have a known price.", ("agent", "model")),
    "trigger_events": ("Ticks, deliveries and events, by outcome: fired, skipped or failed.", ("trigger", "outcome")),
    "alerts": ("Messages to the receivers of alerts, by outcome: sent or failed.", ("receiver", "outcome")),
    "reloads": ("Changes in how the watched files stand.", ("state",)),
    "applies": ("Revisions that were applied.", ()),
}
_HISTOGRAMS = {
    "run_seconds": ("Time that runs worked.", ("agent",)),
    "model_call_seconds": ("Time that calls of models took, with their retries.", ("model",)),
    "tool_call_seconds": ("Time that calls of tools took.", ("tool",)),
}
_GAUGES = {
    "revision": ("The number of the applied revision.", ()),
    "runs_active": ("Runs that this process holds. `limits.backlog` bounds them.", ()),
    "runs_unfinished": ("Top-level runs that are queued, running or waiting.", ("agent", "status")),
    "reload": ("1 for how the watched files stand.", ("state", "cause")),
    "up": ("0 while the store, or any of the models, toolsets or embeddings, is down.", ("part",)),
}
_RELOAD_STATES = (
    ("current", ""),
    ("invalid", "errors"),
    *(("held", cause) for cause in ("widens", "deletes", "superseded", "refused")),
)


class _Snapshot:
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return self._families


class Metrics:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._tally = Tally(platform.core.deployments)
        platform.core.store.observe(self._tally.count)

    async def text(self) -> bytes:
        registry = CollectorRegistry()
        registry.register(_Snapshot(list(self._families(await self._gauges()))))
        ProcessCollector(registry=registry)
        return await asyncio.to_thread(generate_latest, registry)

    async def _gauges(self) -> dict[str, dict[Labels, float]]:
        core, reload = self._platform.core, self._tally.reload
        unfinished: dict[Labels, float] = {}
        with suppress(StoreError):  # a scrape matters most when the store is down
            unfinished = await self._unfinished()
        live, health = core.deployments.last, await self._platform.health.report()
        return {
            "revision": {(): live.number if live else 0},
            "runs_active": {(): len(core.engine.active)},
            "runs_unfinished": unfinished,
            "reload": {state: state == reload for state in _RELOAD_STATES if reload},
            "up": {(part,): state == "up" for part, state in health.parts.items()},
        }

    async def _unfinished(self) -> dict[Labels, float]:
        core = self._platform.core
        if not (live := await core.live()):
            return {}
        statuses = ("queued", "running", "waiting")
        counts: Counter[Labels] = Counter({(agent, it): 0 for agent in live.revision.agents for it in statuses})
        for group in await core.store.ask(CountUnfinished()):
            counts[live.name(group.agent), group.status] += group.count
        return dict(counts)

    def _families(self, gauges: dict[str, dict[Labels, float]]) -> Iterator[Metric]:
        for kind, described, numbers in (
            (CounterMetricFamily, _COUNTERS, self._tally.counts),
            (GaugeMetricFamily, _GAUGES, gauges),
        ):
            for name, (description, labels) in described.items():
                family = kind(f"agentsd_{name}", description, labels=labels)
                for values, number in numbers[name].items():
                    family.add_metric(values, number)
                yield family
        bounds = [*map(floatToGoString, BUCKETS), "+Inf"]
        for name, (description, labels) in _HISTOGRAMS.items():
            histogram = HistogramMetricFamily(f"agentsd_{name}", description, labels=labels)
            for values, times in self._tally.times[name].items():
                histogram.add_metric(values, list(zip(bounds, accumulate(times.counts), strict=True)), times.total)
            yield histogram
