import asyncio
from urllib.parse import urlencode

import pytest

from tests.support import deliveries
from tests.support.github import SECRET, signed
from tests.support.hosted import hosted
from tests.support.sandbox import wait_for

MANIFESTS = """
    {kind: Agent, name: a, skills: [echo]}
    ---
    {kind: Skill, name: echo, inputs: {v: {}}, steps: {same: {value: "{{ inputs.v }}"}}}
    ---
    kind: Trigger
    name: hook
    webhook: {verify: github, secret: HOOK_SECRET}
    when: "{{ event.headers['x-github-event'] != 'push' }}"
    agent: a
    skill: echo
    with: {v: "{{ event.body }}"}
"""
HOOK = "/hooks/hook"
FORM = "application/x-www-form-urlencoded"


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)


async def output(platform, answer):
    assert (answer.status_code, answer.json()["status"]) == (200, "started"), answer.text
    return (await platform.runs.finish(answer.json()["run"])).output


async def test_the_published_vector_starts_a_run_with_no_token(project):
    headers = {"x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    async with hosted(project, MANIFESTS) as (platform, api):
        del api.headers["authorization"]
        answer = await api.post(HOOK, content=b"Hello, World!", headers=headers | {"x-github-event": "issues"})
        assert await output(platform, answer) == "Hello, World!"


async def test_a_body_arrives_as_data_whether_it_is_json_or_a_form(project):
    odd = {"t": "{{ 7*7 }} {% if é+&=\0"}
    cases = [
        (b"payload=%7B%22action%22%3A%22opened%22%7D", FORM, {"action": "opened"}),
        (urlencode({"payload": '{"t": "é+&="}'}).encode(), FORM, {"t": "é+&="}),
        (odd, "application/json; charset=utf-8", odd),
        (b'{"t": "a\\ud83d b"}', "application/json", {"t": "a\ufffd b"}),
    ]
    async with hosted(project, MANIFESTS) as (platform, api):
        for number, (body, content_type, expected) in enumerate(cases):
            answer = await api.post(HOOK, **signed(body, delivery=str(number), content_type=content_type))
            assert await output(platform, answer) == expected


async def test_a_wrong_signature_or_body_is_refused_and_nothing_is_stored(project):
    good = signed({})
    right = good["headers"].pop("x-hub-signature-256")
    async with hosted(project, MANIFESTS) as (platform, api):
        assert (await api.post(HOOK, **good)).status_code == 401
        for wrong in ("", "sha256=", right[:-1], right[7:], "sha256=é".encode(), b"\xff"):
            headers = good["headers"] | {"x-hub-signature-256": wrong}
            assert (await api.post(HOOK, content=b"{}", headers=headers)).status_code == 401
        for unreadable in (
            signed(b"{"),
            signed(b"[" * 100_000),
            signed(b"\xff", content_type="text/plain"),
            signed(b"payload=%ff", content_type=FORM),
            signed(b"payload=", content_type=FORM),
            signed({}, delivery="x" * 257),
        ):
            assert (await api.post(HOOK, **unreadable)).status_code == 400
        assert (await api.post("/hooks/other", **signed({}))).status_code == 404
        assert await platform.runs.timeline(types=["trigger", "run"]) == []


@pytest.mark.parametrize("env_file", [b"", b"HOOK_SECRET=", b"HOOK_SECRET=\xff"])
async def test_without_its_secret_a_webhook_refuses_everything_until_it_is_set(project, monkeypatch, caplog, env_file):
    monkeypatch.setenv("HOOK_SECRET", "")
    async with hosted(project, MANIFESTS) as (_, api):
        (project.root / ".env").write_bytes(env_file)
        answer = await api.post(HOOK, **signed({}, secret=""))
        assert (answer.status_code, ".env" in answer.text) == (401, False)
        assert "refuses every delivery" in caplog.text

        project.write(".env", f'HOOK_SECRET="{SECRET}"')
        assert (await api.post(HOOK, **signed({}))).json()["status"] == "started"


async def test_a_ping_and_a_false_condition_are_recorded_without_credentials_and_start_no_run(project):
    async with hosted(project, MANIFESTS) as (platform, api):
        for event in ("ping", "push"):
            answer = await api.post(HOOK, **signed({}, event=event, delivery=event))
            assert answer.status_code == 200
        ping, push = await platform.runs.timeline(types=["trigger", "run"])
        assert (ping.data["reason"], push.data["reason"]) == ("it only tests the address", "`when` is false")
        assert ping.payload["headers"].keys() & {"authorization", "x-hub-signature-256", "x-github-event"} == {
            "x-github-event"
        }


async def test_one_delivery_id_starts_one_run_across_a_race_a_restart_and_a_rename(project):
    async with hosted(project, MANIFESTS) as (_, api):
        answers = await asyncio.gather(*(api.post(HOOK, **signed({})) for _ in range(10)))
        assert sorted(answer.json()["status"] for answer in answers) == ["duplicate"] * 9 + ["started"]
        [run] = {answer.json()["run"] for answer in answers}
    async with hosted(project, MANIFESTS.replace("name: hook", "name: new\n    renamed_from: hook")) as (platform, api):
        assert (await api.post("/hooks/new", **signed({}))).json() == {"status": "duplicate", "run": run}
        assert (await api.post("/hooks/new", **signed({}, delivery="2"))).json()["status"] == "started"
        assert len(await platform.runs.list()) == 2


async def test_a_delivery_that_broke_the_trigger_can_be_sent_again_once_it_is_mended(project):
    async with hosted(project, MANIFESTS.replace("event.body", "event.body.emial")) as (platform, api):
        outcome = (await api.post(HOOK, **signed({"email": "e"}))).json()
        assert (outcome["status"], "emial" in outcome["reason"]) == ("failed", True)

        project.manifests(MANIFESTS.replace("event.body", "event.body.email"))
        await platform.apply(await platform.plan())
        assert await output(platform, await api.post(HOOK, **signed({"email": "e"}))) == "e"


def test_an_answered_delivery_survives_a_kill(project, model):
    model.say("never heard", delay=60)
    model.say("heard")
    project.manifests("""
        {kind: Agent, name: a}
        ---
        {kind: Trigger, name: hook, webhook: {verify: github, secret: HOOK_SECRET}, agent: a, message: Go}
    """)
    project.cli("apply", "--yes")
    server = project.serve()
    run = server.anonymous.post(HOOK, **signed({})).json()["run"]
    wait_for(lambda: model.requests)
    server.kill()

    server = project.serve()
    assert server.anonymous.post(HOOK, **signed({})).json() == {"status": "duplicate", "run": run}
    assert server.ended(run)["output"] == "heard"


async def test_kills_and_reloads_under_load_lose_and_double_no_delivery(project):
    await deliveries.kill_and_reload(project, deliveries.Load(bodies=5), rounds=2, each=20, connections=2)
