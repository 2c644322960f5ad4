"""A run's trace as a tree."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from agentsd.contracts.money import dollars
from agentsd.contracts.values import Json, as_text
from agentsd_cli.terminal import brief, counted

if TYPE_CHECKING:
    from agentsd.service.trace import Span

_STYLES = {"failed": "red", "denied": "red", "skipped": "dim"} | dict.fromkeys(
    ("tolerated", "interrupted", "unfinished", "cancelled", "recovery", "retry"), "yellow"
)


def trace_lines(
    span: Span, full: bool, lead: str = "", indent: str = "", above: str | None = None
) -> Iterator[tuple[str, str | None]]:
    yield lead + _heading(span, above), _STYLES.get(span.status or span.kind)
    margin = indent + ("│  " if span.children else "   ")
    for label, value in (("in ", span.arguments), ("out", span.result), ("err", span.error)):
        if value is not None and value != {}:
            text = as_text(value) if full else brief(as_text(_gist(span, value)), 100)
            yield f"{margin}{label} " + text.replace("\n", f"\n{margin}    "), "dim"
    for number, child in enumerate(span.children, 1):
        branch, below = ("└─ ", "   ") if number == len(span.children) else ("├─ ", "│  ")
        yield from trace_lines(child, full, indent + branch, indent + below, span.position)


def _heading(span: Span, above: str | None) -> str:
    name = span.name if span.kind in ("wait", "recovery", "cache") else f"{span.kind} {span.name}"
    if span.kind == "run":
        name += f" ({span.run})"
    elif span.kind in ("tool", "model") and (span.position or "").partition("#")[0] not in ("", above):
        name += f" at {span.position}"
    facts = [span.status, None if span.seconds is None else duration(span.seconds)]
    if span.attempt > 1:
        facts.append(f"attempt {span.attempt}")
    if (usage := span.usage) and usage.model_calls:
        facts += [f"{usage.tokens:,} tokens", dollars(usage.usd) * (usage.unpriced_calls < usage.model_calls)]
        facts.append(f"{counted(usage.unpriced_calls, 'call')} with no known price" * bool(usage.unpriced_calls))
    return ": ".join(filter(None, (name, ", ".join(filter(None, facts)))))


def _gist(span: Span, value: Json) -> Json:
    """Of a request, its prompt. Of a message, its text or else the tools that it calls."""
    if span.kind != "model" or isinstance(value, str):
        return value
    message = value[-1] if isinstance(value, list) else value
    calls = ", ".join(call["function"]["name"] for call in message.get("tool_calls", ()))
    return message.get("prompt") or message.get("content") or calls


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 120:
        return f"{seconds:.1f}s"
    return f"{seconds / 60:.0f}m" if seconds < 7200 else f"{seconds / 3600:.1f}h"
