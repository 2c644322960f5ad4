"""OpenAI's chat completions and models. A model is an agent, and a completion is a run."""

import asyncio
from contextlib import aclosing

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from agentsd.contracts.errors import AgentsdError, Conflict
from agentsd.contracts.models import Usage
from agentsd.contracts.runs import Origin, Run
from agentsd.contracts.values import JsonObject, as_text, digest, encode
from agentsd.contracts.waiting import race
from agentsd.engines.deployments import Deployment
from agentsd.server.auth import holds
from agentsd.server.http import json_response, refusal_of
from agentsd.server.protocols.attended import json_of
from agentsd.server.protocols.following import Speech, follow, settled, tethered, why_no_output
from agentsd.server.protocols.offers import applied_with
from agentsd.server.protocols.openai_errors import openai_error
from agentsd.server.protocols.openai_request import ChatRequest
from agentsd.server.streams import HEADERS, keep_alive, say
from agentsd.service.platform import Platform
from agentsd.service.who import whoami

_STATUSES = {"failed": 500, "cancelled": 409, "waiting": 409}
_MAX_ABANDONED = 10_000


async def open_app(platform: Platform) -> ASGIApp:
    abandoned = _Abandoned()

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if request.method != "POST":
            return await json_response(await _models(platform, request.path_params.get("agent")))(scope, receive, send)
        asked = ChatRequest.read(json_of(request))
        task, live = await asked.task(), await applied_with(platform, asked.model)
        user = asked.user or asked.safety_identifier or None
        origin = Origin(agent=asked.model, revision=live.number, user=user, stream=bool(asked.stream))
        abandoned.refuse_retry(request)
        async with tethered(platform, platform.runs.queue(live, origin, task), lambda: holds(request, "run")) as run:
            if asked.stream:
                counted = bool(asked.stream_options and asked.stream_options.include_usage)
                return await _Chunks(run, send, counted).stream(platform, request)
            try:
                run = await settled(platform, run.id)
            except asyncio.CancelledError:
                abandoned.note(request, run)
                raise
        return await _completion(run)(scope, receive, send)

    return app


class _Abandoned:
    """The latest requests whose callers left. OpenAI's SDKs send one again after a timeout, with no idempotency key."""

    def __init__(self) -> None:
        self._runs: dict[str, str] = {}

    def note(self, request: Request, run: Run) -> None:
        self._runs[digest([whoami(), json_of(request)])] = run.id
        if len(self._runs) > _MAX_ABANDONED:
            del self._runs[next(iter(self._runs))]

    def refuse_retry(self, request: Request) -> None:
        is_retry = request.headers.get("x-stainless-retry-count", "0") != "0"
        if is_retry and (run_id := self._runs.pop(digest([whoami(), json_of(request)]), None)):
            raise Conflict(
                f"the client gave up on this request while its run {run_id} was working, and a second run could "
                "repeat what that one did; raise the client's timeout, or stream"
            )


async def _models(platform: Platform, agent: str | None) -> JsonObject:
    if agent is not None:
        return _model(await applied_with(platform, agent), agent)
    live = await platform.core.live()
    return {"object": "list", "data": [_model(live, name) for name in live.revision.agents] if live else []}


def _model(live: Deployment, agent: str) -> JsonObject:
    return {"id": agent, "object": "model", "created": int(live.record.applied_at.timestamp()), "owned_by": "agentsd"}


def _envelope(run: Run, kind: str) -> JsonObject:
    return {"id": f"chatcmpl-{run.id}", "object": kind, "created": int(run.created_at.timestamp()), "model": run.agent}


def _usage(usage: Usage) -> JsonObject:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }


def _error(run: Run) -> tuple[JsonObject, int]:
    status = _STATUSES.get(run.status, 503)
    return openai_error(status, f"run_{'paused' if status == 503 else run.status}", why_no_output(run)), status


def _completion(run: Run) -> Response:
    if run.status != "succeeded":
        return json_response(*_error(run), {"x-run-id": run.id})
    message = {"role": "assistant", "content": as_text(run.output), "refusal": None}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
    completion = _envelope(run, "chat.completion") | {"choices": [choice], "usage": _usage(run.usage)}
    return json_response(completion, 200, {"x-run-id": run.id})


class _Chunks:
    def __init__(self, run: Run, send: Send, counted: bool) -> None:
        self._run = run
        self._send = send
        self._counted = counted
        self._envelope = _envelope(run, "chat.completion.chunk") | ({"usage": None} if counted else {})

    async def stream(self, platform: Platform, request: Request) -> None:
        headers = [*HEADERS, (b"x-run-id", self._run.id.encode())]
        await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._delta({"role": "assistant", "content": ""})
        try:
            await race(self._relay(platform), keep_alive(self._send))
        except asyncio.CancelledError:
            if not holds(request, "run"):  # or the client would take the words so far for the whole reply
                await self._event(openai_error(401, "unauthorized", "the token has expired, or was revoked"))
            raise
        except AgentsdError as error:
            status, refusal = refusal_of(error)
            await self._event(openai_error(status, refusal.error.code, refusal.error.message))
        await say(self._send, "data: [DONE]\n\n", more=False)

    async def _relay(self, platform: Platform) -> None:
        speech = Speech(self._run.id)
        async with aclosing(follow(platform, self._run.id)) as items:
            async for item in items:
                if text := speech.hear(item):
                    await self._delta({"content": text})
        assert isinstance(item, Run)
        if item.status != "succeeded":
            return await self._event(_error(item)[0])
        await self._delta({}, "stop")
        if self._counted:
            await self._event(self._envelope | {"choices": [], "usage": _usage(item.usage)})
        return None

    async def _delta(self, delta: JsonObject, finish_reason: str | None = None) -> None:
        await self._event(self._envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    async def _event(self, data: JsonObject) -> None:
        await say(self._send, f"data: {encode(data)}\n\n")
