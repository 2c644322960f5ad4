import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest

from agentsd.manifests.diagnostics import ProjectError
from agentsd.store.schedules import ReadPlaces
from agentsd.triggers import scheduler
from tests.support.sandbox import eventually
from tests.support.scheduling import AGENT, scheduling, trigger


async def test_each_tick_fires_once_even_if_the_clock_is_set_back(project):
    async with scheduling(project, trigger()) as schedule:
        fired = [await schedule.at(now) for now in ("08:59:59", "09:00", "09:00", "08:00", "09:00:01", "10:00:02")]
        assert fired == [[], ["01 09:00"], [], [], [], ["01 10:00"]]


async def test_a_fixed_time_fires_once_on_the_night_that_the_clocks_go_back(project):
    nightly = trigger("30 1 * * *", more="timezone: America/New_York")
    async with scheduling(project, nightly, start="2026-11-01T04:00") as schedule:
        fired = [await schedule.at(f"2026-11-{now}") for now in ("01T05:30", "01T06:30", "02T05:30", "02T06:30")]
        assert fired == [["01 05:30"], [], [], ["02 06:30"]]


async def test_an_edited_trigger_fires_on_its_newest_version_and_a_deleted_one_never(project):
    async with scheduling(project, trigger()) as schedule:
        for version in ("one", "two", "three"):
            await schedule.apply(trigger(says=version))
            assert await schedule.at("08:45") == []
        assert await schedule.at("09:00") == ["three"]

        await schedule.apply(trigger("15 * * * *"))
        assert [await schedule.at(now) for now in ("09:20", "10:00", "10:15")] == [[], [], ["01 10:15"]]

        await schedule.apply()
        assert await schedule.at("11:15") == []
        await schedule.apply(trigger("15 * * * *"))
        assert [await schedule.at(now) for now in ("11:20", "12:15")] == [[], ["01 12:15"]]


async def test_a_renamed_trigger_keeps_its_place_across_a_restart(project):
    async with scheduling(project, trigger()) as schedule:
        assert await schedule.at("09:00") == ["01 09:00"]
        await schedule.apply(trigger(name="u", more="renamed_from: t"))
        assert await schedule.at("09:00:01") == []
    async with scheduling(project) as schedule:
        assert await schedule.at("10:30") == ["01 10:00"]
        assert (await schedule.platform.runs.list())[0].trigger == "u"


async def test_after_downtime_the_last_missed_tick_fires_and_the_others_are_recorded(project):
    async with scheduling(project, trigger("* * * * *")) as schedule:
        assert await schedule.at("08:31") == ["01 08:31"]
    async with scheduling(project) as schedule:
        assert await schedule.at("08:31:30") == []
    async with scheduling(project) as schedule:
        assert await schedule.at("2024-06-09T12:34:56") == ["09 12:34"]
        assert await schedule.reasons("skipped") == [
            "the ticks from 2020-01-01T08:32:00+00:00 before 2024-06-09T12:34:00+00:00 were missed"
        ]


async def test_a_restart_makes_up_no_tick_from_a_time_when_the_trigger_was_deleted(project):
    now = datetime.now(UTC)
    daily = trigger(f"0 {(now.hour + 12) % 24} * * *")
    async with scheduling(project, daily, start=now - timedelta(days=5)) as schedule:
        assert len(await schedule.at(now - timedelta(days=4))) == 1
        await schedule.apply()
        await schedule.apply(daily)
    async with scheduling(project) as schedule:
        assert await schedule.at(now + timedelta(hours=1)) == []
        assert len(await schedule.at(now + timedelta(days=1))) == 1


async def test_a_skipped_hour_fires_once_at_its_end_and_a_wildcard_follows_real_time(project):
    zone = "timezone: America/New_York"
    async with scheduling(project, trigger("30 2 * * *", more=zone), start="2021-03-14T05:00") as schedule:
        fired = [await schedule.at(f"2021-03-14T{now}") for now in ("06:59", "07:00", "07:30", "08:00")]
        assert fired == [[], ["14 07:00"], [], []]

        assert await schedule.at("2026-11-01T04:50") == ["31 06:30"]
        await schedule.apply(trigger("*/15 * * * *", more=zone))
        assert await schedule.at("2026-11-01T04:50") == []
        quarters = [f"{hour:02}:{minute:02}" for hour in (5, 6) for minute in (0, 15, 30, 45)]
        assert [await schedule.at(f"2026-11-01T{now}") for now in quarters] == [[f"01 {now}"] for now in quarters]


async def test_an_interval_and_a_single_time_keep_their_places_across_restarts(project):
    triggers = trigger("90m", kind="every"), trigger("2020-01-01T11:00", "u", "once", "timezone: Europe/Berlin", "at")
    async with scheduling(project, *triggers) as schedule:
        assert [await schedule.at(now) for now in ("08:59", "09:00")] == [[], ["01 09:00"]]
    async with scheduling(project, start="10:20") as schedule:
        assert [await schedule.at(now) for now in ("10:20", "10:30")] == [["once"], ["01 10:30"]]
    async with scheduling(project, start="10:31") as schedule:
        assert [await schedule.at(now) for now in ("10:31", "12:00")] == [[], ["01 12:00"]]


