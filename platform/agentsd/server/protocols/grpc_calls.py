"""The methods of the gRPC service. Each has its rpc's name in lowercase, and yields the fields of its answers."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from starlette.requests import HTTPConnection

from agentsd.contracts import events
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.runs import Run
from agentsd.contracts.values import JsonObject
from agentsd.server.authorizing import authorize
from agentsd.server.http import parse_body
from agentsd.server.protocols.files import attachment_of
from agentsd.server.protocols.following import Speech
from agentsd.server.protocols.grpc_messages import event_fields, run_state
from agentsd.server.protocols.offers import check_offered
from agentsd.service.platform import Platform


class NoOutput(Exception):
    """The run failed, was cancelled, or was paused."""

    def __init__(self, run: Run) -> None:
        self.run = run


class Calls:
    def __init__(self, platform: Platform, caller: HTTPConnection) -> None:
        self._platform = platform
        self._caller = caller

    async def run(self, request: Any) -> AsyncGenerator[JsonObject]:
        run = await self._start(request, stream=False)
        yield run_state(_checked(await self._platform.runs.finish(run.id)))

    async def stream(self, request: Any) -> AsyncGenerator[JsonObject]:
        async with aclosing(self._updates(await self._start(request, stream=True), 0)) as updates:
            async for update in updates:
                yield update

    async def follow(self, request: Any) -> AsyncGenerator[JsonObject]:
        await authorize(self._platform, self._caller, "runs.events", request.run_id)
        async with aclosing(self._updates(await self._platform.runs.get(request.run_id), request.after)) as updates:
            async for update in updates:
                yield update

    async def get(self, request: Any) -> AsyncGenerator[JsonObject]:
        await authorize(self._platform, self._caller, "runs.get", request.run_id)
        yield run_state(await self._platform.runs.get(request.run_id))

    async def resume(self, request: Any) -> AsyncGenerator[JsonObject]:
        await authorize(self._platform, self._caller, "waits.decide" if request.decision else "waits.resume")
        waits, text, call = self._platform.waits, request.text or None, request.call or None
        if request.decision:
            run = await waits.decide(request.run_id, request.decision, text=text, call=call, every=request.every)
        else:
            run = await waits.resume(request.run_id)
        yield run_state(_checked(run))

    async def stop(self, request: Any) -> AsyncGenerator[JsonObject]:
        await authorize(self._platform, self._caller, "runs.cancel", request.run_id)
        yield run_state(await self._platform.runs.cancel(request.run_id))

    async def _start(self, request: Any, *, stream: bool) -> Run:
        await authorize(self._platform, self._caller, "runs.create")
        await check_offered(self._platform, request.agent, request.skill or None)
        inputs = await parse_body(request.inputs_json.encode() or b"{}")
        if not isinstance(inputs, dict):
            raise InvalidInput("inputs_json must be a JSON object")
        return await self._platform.runs.start(
            request.agent,
            request.message or None,
            skill=request.skill or None,
            inputs=inputs,
            thread=request.thread or None,
            user=request.user or None,
            attachments=[attachment_of(it.name, it.media_type, it.content) for it in request.attachments],
            stream=stream,
        )

    async def _updates(self, run: Run, after: int) -> AsyncGenerator[JsonObject]:
        yield {"run": run_state(run)}
        speech, last = Speech(run.id), None
        async with aclosing(self._platform.runs.events(run.id, after)) as items:
            async for item in items:
                if isinstance(item, Run):
                    last = item
                    continue
                if text := speech.hear(item):
                    yield {"text": text}
                if item.type != events.MODEL_DELTA:
                    yield {"event": event_fields(item)}
        last = last or await self._platform.runs.get(run.id)
        yield {"run": run_state(last)}
        _checked(last)


def _checked(run: Run) -> Run:
    if run.status not in ("succeeded", "waiting"):
        raise NoOutput(run)
    return run
