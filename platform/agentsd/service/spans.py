"""Runs and their calls as spans, by OpenTelemetry's semantic conventions for generative AI."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from agentsd.contracts import events, tracing
from agentsd.contracts.events import Event, Row
from agentsd.contracts.values import Json, JsonObject, as_text, encode
from agentsd.store.monitoring import Beginning

_OPENING = (events.RUN_QUEUED, events.RUN_REOPENED, events.TOOL_STARTED, events.MODEL_STARTED)
_TOOL_ENDS = (events.TOOL_FINISHED, events.TOOL_FAILED, events.TOOL_DENIED)
TRACED = (*_OPENING, *events.RUN_ENDS, *_TOOL_ENDS, events.MODEL_FINISHED, events.MODEL_FAILED)

_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}
"""Where the conventions' name differs from litellm's."""


class Span(NamedTuple):
    name: str
    caller: tracing.Parent
    state: str | None
    """The caller's `tracestate`."""
    id: str
    parent_id: str | None
    is_client: bool
    start: float
    end: float
    attributes: JsonObject
    error: str | None


def captures_content() -> bool:
    choice = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
    return choice.lower() in ("true", "span_only", "span_and_event")


class Spans:
    """Pairs each end with its start. Prompts, arguments and results are in a span only if its rows have payloads."""

    def __init__(self) -> None:
        self._open: dict[str, dict[str | None, Event]] = {}
        """By run and position, what has started and not ended."""

    def ended_in(self, rows: list[Row], beginnings: Mapping[str, Beginning]) -> list[Span]:
        spans = []
        for event in map(Event.of, rows):
            if not event.run or event.run not in beginnings:
                continue
            if event.type in _OPENING:
                self._open.setdefault(event.run, {})[event.position] = event
                continue
            started = self._open.get(event.run, {}).pop(event.position, None)
            if event.type in events.RUN_ENDS:
                self._open.pop(event.run, None)
            spans.append(_span(event.run, beginnings[event.run], started, event))
        return spans


def _span(run: str, beginning: Beginning, started: Event | None, ended: Event) -> Span:
    origin, key = beginning.origin, ended.position or ""
    caller, start = tracing.parent_of(origin.trace, beginning.root), (started or ended).at.timestamp()
    tool_key, is_side_call, _ = key.rpartition("~model")
    parent_id: str | None = tracing.span_id(run, tool_key if is_side_call else "")
    if ended.type in _TOOL_ENDS:
        name, facts = _tool(started, ended)
    elif ended.type not in events.RUN_ENDS:
        name, facts = _chat(started, ended)
    elif started and started.type == events.RUN_REOPENED:  # its first ending has been exported, and is its parent
        (name, facts), key = _agent(beginning, None, ended), f"reopened {started.seq}"
    else:
        (name, facts), start = _agent(beginning, started, ended), beginning.at
        shares_a_trace = origin.parent and (run != beginning.root or caller.span_id)
        parent_id = tracing.span_id(origin.parent or "") if shares_a_trace else caller.span_id
    failed = ended.type in (events.RUN_FAILED, events.TOOL_FAILED, events.TOOL_DENIED, events.MODEL_FAILED)
    facts |= {
        "gen_ai.operation.name": name.partition(" ")[0],
        "gen_ai.agent.name": origin.agent,
        "gen_ai.conversation.id": origin.thread,
        "agentsd.run.id": run,
        "agentsd.position": ended.position,
        "error.type": ended.data.get("fault", "error") if failed else None,
    }
    return Span(
        name=name,
        caller=caller,
        state=origin.trace.get("tracestate"),
        id=tracing.span_id(run, key),
        parent_id=parent_id,
        is_client=ended.type in (events.MODEL_FINISHED, events.MODEL_FAILED),
        start=start,
        end=ended.at.timestamp(),
        attributes={name: value for name, value in facts.items() if value is not None},
        error=ended.data.get("error", "") if failed else None,
    )


def _agent(beginning: Beginning, queued: Event | None, ended: Event) -> tuple[str, JsonObject]:
    """It has no tokens of its own, which a backend would add to those of its calls."""
    origin, task = beginning.origin, (queued and queued.payload) or {}
    return f"invoke_agent {origin.agent}", {
        "gen_ai.agent.version": str(origin.revision),
        "gen_ai.input.messages": _messages("user", task.get("message", task.get("inputs"))),
        "gen_ai.output.messages": _messages("assistant", ended.payload, finish_reason="stop"),
        "agentsd.run.status": ended.type.removeprefix("run."),
        "agentsd.run.parent": origin.parent,
        "agentsd.skill": origin.skill,
        "agentsd.trigger": origin.trigger,
        **{f"http.request.header.{it}": [origin.trace[it]] for it in tracing.REQUEST_IDS if it in origin.trace},
    }


def _tool(started: Event | None, ended: Event) -> tuple[str, JsonObject]:
    return f"execute_tool {ended.data['tool']}", {
        "gen_ai.tool.name": ended.data["tool"],
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.arguments": _text(started and started.payload),
        "gen_ai.tool.call.result": _text(ended.payload),
    }


def _chat(started: Event | None, ended: Event) -> tuple[str, JsonObject]:
    answered, usage = ended.data.get("model"), ended.data.get("usage", {})
    asked, reason = started.data["model"] if started else answered, ended.data.get("finish_reason")
    provider = answered.partition("/")[0] if answered and "/" in answered else "unknown"
    prompt, reply = (started and started.payload) or {}, ended.payload or {}
    return f"chat {_bare(asked) or ''}".rstrip(), {
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": _bare(asked),
        "gen_ai.response.model": _bare(answered) if reason else None,
        "gen_ai.response.finish_reasons": [reason] if reason else None,
        "gen_ai.usage.input_tokens": usage.get("input_tokens"),
        "gen_ai.usage.output_tokens": usage.get("output_tokens"),
        "gen_ai.usage.cache_read.input_tokens": usage.get("cached_tokens") or None,
        "gen_ai.input.messages": _messages("user", prompt.get("prompt")),
        "gen_ai.output.messages": _messages("assistant", reply.get("content"), finish_reason=reason),
        "agentsd.usage.usd": usage.get("usd"),
    }


def _bare(model: str | None) -> str | None:
    """The name that its provider knows it by."""
    return model and model.split("/", 1)[-1]


def _text(content: Json) -> str | None:
    return None if content is None else as_text(content)


def _messages(role: str, content: Json, **more: Json) -> str | None:
    if content is None:
        return None
    return encode([{"role": role, "parts": [{"type": "text", "content": as_text(content)}], **more}])