@pytest.mark.parametrize(
    ("policy", "made_up", "skips"),
    [("none", [], 1), ("last", ["01 11:00"], 1), ("all", ["01 09:00", "01 10:00", "01 11:00"], 0)],
)
async def test_the_catch_up_policy_applies_even_to_a_schedule_that_never_ticked(project, policy, made_up, skips):
    async with scheduling(project, trigger(more=f"catch_up: {policy}")):
        pass
    async with scheduling(project, start="11:00:05") as schedule:
        assert await schedule.at("11:00:05") == made_up
    async with scheduling(project, start="11:30") as schedule:
        assert [await schedule.at(now) for now in ("11:30", "12:00:20")] == [[], ["01 12:00"]]
        assert len(await schedule.reasons("skipped")) == skips


async def test_making_up_all_ticks_is_bounded_and_takes_them_in_order(project, monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_IN_LINE", 5)
    async with scheduling(
        project, trigger("1s", says="{{ event.scheduled_at[17:19] }}", more="catch_up: all", kind="every")
    ) as it:
        assert await it.at("2025-01-01T00:00:09") == ["05", "06", "07", "08", "09"]
        steps = await it.platform.runs.timeline(types=["run.started", "run.succeeded"])
        assert [event.payload for event in steps] == [None, "05", None, "06", None, "07", None, "08", None, "09"]
        assert len(await it.reasons("skipped")) == 1


@pytest.mark.parametrize("restart", [False, True])
async def test_a_pause_leaves_no_backlog(project, restart):
    now = datetime.now(UTC)
    daily = trigger(f"0 {(now.hour + 12) % 24} * * *", more="catch_up: all")
    async with scheduling(project, daily, start=now - timedelta(days=10)) as schedule:
        assert [await schedule.platform.triggers.pause("t") for _ in range(2)] == [True, False]
        assert await schedule.at(now - timedelta(days=5)) == []
        if not restart:
            await schedule.platform.triggers.resume("t")
            assert await schedule.at(now + timedelta(hours=1)) == []
    async with project.open() as platform:
        assert await platform.triggers.resume("t") is restart
    async with scheduling(project, start=now) as schedule:
        assert await schedule.at(now + timedelta(hours=1)) == []
        assert len(await schedule.at(now + timedelta(days=1))) == 1
        assert await schedule.reasons("skipped") == []


async def test_a_time_that_came_while_no_server_had_ever_run_fires_at_the_first_start(project):
    soon, past = (datetime.fromtimestamp(time.time() + it, UTC) for it in (3600, -3600))
    both = [trigger(at.isoformat(), name, name, kind="at") for name, at in (("soon", soon), ("past", past))]
    project.manifests(AGENT)
    project.write("agents.d/triggers.yaml", "\n---\n".join(both))
    async with project.open() as platform:
        plan = await platform.plan()
        assert [it.note for it in plan.impact.schedules] == ["its time has passed, so it does not fire", None]
        await platform.apply(plan)
    async with scheduling(project, start=soon + timedelta(days=1)) as schedule:
        assert await schedule.at(soon + timedelta(days=1)) == ["soon"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("every: 500ms", "at least 1s"),
        ("every: 1h, timezone: Europe/Berlin", "use `cron`"),
        ("at: tomorrow", "expected a time such as"),
        ("every: 1h, cron: '@daily'", "has one of"),
        ("event: a, catch_up: all", "is for a schedule"),
        ("event: a, key: x", "needs `overlap`"),
        ("event: platform.run.faild", "has no channel"),
        ("event: a, when: '{{ event.body }}'", "body"),
    ],
)
async def test_a_trigger_that_makes_no_sense_is_refused(project, keys, message):
    project.manifests(f"{{kind: Agent, name: a}}\n---\n{{kind: Trigger, name: t, agent: a, message: Go, {keys}}}")
    async with project.open() as platform:
        with pytest.raises(ProjectError) as refused:
            await platform.plan()
    assert message in refused.value.diagnostics[0].message


async def test_one_triggers_fault_stops_no_other(project):
    async with scheduling(project, trigger(name="bad", says="{{ event.scheduled_at[99] }}"), trigger()) as schedule:
        assert [await schedule.at(now) for now in ("09:00", "10:00")] == [["01 09:00"], ["01 10:00"]]
        assert len(await schedule.reasons("failed")) == 2


async def test_the_running_loop_fires_a_trigger_that_was_applied_meanwhile(project):
    async with scheduling(project, trigger("0 0 1 1 *"), start="08:59:59.95") as schedule:
        looping = asyncio.create_task(schedule.scheduler.run())
        await schedule.apply(trigger())

        async def arranged():
            return (await schedule.platform.core.store.ask(ReadPlaces()))["t"].revision == 2

        await eventually(arranged)
        schedule.now += 1
        [run] = await eventually(schedule.platform.runs.list)
        looping.cancel()
        assert (await schedule.platform.runs.finish(run.id)).output == "01 09:00"


async def test_the_next_tick_makes_the_same_call_again_unless_its_agent_is_stopped(project):
    project.tools("@tool\ndef send() -> int:\n    return log('sent')")
    sender = "{kind: Agent, name: c, skills: [send], grants: [{allow: t.send}]}"
    skill = "{kind: Skill, name: send, steps: {x: {tool: t.send}}}"
    async with scheduling(
        project, sender, skill, "{kind: Trigger, name: t, cron: '@hourly', agent: c, skill: send}"
    ) as it:
        assert [await it.at("09:00"), await it.at("10:00")] == [[1], [2]]
        await it.platform.agents.stop("c")
        assert (await it.at("11:00"), await it.reasons("skipped")) == ([], ["its agent is stopped"])
