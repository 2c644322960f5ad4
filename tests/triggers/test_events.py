import asyncio

import pytest

from agentsd.contracts.channels import MAX_HOPS
from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.store.uses import Lease
from tests.reconciler.plans import agent, between, documents, widened
from tests.support.hosted import hosted
from tests.support.sandbox import eventually, wait_for

ECHO = '{kind: Skill, name: echo, inputs: {v: {}}, steps: {same: {value: "{{ inputs.v }}"}}}'
SEND = """{kind: Skill, name: send, inputs: {v: {}, to: {type: string, default: news}},
  steps: {go: {tool: event.emit, with: {channel: "{{ inputs.to }}", data: "{{ inputs.v }}"}}}}"""
FAIL = '{kind: Skill, name: fail, inputs: {v: {}}, steps: {x: {value: "{{ inputs.v.nothing }}"}}}'
ODD = {"t": "{{ 7*7 }} {% if", "n": [1, "1"]}


def listener(channel="news", name="t", who="b", skill="echo", more=""):
    job = f'agent: {who}, skill: {skill}, with: {{v: "{{{{ event.data }}}}"}}'
    return f"{{kind: Trigger, name: {name}, event: {channel}, {job}, {more}}}"


def project_of(*more, sender="{allow: event.emit}", budget=""):
    agents = agent(sender, more=f"skills: [send], {budget}"), agent("{allow: '*'}", "b")
    return documents(ECHO, SEND, *agents, *more)


async def ended(platform, trigger, count):
    """The runs of a trigger, oldest first, once that many have ended."""

    async def look():
        runs = [it for it in await platform.runs.list(limit=1000) if it.trigger == trigger and it.ended_at]
        return len(runs) >= count and runs[::-1]

    return await eventually(look)


async def test_an_event_reaches_each_listener_unchanged_and_for_the_same_user(project):
    async with hosted(project, project_of(listener(), listener(name="u"), listener("other", "v"))) as (platform, _):
        await platform.run("a", skill="send", inputs={"v": ODD}, user="ada")
        runs = [*await ended(platform, "t", 1), *await ended(platform, "u", 1)]
        assert [(run.output, run.user) for run in runs] == [(ODD, "ada")] * 2
        assert await platform.triggers.deliveries("v") == []


async def test_events_wait_for_a_server_and_go_once_to_those_that_listened_when_they_were_sent(project):
    async with project.applied(project_of(listener(), listener(name="gone"))) as platform:
        sent = [await platform.triggers.emit("news", number, key=f"k{number}") for number in (1, 2, 2)]
        assert [(it.duplicate, it.server) for it in sent] == [(False, False), (False, False), (True, False)]
        with pytest.raises(Conflict, match="another event"):
            await platform.triggers.emit("news", 3, key="k2")
    async with project.applied(project_of(listener(), listener(name="late"))) as platform:
        await platform.triggers.emit("news", 3)
        await platform.upkeep.gc(0)
    for number in (4, 5):
        async with hosted(project) as (platform, _):
            await platform.triggers.emit("news", number)
            assert [run.output for run in await ended(platform, "t", number)] == [*range(1, number + 1)]
            assert [run.output for run in await ended(platform, "late", number - 2)] == [*range(3, number + 1)]
            assert await platform.triggers.deliveries("gone") == []


def test_kills_lose_and_double_no_event(project):
    project.manifests(project_of(listener()))
    project.cli("apply", "--yes")
    for first in (0, 20):
        server = project.serve()
        for number in range(first, first + 20):
            server.api.post(
                "/api/v1/runs", json={"agent": "a", "skill": "send", "inputs": {"v": number}}
            ).raise_for_status()
        server.kill()
    server = project.serve()

    def outputs():
        runs = server.api.get("/api/v1/runs", params={"agent": "b", "limit": 1000}).json()
        return len(runs) >= 40 and all(run["ended_at"] for run in runs) and [run["output"] for run in runs]

    assert sorted(wait_for(outputs)) == [*range(40)]


async def test_a_loop_of_events_is_cut_short_and_its_replay_too(project):
    async with hosted(project, project_of(listener(skill="send"))) as (platform, _):
        await platform.triggers.emit("news", "round")
        [cut] = await eventually(lambda: platform.triggers.deliveries(status="failed"))
        assert "looks like a loop" in cut.reason
        assert len(await ended(platform, "t", MAX_HOPS)) == MAX_HOPS
        assert (await platform.triggers.replay(cut.id)).status == "failed"


