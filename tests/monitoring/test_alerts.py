import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from agentsd.contracts import events
from agentsd.contracts.errors import StoreError
from agentsd.contracts.values import encode
from agentsd.manifests.alert import Alert
from agentsd.service.alerting.formats import body_of
from agentsd.service.alerting.notices import Notice
from tests.support.hosted import hosted
from tests.support.sandbox import eventually

MANIFESTS = """
    kind: Agent
    name: a
    skills: [fail, save, ask, delegate]
    grants: [{allow: [human.ask, agent.b]}, {allow: memory.set, approval: required}]
    ---
    {kind: Agent, name: b, skills: [fail, twice], budget: {steps: 1}, grants: [{allow: memory.*}]}
    ---
    {kind: Skill, name: fail, inputs: {v: {}}, steps: {s: {value: "{{ inputs.v.missing }}"}}}
    ---
    {kind: Skill, name: save, steps: {s: {tool: memory.set, with: {key: k, value: private}}}}
    ---
    {kind: Skill, name: ask, steps: {s: {tool: human.ask, with: {question: private}}}}
    ---
    {kind: Skill, name: delegate, steps: {s: {tool: agent.b, with: {message: private}}}}
    ---
    {kind: Skill, name: twice, steps: {s: {tool: memory.set, each: [1, 2], with: {key: k, value: private}}}}
"""


def alerts(project, *entries):
    project.write("platform.yaml", encode({"alerts": [{"limit": "1000/minute"} | it for it in entries]}))


async def fail(platform, agent="a"):
    run = await platform.run(agent, skill="fail", inputs={"v": {"other": "private"}})
    assert run.status == "failed"
    return run.id


async def marks(platform, event_type=events.ALERT_SENT):
    return [it.data for it in await platform.runs.timeline(types=["alert"]) if it.type == event_type]


async def told(receiver, path, count):
    await eventually(lambda: len(receiver.bodies(path)) >= count)
    return receiver.bodies(path)


async def settled(platform, count):
    """Wait until this many messages are known to have been sent."""

    async def sent():
        return sum(it["count"] > 0 for it in await marks(platform)) >= count

    await eventually(sent)


def tick(platform, event_type, cause=None, trigger="nightly", **facts):
    data = encode({"trigger": trigger, "tick": time.time(), "cause": cause} | facts)
    platform.core.store.append((time.time(), None, None, "a", event_type, trigger, data, None))
    platform.core.store.flush()


async def test_a_dry_run_raises_no_alert_and_no_event(project, receiver):
    alerts(project, {"url": f"{receiver.url}/all"})
    listeners = [
        f"{{kind: Trigger, name: {it}, event: platform.run.{it}, when: false, agent: a, message: Go}}"
        for it in ("failed", "waiting")
    ]
    async with hosted(project, "\n    ---\n    ".join([MANIFESTS, *listeners])) as (platform, _):
        for task in ({"skill": "fail", "inputs": {"v": {}}}, {"skill": "ask"}):
            await platform.runs.create("a", wait=True, dry_run=True, **task)
        real = await fail(platform)
        assert [it["run"] for it in await told(receiver, "/all", 1)] == [real]
        [heard] = await eventually(platform.triggers.deliveries)
        assert (await platform.triggers.delivery(heard.id)).event["data"]["run"] == real


async def test_each_occasion_reaches_those_who_asked_for_it_while_another_receiver_hangs(project, model, receiver):
    model.fail(400, "no")
    alerts(
        project,
        {"url": f"{receiver.url}/slow"},
        {"url": f"{receiver.url}/all"},
        {"url": f"{receiver.url}/b", "agents": ["b"], "on": ["failed", "health"]},
        {"url": f"{receiver.url}/production", "environments": ["production"]},
    )
    async with hosted(project, MANIFESTS) as (platform, _):
        failed = await fail(platform)
        for agent, skill in (("a", "delegate"), ("a", "save"), ("a", "ask"), ("b", "twice")):
            await platform.run(agent, skill=skill)
        tick(platform, events.TRIGGER_FAILED, reason="no such field")
        platform.core.record(events.TOOLSET_HEALTH, {"name": "shop", "state": "down", "reason": "it hung up"})

        every = await told(receiver, "/all", 7)
        occasions = ["failed", "failed", "waiting", "waiting", "budget", "trigger_failed", "health"]
        assert [it["occasion"] for it in every] == occasions
        assert (every[0]["run"], every[0]["agent"], every[0]["project"]) == (failed, "a", "project")
        assert "missing" in every[0]["text"]
        assert every[2]["remedy"].startswith(f"platform approve {every[2]['run']}")
        assert every[6]["text"] == "toolset shop is down: it hung up"
        assert "private" not in encode(every)
        assert [it["occasion"] for it in await told(receiver, "/b", 2)] == ["budget", "health"]
        assert (len(await told(receiver, "/slow", 1)), receiver.bodies("/production")) == (1, [])


