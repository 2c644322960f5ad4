import json
import threading
from unittest import mock

import pytest
from prometheus_client.parser import text_string_to_metric_families

from agentsd.contracts.errors import StoreError
from agentsd.contracts.events import TIDIED
from agentsd.server.http import MAX_BODY_BYTES
from agentsd.store.requests import Append
from tests.support.hosted import hosted, server_sent
from tests.support.sandbox import PATIENCE, eventually
from tests.support.scripted_model import text

MANIFESTS = """
    kind: Agent
    name: a
    skills: [echo, save]
    grants: [{allow: memory.set, approval: required}, {allow: memory.get}]
    ---
    {kind: Skill, name: echo, inputs: {v: {}}, steps: {same: {value: "{{ inputs.v }}"}}}
    ---
    {kind: Skill, name: save, steps: {save: {tool: memory.set, with: {key: k, value: 1}}}}
"""
NAP = "    ---\n    {kind: Skill, name: nap, steps: {nap: {tool: t.hold}}}"
HOLD = """
    @tool
    async def hold():
        while not (HERE / "go").exists():
            await asyncio.sleep(0.01)
"""
RUNS = "/api/v1/runs"


def echo(value, **more):
    return {"agent": "a", "skill": "echo", "inputs": {"v": value}, **more}


async def test_only_health_and_hooks_are_open_without_the_token(project):
    async with hosted(project, MANIFESTS) as (platform, api):
        token = platform.core.folder.token()
        for wrong in ("", "Bearer", f"Bearer {token[:-1]}", f"Basic {token}", token, b"Bearer \xe9"):
            for path in (RUNS, f"{RUNS}/1/events", "/metrics", "/", "/healthz/x"):
                answer = await api.get(path, headers={"authorization": wrong})
                assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")
        del api.headers["authorization"]
        assert (await api.post(RUNS, json=echo(1))).status_code == 401
        assert [(await api.get(path)).status_code for path in ("/healthz", "/readyz")] == [200, 200]
        assert await platform.runs.list() == []


async def test_a_run_is_answered_at_once_or_when_it_ends_and_is_then_listed(project):
    async with hosted(project, MANIFESTS) as (platform, api):
        accepted = await api.post(RUNS, json=echo("first"))
        assert accepted.status_code == 202
        await platform.runs.finish(accepted.json()["id"])
        assert (await api.get(accepted.headers["location"])).json()["output"] == "first"

        ended = await api.post(RUNS, json=echo([2], wait=True, thread="t", user="ada"))
        run = ended.json()
        assert (ended.status_code, run["status"], run["output"], run["user"]) == (200, "succeeded", [2], "ada")

        async def outputs(**query):
            return [it["output"] for it in (await api.get(RUNS, params=query)).json()]

        assert await outputs(agent="a") == [[2], "first"]
        assert await outputs(limit=1) == [[2]]
        assert await outputs(before=run["id"]) == ["first"]
        assert await outputs(status="failed") == []

        for path, order in ((f"{RUNS}?agent=a&limit=1", 1), ("/api/v1/timeline?types=run&types=step&limit=3", -1)):
            whole, pages = (await api.get(path.partition("&limit")[0])).json(), []
            while path:
                page = await api.get(path)
                pages, path = [*pages, page.json()], page.links.get("next", {}).get("url")
            assert len(pages) > 2
            assert [item for page in pages[::order] for item in page] == whole


async def test_a_waiting_run_is_approved_or_cancelled(project):
    async with hosted(project, MANIFESTS) as (platform, api):
        first, second = [(await api.post(RUNS, json={"agent": "a", "skill": "save", "wait": True})) for _ in range(2)]
        assert (first.status_code, first.json()["status"]) == (200, "waiting")

        assert (await api.post(f"{second.headers['location']}/cancel")).json()["status"] == "cancelled"
        assert await platform.memory.list("a") == []

        decisions = f"{first.headers['location']}/decisions"
        assert (await api.post(decisions, json={"decision": "approve"})).json()["status"] == "succeeded"
        assert await platform.memory.get("a", "k") == 1
        assert (await api.post(decisions, json={"decision": "approve"})).status_code == 409


async def test_bad_requests_are_refused_in_one_shape(project):
    bodies = [b"", b"{", b"[]", b"null", b"\xff", b"[" * 100_000, b'{"agent": NaN}', b'{"agent": %b}' % (b"9" * 5000)]
    values = [{"agent": 1}, {"agent": "a"}, {"agent": "a", "message": " "}, {"agent": "a", "skill": "echo"}]
    values += [echo(1, wiat=True), echo(1, wait="yes"), echo(1, thread="a\nb"), echo(1, user=""), echo(1, message="m")]
    queries = ["limit=0", "limit=x", f"limit={10**30}", "status=done", "other=1"]
    async with hosted(project, MANIFESTS) as (platform, api):
        answers = {
            (400, "invalid"): [
                *[await api.post(RUNS, content=body) for body in bodies],
                *[await api.post(RUNS, json=value) for value in values],
                *[await api.get(f"{RUNS}?{query}") for query in queries],
            ],
            (404, "not_found"): [
                await api.post(RUNS, content=b'{"agent": "\\ud83d\\u0000", "message": "m"}'),
                await api.post(RUNS, json=echo(1, skill="other")),
                await api.post(f"{RUNS}/none/cancel"),
                await api.post(f"{RUNS}/none/decisions", json={"decision": "approve"}),
                *[await api.get(RUNS + end) for end in ("/none", "/%ff%00'", "/none/events", "?agent=%ff", "/a/b")],
            ],
            (405, "method_not_allowed"): [await api.delete(RUNS)],
        }
        for expected, group in answers.items():
            for answer in group:
                assert (answer.status_code, answer.json()["error"]["code"]) == expected, answer.text
        assert await platform.runs.list() == []
        assert "choose from: cancelled, failed, queued" in (await api.get(f"{RUNS}?status=done")).text
        wrong = await api.post(f"{RUNS}/none/decisions", json={"decision": "expired"})
        assert wrong.json()["error"]["message"].endswith("choose from: answer, approve, reject, retry, skip")
        assert "did you mean 'wait'" in (await api.post(RUNS, json=echo(1, wiat=True))).text
        assert "`by`" in (await api.post(f"{RUNS}/none/decisions", json={"decision": "approve", "by": "ada"})).text
        assert "64 levels" in (await api.post(RUNS, json=echo(json.loads("[" * 65 + "]" * 65)))).text