async def test_listeners_to_every_run_do_not_feed_each_other(project):
    listeners = [listener("platform.run.succeeded", name).replace("event.data", "event.data.run") for name in "tuv"]
    async with hosted(project, project_of(*listeners, listener(name="last", skill="fail"), FAIL)) as (platform, _):
        await platform.run("b", skill="echo", inputs={"v": 1})
        for name in "tuv":
            await ended(platform, name, 5)  # once in each chain in which no trigger comes twice
        await platform.triggers.emit("news", {})
        await ended(platform, "last", 1)
        assert len(await platform.triggers.deliveries()) == 3 * 5 + 1


async def test_runs_that_draw_on_their_senders_budgets_share_requests_for_leases(project, monkeypatch):
    keys = "{kind: Skill, name: keys, inputs: {v: {}}, steps: {k: {tool: memory.keys}}}"
    async with project.applied(project_of(keys, listener(skill="keys"))) as platform:
        await asyncio.gather(*(platform.run("a", skill="send", inputs={"v": n}) for n in range(40)))
    leases, run = [], Lease.run
    monkeypatch.setattr(Lease, "run", lambda self, db: leases.append(self) or run(self, db))
    async with hosted(project) as (platform, _):
        assert {it.status for it in await ended(platform, "t", 40)} == {"succeeded"}
    assert 0 < len(leases) < 20


async def test_the_senders_deny_rules_and_budget_follow_its_event(project):
    keep = "{kind: Skill, name: keep, inputs: {v: {}}, steps: {k: {tool: memory.set, with: {key: k, value: 1}}}}"
    busy = "{kind: Skill, name: busy, inputs: {v: {}}, steps: {k: {tool: memory.keys, each: [1, 2, 3, 4, 5]}}}"
    triggers = listener(skill="keep"), listener("work", "u", skill="busy")
    sender = {"sender": "{allow: event.emit}, {deny: memory.set}", "budget": "budget: {steps: 4}"}
    async with hosted(project, project_of(keep, busy, *triggers, **sender)) as (platform, _):
        for channel in ("news", "work"):
            await platform.run("a", skill="send", inputs={"v": 1, "to": channel})
        [denied], [spent] = await ended(platform, "t", 1), await ended(platform, "u", 1)
        assert (denied.fault, spent.fault, spent.usage.tool_calls) == ("denied", "budget", 3)

        await platform.triggers.replay((await platform.triggers.deliveries("t"))[0].id)
        await platform.triggers.emit("news", 1)
        assert [run.fault for run in await ended(platform, "t", 3)] == ["denied", "denied", None]


async def test_the_platform_tells_of_failures_waits_and_revisions_but_no_trigger_of_its_own_runs(project):
    ask = "{kind: Skill, name: ask, steps: {x: {tool: human.ask, with: {question: Why}}}}"
    triggers = [
        listener("platform.run.failed", skill="fail"),
        listener("platform.run.waiting", "waits"),
        listener("platform.revision.applied", "applies"),
        listener("platform.run.succeeded", "ends", more="when: \"{{ event.data.agent == 'a' }}\""),
    ]
    async with hosted(project, project_of(FAIL, ask, *triggers)) as (platform, _):
        failed = await platform.run("b", skill="fail", inputs={"v": {}})
        await ended(platform, "t", 1)
        asking = await platform.run("b", skill="ask")
        [told] = await ended(platform, "waits", 1)
        assert told.output.items() >= {"run": asking.id, "kind": "question", "tool": "human.ask"}.items()
        [delivery] = await platform.triggers.deliveries("t")
        data = (await platform.triggers.delivery(delivery.id)).event["data"]
        assert (data["run"], data["skill"], data["error"]) == (failed.id, "fail", failed.error)
        assert (await ended(platform, "applies", 1))[0].output["revision"] == 1
        sender = await platform.run("a", skill="send", inputs={"v": 1})
        assert (await ended(platform, "ends", 1))[0].output["run"] == sender.id


