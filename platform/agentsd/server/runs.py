"""`/api/v1/runs`."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated, Literal

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from agentsd.contracts import events
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.runs import Status
from agentsd.contracts.values import JsonObject, encode
from agentsd.server.http import json_response, read_json, read_query
from agentsd.service.platform import Platform

_ACTOR = "the API token"
_KEEP_ALIVE = 15.0


class NewRun(Struct, forbid_unknown_fields=True):
    agent: str
    skill: str | None = None
    inputs: JsonObject | None = None
    message: str | None = None
    thread: str | None = None
    user: str | None = None
    wait: bool = False


class RunFilter(Struct, forbid_unknown_fields=True):
    agent: str | None = None
    status: Status | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    before: str | None = None


class NewDecision(Struct, forbid_unknown_fields=True):
    decision: Literal["approve", "reject", "answer", "retry", "skip"]
    text: str | None = None
    call: str | None = None
    all: bool = False


def run_routes(platform: Platform) -> list[Route]:
    runs = platform.runs

    async def create(request: Request) -> Response:
        new = await read_json(request, NewRun)
        run = await runs.start(
            new.agent,
            new.message,
            skill=new.skill,
            inputs=new.inputs,
            thread=new.thread,
            user=new.user,
            stream=not new.wait,
        )
        if new.wait:
            run = await runs.finish(run.id)
        status = 202 if run.status in ("queued", "running") else 200
        return json_response(run, status, {"Location": f"/api/v1/runs/{run.id}"})

    async def index(request: Request) -> Response:
        wanted = read_query(request, RunFilter)
        return json_response(
            await runs.list(wanted.agent, status=wanted.status, limit=wanted.limit, before=wanted.before)
        )

    async def show(request: Request) -> Response:
        return json_response(await runs.get(request.path_params["id"]))

    async def stream(request: Request) -> Response:
        run, after = await runs.get(request.path_params["id"]), request.headers.get("last-event-id", "0")
        if not (after.isascii() and after.isdigit() and len(after) < 19):
            raise InvalidInput("Last-Event-ID must be the id of an event")
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(_server_sent(platform, run.id, int(after)), 200, headers, "text/event-stream")

    async def cancel(request: Request) -> Response:
        return json_response(await runs.cancel(request.path_params["id"], by=_ACTOR))

    async def decide(request: Request) -> Response:
        new = await read_json(request, NewDecision)
        run_id = request.path_params["id"]
        return json_response(
            await platform.waits.decide(run_id, new.decision, text=new.text, call=new.call, every=new.all, by=_ACTOR)
        )

    return [
        Route("/api/v1/runs", create, methods=["POST"]),
        Route("/api/v1/runs", index),
        Route("/api/v1/runs/{id}", show),
        Route("/api/v1/runs/{id}/events", stream),
        Route("/api/v1/runs/{id}/cancel", cancel, methods=["POST"]),
        Route("/api/v1/runs/{id}/decisions", decide, methods=["POST"]),
    ]


async def _server_sent(platform: Platform, run_id: str, after: int) -> AsyncIterator[str]:
    async with aclosing(platform.runs.events(run_id, after, idle=_KEEP_ALIVE)) as stream:
        async for event in stream:
            if event is None:
                yield ": still here\n\n"
            else:
                number = "" if event.type == events.MODEL_DELTA else f"id: {event.seq}\n"
                yield f"{number}event: {event.type}\ndata: {encode(event)}\n\n"