async def test_a_write_in_doubt_is_told_of(project, receiver):
    alerts(project, {"url": f"{receiver.url}/", "on": ["waiting"]})
    project.tools("""
        @tool
        def send() -> None:
            raise OutcomeUnknown("the line dropped")
    """)
    manifests = """
        {kind: Agent, name: a, skills: [s], grants: [{allow: t.send}]}
        ---
        {kind: Skill, name: s, steps: {s: {tool: t.send}}}
    """
    async with hosted(project, manifests) as (platform, _):
        run = await platform.run("a", skill="s")
        [alert] = await told(receiver, "/", 1)
        assert ("the line dropped" in alert["text"], f"resume {run.id}" in alert["remedy"]) == (True, True)


async def test_history_is_not_told_but_all_that_follows_is_told_once_across_restarts(project, receiver):
    alerts(project, {"url": f"{receiver.url}/"})
    async with project.applied(MANIFESTS) as platform:
        await fail(platform)
    async with hosted(project) as (platform, _):
        await eventually(lambda: marks(platform))
    async with project.open() as platform:
        await platform.runs.cancel((await platform.run("a", skill="save")).id)
        unserved = await fail(platform)
        tick(platform, events.TRIGGER_SKIPPED, "overlap")
    async with hosted(project) as (platform, _):
        await settled(platform, 1)
        receiver.answers.append((503, {"Retry-After": "600"}))
        tick(platform, events.TRIGGER_SKIPPED, "backlog")
        refused = await fail(platform)
        await eventually(lambda: marks(platform, events.ALERT_FAILED))
    async with hosted(project) as (platform, _):
        tick(platform, events.TRIGGER_SKIPPED, "stopped")
        bodies = await told(receiver, "/", 4)
    assert [it.get("run", it["occasion"]) for it in bodies] == [unserved, refused, refused, "skipping"]
    assert len({it.headers["idempotency-key"] for it in receiver.posts}) == 3


async def test_only_unwanted_skips_in_a_row_count_and_a_streak_is_told_once(project, receiver):
    alerts(project, {"url": f"{receiver.url}/", "skips": 2})
    async with hosted(project, MANIFESTS) as (platform, _):
        for cause in ("overlap", "when", "paused", "missed"):
            tick(platform, events.TRIGGER_SKIPPED, cause, "mended")
        tick(platform, events.TRIGGER_SKIPPED, "overlap", "mended", tick=None)
        tick(platform, events.TRIGGER_FIRED, trigger="mended")
        for trigger in ("mended", "stuck", "stuck", "stuck", "stuck"):
            tick(platform, events.TRIGGER_SKIPPED, "overlap", trigger)
        tick(platform, events.TRIGGER_FAILED, trigger="last")
        assert [it["trigger"] for it in await told(receiver, "/", 2)] == ["stuck", "last"]


