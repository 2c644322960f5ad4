"""Bodies that are slow or many, and requests that are under way when the server stops."""

import asyncio
import logging
from contextlib import closing

from agentsd.server import intake
from agentsd.service.daemon import Daemon
from tests.support.hosted import hosted
from tests.support.sandbox import eventually

MANIFESTS = """
    {kind: Agent, name: a, skills: [nap, size], grants: [{allow: time.sleep}]}
    ---
    {kind: Skill, name: nap, steps: {s: {tool: time.sleep, with: {duration: 50s}}}}
    ---
    {kind: Skill, name: size, inputs: {n: integer}, steps: {s: {value: "{{ inputs.n }}"}}}
    ---
    {kind: Trigger, name: nap, webhook: {verify: none, wait: 10m}, agent: a, skill: nap}
    ---
    kind: Trigger
    name: size
    webhook: {verify: none, wait: 1m}
    agent: a
    skill: size
    with: {n: "{{ event.body | length }}"}
"""


async def begin(api, path, body=b"", length=None, method="POST"):
    reader, writer = await asyncio.open_connection(api.base_url.host, api.base_url.port)
    head = f"{method} {path} HTTP/1.1\r\nHost: h\r\nAuthorization: {api.headers['authorization']}\r\n"
    writer.write(f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body)
    return reader, closing(writer)


async def test_a_body_that_does_not_arrive_is_refused_and_its_connection_closed(project, monkeypatch):
    async with hosted(project, MANIFESTS) as (_, api):
        monkeypatch.setattr(intake, "_PATIENCE", 0.05)
        monkeypatch.setattr(intake, "_LOOK_AGAIN", 0.01)
        for path in ("/hooks/size", "/api/v1/runs"):
            reader, connection = await begin(api, path, b"{", 100)
            with connection:
                answer = await reader.read()
            assert answer.startswith(b"HTTP/1.1 408") and b'"too_slow"' in answer


async def test_large_bodies_share_a_limit_that_keeps_out_neither_small_ones_nor_the_api(project, monkeypatch):
    monkeypatch.setattr(intake, "_MOST_HELD", 1_000_000)
    large = b"x" * 600_000

    async def answered(status):
        return (await api.post("/hooks/size", content=large)).status_code == status

    async with hosted(project, MANIFESTS) as (platform, api):
        assert (await api.post("/hooks/size", content=large)).json() == len(large)
        _, connection = await begin(api, "/hooks/nap", large)
        with connection:
            [run] = await eventually(lambda: platform.runs.list(status="running"))
            refused = await api.post("/hooks/size", content=large)
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            assert (await api.post("/hooks/size", content=b"small")).json() == 5
            assert (await api.post("/api/v1/events/news", json=large.decode())).is_success
            await platform.runs.cancel(run.id)
        await eventually(lambda: answered(200))


async def test_a_waiting_answer_a_stream_and_a_slow_body_end_in_good_order_at_a_stop(project, caplog):
    async with hosted(project, MANIFESTS) as (platform, api):
        slow, waiting = await begin(api, "/hooks/size", b"{", 100), await begin(api, "/hooks/nap")
        [run] = await eventually(lambda: platform.runs.list(status="running"))
        stream = await begin(api, f"/api/v1/runs/{run.id}/events", method="GET")
        await stream[0].readuntil(b"event: run.started")
    with slow[1], waiting[1], stream[1]:
        slow, waiting, stream = [await reader.read() for reader, _ in (slow, waiting, stream)]
    assert slow.startswith(b"HTTP/1.1 408") and b"stopping" in slow
    assert waiting.startswith(b"HTTP/1.1 202") and run.id.encode() in waiting
    assert stream.endswith(b"\r\n0\r\n\r\n")
    assert [it.message for it in caplog.records if it.levelno >= logging.ERROR] == []


async def test_a_slow_on_stop_skill_comes_out_of_the_grace_that_waiting_answers_have(project, monkeypatch):
    left = []
    async with project.applied(MANIFESTS.replace("name: a,", "name: a, on_stop: nap,")) as platform:
        await platform.core.live()
        drain = platform.core.engine.drain
        monkeypatch.setattr(platform.core.engine, "drain", lambda grace: left.append(grace) or drain(grace))
        await Daemon(platform).stop(0.2)
    assert left[0] < 0.15
