"""A reply that is still being written comes from its start, whenever its reader connects."""

import asyncio

import httpx2
import pytest

from agentsd.api import connection
from agentsd.contracts import events
from agentsd.contracts.events import Event
from agentsd.service import feed
from agentsd.service.drafts import Drafts
from tests.support.hosted import client_of, hosted

AGENT = "{kind: Agent, name: a}"


def pause_midway(platform, model, monkeypatch):
    """The reply is "Één two three." Its last word waits until the second event is set."""
    paused, go = asyncio.Event(), asyncio.Event()
    complete = platform.core.gateway.complete

    async def slowly(models, request, say):
        for word in ("Één ", "two "):
            say(word)
        await platform.core.store.committed()
        paused.set()
        await go.wait()
        say("three.")
        return await complete(models, request, None)

    model.say("Één two three.")
    monkeypatch.setattr(platform.core.gateway, "complete", slowly)
    return paused, go


async def pieces(stream, go):
    heard = []
    async for event in stream:
        if isinstance(event, Event) and event.type == events.MODEL_DELTA:
            heard.append((event.data["offset"], event.payload))
            if len(heard) == 2:
                go()
        elif isinstance(event, Event) and event.type == events.MODEL_FINISHED:
            heard.append("finished")
    return heard


WHOLE = [(0, "Één "), (4, "two "), (8, "three."), "finished"]


@pytest.mark.parametrize("page", [1, 500])
async def test_with_no_server(project, model, monkeypatch, page):
    monkeypatch.setattr(feed, "_PAGE", page)
    async with project.applied(AGENT) as platform:
        paused, go = pause_midway(platform, model, monkeypatch)
        run = await platform.runs.start("a", "Count", stream=True)
        await paused.wait()
        assert await pieces(platform.runs.events(run.id), go.set) == WHOLE
        assert await pieces(platform.runs.events(run.id), go.set) == ["finished"]
        assert not platform.core.shared(Drafts).of(run.id)
        assert run.id not in platform.core.store._observers


async def test_a_client_that_loses_its_connection_gets_each_piece_once(project, model, monkeypatch):
    read, connections = httpx2.EventSource, []

    async def breaking(response, **options):
        connections.append(response)
        async for event in read(response, **options):
            yield event
            if len(connections) == 1 and event.event == events.MODEL_DELTA:
                return

    monkeypatch.setattr(httpx2, "EventSource", breaking)
    monkeypatch.setattr(connection, "_PAUSES", (0,))
    async with hosted(project, AGENT) as (platform, api), client_of(api) as client:
        paused, go = pause_midway(platform, model, monkeypatch)
        run = await client.runs.create("a", "Count")
        await paused.wait()
        assert await pieces(client.runs.events(run.id), go.set) == WHOLE
        assert len(connections) == 2


async def test_a_reply_that_is_cancelled_is_not_kept(project, model, monkeypatch):
    async with hosted(project, AGENT) as (platform, _):
        paused, go = pause_midway(platform, model, monkeypatch)
        run = await platform.runs.create("a", "Count")
        await paused.wait()
        await platform.runs.cancel(run.id)
        assert await pieces(platform.runs.events(run.id), go.set) == []
