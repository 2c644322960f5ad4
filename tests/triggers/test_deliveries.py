import json

import pytest

from agentsd.contracts.errors import Conflict
from tests.support.hosted import hosted

MANIFESTS = """
    {kind: Agent, name: a, skills: [echo], grants: [{allow: human.ask}]}
    ---
    kind: Skill
    name: echo
    inputs: {v: {}}
    steps:
      ask: {tool: human.ask, with: {question: Why}, when: "{{ inputs.v == 'ask' }}"}
      fail: {value: "{{ inputs.v.private }}", when: "{{ inputs.v == {} }}"}
    output: "{{ inputs.v }}"
    ---
    kind: Trigger
    name: hook
    webhook: {verify: none}
    when: "{{ event.body.wanted }}"
    agent: a
    skill: echo
    with: {v: "{{ event.body.emial }}"}
"""
MENDED = MANIFESTS.replace("emial", "v")


async def test_filtered_failed_and_paused_deliveries_are_listed_and_replayed(project):
    async with hosted(project, MANIFESTS) as (platform, api):
        triggers = platform.triggers
        await api.post("/hooks/hook", json={"wanted": False, "v": 1})
        await api.post("/hooks/hook", json={"wanted": True, "v": 2}, headers={"idempotency-key": "two"})
        await triggers.pause("hook")
        await api.post("/hooks/hook", json={"wanted": True, "v": 3})
        paused, failed, filtered = found = await triggers.deliveries("hook")
        assert [(it.status, it.cause) for it in found] == [("skipped", "paused"), ("failed", None), ("skipped", "when")]
        assert (failed.sender_id, "emial" in failed.reason) == ("two", True)
        assert await triggers.deliveries(status="skipped", limit=1, before=paused.id) == [filtered]

        project.manifests(MENDED.replace("event.body.wanted", "true"))
        await platform.apply(await platform.plan())
        await triggers.resume("hook")
        replayed = [await triggers.replay(it.id) for it in found]
        assert [(await platform.runs.finish(it.run)).output for it in replayed] == [3, 2, 1]
        assert (await triggers.deliveries(limit=1))[0].by == (await platform.runs.get(replayed[0].run)).by is not None


async def test_an_answer_can_wait_for_the_output_and_tells_nothing_of_a_failure(project):
    async with hosted(project, MENDED.replace("verify: none", "verify: none, wait: 60s")) as (_, api):

        async def send(value, **headers):
            return await api.post("/hooks/hook", json={"wanted": True, "v": value}, headers=headers)

        first, again = [await send({"text": "hi"}, **{"idempotency-key": "1"}) for _ in range(2)]
        assert (first.status_code, first.json(), first.headers["x-run-id"]) == (
            200,
            again.json(),
            again.headers["x-run-id"],
        )
        assert first.json() == {"text": "hi"}
        text = await send("<b>hi</b>")
        assert (text.text, text.headers["content-type"]) == ("<b>hi</b>", "text/plain; charset=utf-8")
        failed, waiting = await send({}), await send("ask")
        assert (failed.status_code, "private" in failed.text, waiting.status_code) == (500, False, 202)


async def test_an_answer_waits_no_longer_than_it_may(project):
    slow = MENDED.replace("human.ask, with: {question: Why}", "time.sleep, with: {duration: 50s}")
    async with hosted(project, slow.replace("human.ask", "time.sleep").replace("none}", "none, wait: 50ms}")) as (
        platform,
        api,
    ):
        answer = await api.post("/hooks/hook", json={"wanted": True, "v": "ask"})
        assert (answer.status_code, (await platform.runs.cancel(answer.json()["run"])).status) == (202, "cancelled")


async def test_slacks_challenge_is_answered_whatever_when_says_and_is_never_replayed(project, monkeypatch):
    from slack_sdk.signature import Clock, SignatureVerifier

    monkeypatch.setenv("SLACK_SECRET", "a-signing-secret")
    body, now = json.dumps({"type": "url_verification", "challenge": "abc"}), str(int(Clock().now()))
    signature = SignatureVerifier("a-signing-secret").generate_signature(timestamp=now, body=body)
    headers = {"x-slack-signature": signature, "x-slack-request-timestamp": now, "content-type": "application/json"}
    async with hosted(project, MANIFESTS.replace("verify: none", "verify: slack, secret: SLACK_SECRET")) as (
        platform,
        api,
    ):
        for _ in range(2):
            answer = await api.post("/hooks/hook", content=body, headers=headers)
            assert (answer.status_code, answer.json()) == (200, {"challenge": "abc"})
        assert await platform.runs.list() == []
        with pytest.raises(Conflict):
            await platform.triggers.replay((await platform.triggers.deliveries())[0].id)


async def test_a_failure_is_logged_unless_whoever_fired_by_hand_is_told(project, caplog):
    async with hosted(project, MANIFESTS) as (platform, api):
        assert (await platform.triggers.fire("hook", {"wanted": True})).status == "failed"
        assert "started no run" not in caplog.text
        await api.post("/hooks/hook", json={"wanted": True})
        assert "the trigger hook started no run" in caplog.text


def test_the_commands_work_with_no_server(project):
    project.manifests(MENDED + "    ---\n    {kind: Trigger, name: t, event: news, agent: a, message: Go}")
    project.cli("apply", "--yes")
    assert "is paused" in project.cli("triggers", "pause", "hook").stdout
    assert [(it["source"], it["paused"]) for it in project.cli("triggers", "list", "--json").json] == [
        ("POST /hooks/hook", True),
        ("event news", False),
    ]
    assert project.cli("triggers", "fire", "hook", "-", input='{"wanted": true, "v": "hi"}').stdout == "hi\n"
    assert "`when` is false" in project.cli("triggers", "fire", "hook", '{"wanted": false}', code=1).stderr
    _, first = project.cli("deliveries", "list", "--json").json
    assert project.cli("deliveries", "replay", first["id"], "--json").json["output"] == "hi"
    assert "waits for a server" in project.cli("emit", "news", "[1]").stdout


async def test_a_sender_with_no_name_gets_no_run_and_a_refused_one_can_be_forgotten(project):
    named = (
        MENDED.replace("inputs: {v: {}}", "inputs: {v: {type: [string, object]}}") + '    user: "{{ event.body.who }}"'
    )
    async with project.applied(named) as platform:
        for who in ("", None):
            assert (
                "`user` gave no text"
                in (await platform.triggers.fire("hook", {"wanted": True, "v": "x", "who": who})).reason
            )
        assert "wrong inputs" in (await platform.triggers.fire("hook", {"wanted": True, "v": 1, "who": "ada"})).reason
        await platform.memory.forget_user("ada")
        assert len(await platform.triggers.deliveries()) == 2
