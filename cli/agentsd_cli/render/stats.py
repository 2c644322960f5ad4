"""Statistics as tables."""

from agentsd.contracts.money import dollars
from agentsd.store.stats import ModelStats, RunStats, Spending, Stats, ToolStats
from agentsd_cli.render.trace import duration
from agentsd_cli.terminal import Stream, counted

_STATUSES = ("succeeded", "failed", "cancelled", "waiting", "running", "queued")


def show_stats(out: Stream, stats: Stats, since: str) -> None:
    runs = ((it.agent, it.runs, *(it.by_status.get(name, 0) for name in _STATUSES), *_times(it)) for it in stats.runs)
    out.table(("agent", "runs", *_STATUSES, "p50", "p95"), runs, f"No runs in the last {since}.")
    spending = [
        (it.agent, it.model, it.calls, f"{it.input_tokens:,}", f"{it.output_tokens:,}", _cost(it))
        for it in stats.spending
    ]
    models = [(it.model, it.calls, it.failures, *_times(it)) for it in stats.models]
    tools = [(it.tool, it.calls, it.failures, it.denials, *_times(it)) for it in stats.tools]
    for header, rows in (
        (("agent", "model", "replies", "tokens in", "tokens out", "cost"), spending),
        (("model", "calls", "failures", "p50", "p95"), models),
        (("tool", "calls", "failures", "denials", "p50", "p95"), tools),
    ):
        if rows:
            out.line()
            out.table(header, rows, "")


def _times(row: RunStats | ModelStats | ToolStats) -> list[str]:
    return ["-" if seconds is None else duration(seconds) for seconds in (row.p50_seconds, row.p95_seconds)]


def _cost(row: Spending) -> str:
    known = [dollars(row.usd)] * (row.unpriced_calls < row.calls)
    return " + ".join(known + [f"{counted(row.unpriced_calls, 'call')} with no known price"] * bool(row.unpriced_calls))