async def test_a_refusal_is_retried_unless_it_is_of_the_body_and_the_url_stays_private(project, receiver, caplog):
    project.write(".env", f"ALERT_URL={receiver.url}/T0/hunter2")
    alerts(project, {"secret": "ALERT_URL"}, {"secret": "UNSET_URL"})
    receiver.answers.extend(
        [(500, {}), (302, {"Location": "/else"}), (429, {"Retry-After": "1"}), (200, {}), (400, {})]
    )
    async with hosted(project, MANIFESTS) as (platform, api):
        began = time.monotonic()
        runs = [await fail(platform) for _ in range(3)]
        bodies = await told(receiver, "/T0/hunter2", 6)
        assert time.monotonic() - began >= 1
        assert [it["run"] for it in bodies] == [runs[0]] * 4 + runs[1:]

        await settled(platform, 2)
        lines = {(it.level, it.message) for it in (await platform.logs.read()).lines if it.type.startswith("alert")}
        assert lines == {
            ("warning", "an alert to ALERT_URL will be sent again, because it answered 500"),
            ("warning", "an alert to UNSET_URL will be sent again, because the secret UNSET_URL is not set"),
            ("error", "an alert to ALERT_URL was dropped, because it answered 400"),
            ("info", "alert sent to ALERT_URL: failed"),
        }
        scraped = (await api.get("/metrics")).text
        assert 'agentsd_alerts_total{outcome="sent",receiver="ALERT_URL"} 2.0' in scraped
        assert "hunter2" not in encode(await platform.runs.timeline()) + caplog.text + scraped


async def test_what_the_limit_holds_back_follows_as_one_summary(project, receiver):
    alerts(project, {"url": f"{receiver.url}/", "limit": "2/second"})
    async with hosted(project, MANIFESTS) as (platform, _):
        for _ in range(2500):
            tick(platform, events.TRIGGER_FAILED, reason="broken")
        await eventually(lambda: any("counts" in it for it in receiver.bodies("/")))
        *single, summary = receiver.bodies("/")
        assert summary["counts"] == {"trigger_failed": 2500 - len(single)}
        assert len(summary["text"].splitlines()) == 7


async def test_an_edit_is_shown_in_a_plan_and_takes_effect_when_that_is_applied(project, receiver, caplog):
    alerts(project, {"name": "old", "url": f"{receiver.url}/old"})
    async with hosted(project, MANIFESTS) as (platform, _):
        alerts(project, {"name": "new", "url": f"{receiver.url}/hunter2", "format": "slack"})
        plan = await platform.plan()
        assert plan.widens and f"{receiver.url}/hunter2" in encode(plan.changes)
        first = await fail(platform)
        await settled(platform, 1)

        await platform.apply(plan)
        second = await fail(platform)
        [told_new] = await told(receiver, "/hunter2", 1)
        assert second in told_new["text"]
    assert [it["run"] for it in receiver.bodies("/old")] == [first]
    assert "hunter2" not in caplog.text and "alerts no longer go to old" in caplog.text


async def test_a_store_that_fails_is_told_of_while_it_is_down(project, receiver, monkeypatch):
    alerts(project, {"url": f"{receiver.url}/"})
    async with hosted(project, MANIFESTS) as (platform, _):
        await eventually(lambda: marks(platform))
        with monkeypatch.context() as patch:

            def full(*_):
                raise StoreError("the disk is full")

            patch.setattr("agentsd.store.database.Database.append", full)
            platform.core.record(events.NOTED, {})
            [down] = await told(receiver, "/", 1)
            assert down["text"].startswith("store is down") and "the disk is full" in down["text"]
        assert [it["text"] for it in await told(receiver, "/", 2)][1:] == ["store is up: it can be written again"]


PIECES = st.sampled_from(["<!channel>", "<https://example.com|x>", "@everyone", "```", "&", "😀" * 700, "\n", "a"])


@given(st.lists(PIECES).map("".join))
def test_text_stays_text_and_fits_in_slack_and_discord(text):
    notice = Notice(occasion="failed", at=datetime.now(UTC), text=text)
    slack, discord = (body_of(notice, kind, "p", "default") for kind in ("slack", "discord"))
    block = slack["blocks"][0]["text"]
    assert (block["type"], len(block["text"]) <= 3000) == ("plain_text", True)
    assert not any(markup in slack["text"] for markup in ("<", "@everyone"))
    assert len(discord["content"].encode("utf-16-le")) <= 4000
    assert (discord["content"].count("`"), discord["allowed_mentions"]) == (6, {"parse": []})


@pytest.mark.parametrize(
    "entry",
    [
        {},
        {"url": "http://h", "secret": "URL"},
        {"url": "h/hook"},
        {"url": "http://h:x"},
        {"secret": "URL", "limit": "0/day"},
    ],
)
def test_an_alert_that_could_never_be_sent_is_refused(entry):
    with pytest.raises(ValidationError, match="an alert"):
        Alert(**entry)
