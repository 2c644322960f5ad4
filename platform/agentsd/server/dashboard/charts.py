"""Bar charts of activity, measured in hundredths of the plot so that they fit any width."""

import math
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from agentsd.server.dashboard.filters import duration, figure, usd
from agentsd.store.activity import Activity, Totals


class Column(NamedTuple):
    tip: str
    heights: list[float]
    """One for each series. A later one is drawn in front."""


class Chart(NamedTuple):
    title: str
    series: list[tuple[str, str]]
    """The label and the CSS class of each."""
    ticks: list[str]
    """The values at the top and halfway up."""
    start: datetime
    columns: list[Column]


def charts_of(activity: Activity) -> list[Chart]:
    def chart(title: str, show: Callable[[float], str], least: float, *series: tuple[str, str, str]) -> Chart:
        def values(totals: Totals) -> list[float]:
            return [getattr(totals, field) or 0 for field, *_ in series]

        top = _round_up(max(least, *(value for _, totals in activity.periods for value in values(totals))))
        columns = [
            Column(
                f"From {start:%b %d, %H:%M} UTC: "
                + ", ".join(f"{it[1]} {show(value)}" for it, value in zip(series, values(totals), strict=True)),
                [round(100 * value / top, 1) for value in values(totals)],
            )
            for start, totals in activity.periods
        ]
        return Chart(title, [it[1:] for it in series], [show(top), show(top / 2)], activity.periods[0][0], columns)

    priced = activity.total.usd > 0
    return [
        chart("Runs", figure, 2, ("runs", "ended", "main")),
        chart("Failures", figure, 2, ("failed", "failed", "bad")),
        chart("Latency", duration, 0.01, ("p95_seconds", "p95", "faint"), ("p50_seconds", "median", "main")),
        chart("Cost", usd, 0.001, ("usd", "spent", "spend"))
        if priced or not activity.total.tokens
        else chart("Tokens", figure, 2, ("tokens", "used", "spend")),
    ]


def _round_up(value: float) -> float:
    """To a round number whose half is round too."""
    power: float = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 4, 6, 8, 10, 20) if step * power >= value)