async def test_nobody_can_send_as_the_platform_or_past_the_limit(project):
    async with project.applied(project_of()) as platform:
        for channel, data in (("platform.run.failed", 1), ("news", "x" * 2**20), ("News", 1)):
            with pytest.raises(InvalidInput):
                await platform.triggers.emit(channel, data)
            assert (await platform.run("a", skill="send", inputs={"v": data, "to": channel})).fault == "invalid"
        assert await platform.runs.timeline(types=["event.emitted"]) == []


async def test_a_full_backlog_delays_events_and_loses_none(project):
    project.write("platform.yaml", "limits: {backlog: 2}")
    async with project.applied(project_of(listener())) as platform:
        for number in range(7):
            await platform.triggers.emit("news", number)
    async with hosted(project) as (platform, _):
        assert [run.output for run in await ended(platform, "t", 7)] == [*range(7)]


def test_a_plan_shows_what_an_event_brings_within_reach(project):
    def version(*more, emits="{allow: event.emit, where: {channel: 'n*'}}", rights="{allow: fs.read}"):
        return documents(ECHO, agent(emits), agent(rights, "b", "skills: [echo]"), *more)

    heard = version(listener())
    plan = between(project, version(), heard)
    [entry] = [it for it in plan.permissions if it.tool == "fs.read"]
    assert (entry.agent, entry.change, entry.path[:2]) == ("a", "widened", ["a", "event news to agent.b"])
    assert ("a", "fs.write") in widened(between(project, heard, version(listener(), rights="{allow: fs.*}")))
    assert ("a", "fs.read") in widened(between(project, version(listener(), emits=""), heard))
    assert not between(project, version(), version(listener("other"))).widens
    assert not between(project, heard, version(listener(more="description: Reworded"))).widens
    denying = "{allow: event.emit}, {deny: event.emit, where: {channel: news}}"
    assert not between(project, version(emits=denying), version(listener(), emits=denying)).widens


def test_a_plan_shows_who_is_told_of_others_runs_and_who_acts_for_another_user(project):
    def reasons(*versions):
        plan = between(project, *(documents(ECHO, agent("", "b", "skills: [echo]"), *it) for it in versions))
        return [(it.agent, it.reason) for it in plan.permissions if it.change == "widened"]

    everything = [listener("platform.run.succeeded")]
    some = [listener("platform.run.succeeded", more="when: \"{{ event.data.agent == 'b' }}\"")]
    told = [("b", "it is told of other agents' and users' runs, with their output and errors")]
    assert reasons([], some) == reasons(some, everything) == reasons([listener()], everything) == told
    assert reasons(everything, some) == reasons([], [listener("platform.revision.applied")]) == []
    chosen = [listener(more='user: "{{ event.data.to }}"')]
    assert reasons([listener()], chosen) == [("b", "one user's event may start a run for another")]
    assert reasons(chosen, [listener()]) == []


async def test_a_restore_sends_no_event_twice_and_frees_the_runs_in_line(project):
    ask = "{kind: Skill, name: ask, inputs: {v: {}}, steps: {x: {tool: human.ask, with: {question: Why}}}}"
    backup = project.root / "backup.duckdb"
    async with project.applied(
        project_of(ask, listener(), listener("asks", "u", skill="ask", more="overlap: skip"))
    ) as platform:
        await platform.triggers.emit("news", 1)
        await platform.upkeep.backup(backup)
    async with hosted(project) as (platform, _):
        await ended(platform, "t", 1)
        await platform.triggers.emit("asks", 1)
        await eventually(platform.waits.list)
        await eventually(lambda: not platform.core.engine.active)
        await platform.upkeep.restore(backup)

        async def starts():
            await platform.triggers.emit("asks", 2)
            return await platform.waits.list()

        await eventually(starts)
    async with hosted(project) as (platform, _):
        await platform.triggers.emit("news", 2)
        assert [run.output for run in await ended(platform, "t", 1)] == [2]


async def test_an_event_that_nobody_listens_for_is_not_kept_for_ever(project):
    async with hosted(project, project_of()) as (platform, _):
        await eventually(lambda: platform.runs.timeline(types=["event.dispatched"]))
        await platform.triggers.emit("news", 1)

        async def removed():
            await platform.upkeep.gc(0)
            return not await platform.runs.timeline(types=["event.emitted"])

        await eventually(removed)
