import asyncio
import gc
import json
import socket
import tracemalloc

import jsonschema

from agentsd.api.openapi import document
from agentsd.service import feed
from tests.support.hosted import hosted, server_sent
from tests.support.sandbox import eventually

RUNS = "/api/v1/runs"


async def test_every_event_is_as_the_document_describes_it(desk, model):
    model.call(("t_note", {"text": "hi"}), ("t_fail", {}))
    model.say("Done now")
    components = document()["components"]
    kinds = [it["$ref"].rpartition("/")[2] for it in components["schemas"]["RunStreamEvent"]["oneOf"]]

    def fits(value, schema):
        return jsonschema.Draft202012Validator(schema | {"components": components}).is_valid(value)

    seen = set()
    async with hosted(desk) as (platform, api):
        await platform.apply(await platform.plan())
        for task in ({"message": "Go"}, {"skill": "fail"}, {"skill": "send"}):
            url = (await api.post(RUNS, json={"agent": "a", **task})).headers["location"]
            for event in server_sent((await api.get(f"{url}/events")).text):
                [kind] = [it for it in kinds if fits(event, components["schemas"][it])]
                content = components["schemas"][kind]["properties"]["data"]["contentSchema"]
                assert fits(json.loads(event["data"]), content), event
                seen.add(kind)
    assert seen >= set(kinds) - {"ErrorEvent", "TextDeltaEvent"}


async def test_a_reader_that_never_reads_holds_up_no_run_and_keeps_little_in_memory(desk, monkeypatch):
    monkeypatch.setattr(feed, "_MAX_BUFFERED_BYTES", 200_000)
    monkeypatch.setattr(feed, "_PAGE", 10)
    async with hosted(desk) as (platform, api):
        run = await platform.runs.start("a", skill="flood", inputs={"items": list(range(300))})
        with socket.socket() as stuck:
            stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            stuck.connect((api.base_url.host, api.base_url.port))
            head = f"GET {RUNS}/{run.id}/events HTTP/1.0\r\nAuthorization: {api.headers['authorization']}\r\n\r\n"
            stuck.sendall(head.encode())
            await eventually(lambda: run.id in platform.core.store._observers)
            tracemalloc.start()
            try:
                desk.write("go", "")
                assert (await platform.runs.finish(run.id)).output == "done"
                await eventually(lambda: held_by_results() < 3_000_000)
            finally:
                tracemalloc.stop()

            late = await asyncio.to_thread(stuck.makefile("rb").read)
    assert (late.count(b"event: tool.finished\n"), late.count(b"event: end\n")) == (301, 1)


def held_by_results():
    """The run's results are 15 MB in all."""
    gc.collect()
    return sum(it.size for it in tracemalloc.take_snapshot().traces if it.size > 9000)