async def test_a_fault_and_a_full_backlog_have_that_shape_too(project, monkeypatch):
    async def broken(self, agent):
        raise KeyError("a private detail")

    project.write("platform.yaml", "limits: {backlog: 1}")
    project.tools(HOLD)
    async with hosted(project, MANIFESTS.replace("save]", "save, nap]").replace("memory.get", "t.hold") + NAP) as (
        platform,
        api,
    ):
        monkeypatch.setattr(type(platform.core), "identity", broken)
        fault = await api.get(f"{RUNS}?agent=a", headers={"x-request-id": "r-1", "connection": "close"})
        assert (fault.status_code, fault.json()["error"]["code"]) == (500, "internal")
        assert (fault.headers["x-request-id"], "private" in fault.text) == ("r-1", False)

        await api.post(RUNS, json={"agent": "a", "skill": "nap"})
        busy = await api.post(RUNS, json=echo(1))
        assert (busy.status_code, busy.json()["error"]["code"], busy.headers["retry-after"]) == (429, "overloaded", "1")
        project.write("go", "")


@pytest.mark.parametrize("declared", [True, False])
async def test_a_body_past_the_limit_is_refused(project, declared):
    async def chunks():
        yield b" " * (MAX_BODY_BYTES + 1)

    async with hosted(project, MANIFESTS) as (_, api):
        headers = {"content-length": str(MAX_BODY_BYTES + 1)} if declared else {}
        assert (await api.post(RUNS, content=chunks(), headers=headers)).status_code == 413


async def test_events_stream_with_pieces_of_text_and_resume_after_an_id(project, model):
    listening = threading.Event()
    model.respond(lambda body: listening.wait(PATIENCE) and text("One two\n\nthree\u2028four"))
    async with hosted(project, MANIFESTS) as (_, api):
        url = (await api.post(RUNS, json={"agent": "a", "message": "Count"})).headers["location"] + "/events"
        stream = ""
        async with api.stream("GET", url) as answer:
            assert answer.headers["content-type"].startswith("text/event-stream")
            async for piece in answer.aiter_text():
                stream += piece
                listening.set()
        events = server_sent(stream)
        pieces = [json.loads(it["data"])["payload"] for it in events if it["event"] == "model.delta"]
        assert len(pieces) > 1
        assert "".join(pieces) == "One two\n\nthree\u2028four"
        stored = [it for it in events if "id" in it]
        assert (len(stored), stored[-1]["event"]) == (len(events) - len(pieces) - 1, "run.succeeded")
        assert (events[-1]["event"], json.loads(events[-1]["data"])["output"]) == ("end", "".join(pieces))

        for count, event in enumerate(stored, 1):
            rest = server_sent((await api.get(url, headers={"last-event-id": event["id"]})).text)
            assert rest == [*stored[count:], events[-1]]
        for wrong in ("x", "-1", "9" * 30, b"\xb2"):
            assert (await api.get(url, headers={"last-event-id": wrong})).status_code == 400


async def test_metrics_count_what_happened_under_names_from_the_manifests(project, model):
    model.call(("memory_get", {"key": "k"}), ("invented", {}))
    model.say("Done")
    model.fail(400, "no")
    async with hosted(project, MANIFESTS) as (_, api):
        for _ in range(2):
            await api.post(RUNS, json={"agent": "a", "message": "Go", "wait": True})
        scraped = (await api.get("/metrics")).text
    samples = {
        (sample.name.removeprefix("agentsd_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(scraped)
        for sample in family.samples
    }
    assert samples["runs_total", "a", "succeeded"] == samples["runs_total", "a", "failed"] == 1
    assert samples["tool_calls_total", "a", "finished", "memory.get"] == 1
    assert (samples["model_calls_total", "a", "finished"], samples["model_calls_total", "a", "failed"]) == (2, 1)
    assert sum(value for key, value in samples.items() if key[0] == "model_tokens_total") == 30
    assert (samples["run_seconds_count", "a"], samples["revision",]) == (2, 1)
    assert "invented" not in scraped


async def test_while_the_store_fails_it_is_not_ready_and_takes_no_run(project):
    async with hosted(project, MANIFESTS) as (platform, api):
        store, full = platform.core.store, StoreError(f"{project.root} is full")
        submit = store._link.submit

        def refuse_commits(request, done):
            done(None, full) if isinstance(request, Append) else submit(request, done)

        with mock.patch.object(store._link, "submit", refuse_commits):
            platform.core.record(TIDIED, {})
            await eventually(lambda: store.failure)
            refused = await api.post(RUNS, json=echo(1))
            assert (refused.status_code, str(project.root) in refused.text) == (503, False)
            assert (await api.get("/readyz")).status_code == 503
            assert (await api.get("/healthz")).status_code == 200
        await store.committed()
        assert (await api.get("/readyz")).status_code == 200
        assert await platform.runs.list() == []
