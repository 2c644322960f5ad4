import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from agentsd.triggers.firing import Firing
from agentsd.triggers.scheduler import Scheduler
from tests.support.sandbox import eventually

AGENT = """
    {kind: Agent, name: a, skills: [echo]}
    ---
    {kind: Skill, name: echo, inputs: {v: string}, steps: {same: {value: "{{ inputs.v }}"}}}
"""
AT = "{{ event.scheduled_at | date('%d %H:%M') }}"


def trigger(cron="0 * * * *", name="t", says=AT, more=""):
    return f'{{kind: Trigger, name: {name}, cron: "{cron}", agent: a, skill: echo, with: {{v: "{says}"}}, {more}}}'


class Schedule:
    """A scheduler on a clock that the test sets."""

    def __init__(self, project, platform, now):
        core = platform.core
        self.project, self.platform, self.now, self.working = project, platform, now, False
        firing = Firing(core.store, core.engine, core.secrets)
        self.scheduler = Scheduler(core.store, core.deployments, firing, lambda run: self.working, lambda: self.now)

    async def apply(self, *triggers):
        self.project.write("agents.d/triggers.yaml", "\n---\n".join([*triggers, "{kind: Agent, name: b}"]))
        await self.platform.apply(await self.platform.plan())

    async def at(self, moment):
        """Set the clock, and give the outputs of the runs that this starts."""
        before = {run.id for run in await self.platform.runs.list()}
        self.now = timestamp(moment)
        await self.scheduler.tick()
        started = [run.id for run in await self.platform.runs.list() if run.id not in before]
        return sorted([(await self.platform.runs.finish(run)).output for run in started])

    async def reasons(self, kind):
        return [event.data["reason"] for event in await self.platform.runs.timeline(types=[f"trigger.{kind}"])]


def timestamp(moment):
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment if "-" in moment else f"2020-01-01T{moment}").replace(tzinfo=UTC)
    return moment.timestamp()


@asynccontextmanager
async def scheduling(project, *triggers, start="08:30"):
    project.manifests(AGENT)
    async with project.open(server=True) as platform:
        schedule = Schedule(project, platform, timestamp(start))
        if triggers:
            await schedule.apply(*triggers)
            assert await schedule.at(start) == []
        yield schedule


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
            "the ticks from this one until 2024-06-09T12:34:00+00:00 were missed"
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


async def test_a_tick_is_skipped_while_the_last_run_works(project):
    async with scheduling(project, trigger()) as schedule:
        schedule.working = True
        assert [await schedule.at(now) for now in ("09:00", "10:00")] == [["01 09:00"], []]
        assert "still working" in (await schedule.reasons("skipped"))[0]
        schedule.working = False
        assert await schedule.at("11:00") == ["01 11:00"]


async def test_one_triggers_fault_stops_no_other(project):
    async with scheduling(project, trigger(name="bad", says="{{ event.scheduled_at[99] }}"), trigger()) as schedule:
        assert [await schedule.at(now) for now in ("09:00", "10:00")] == [["01 09:00"], ["01 10:00"]]
        assert len(await schedule.reasons("failed")) == 2


async def test_the_running_loop_fires_a_trigger_that_was_applied_meanwhile(project):
    async with scheduling(project, trigger("0 0 1 1 *"), start="08:59:59.95") as schedule:
        looping = asyncio.create_task(schedule.scheduler.run())
        await schedule.apply(trigger())
        await schedule.scheduler.tick()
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
