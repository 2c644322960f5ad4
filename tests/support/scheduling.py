"""The scheduler on a clock that the test sets."""

from contextlib import asynccontextmanager
from datetime import UTC, datetime

from agentsd.triggers.scheduler import Scheduler

AGENT = """
    {kind: Agent, name: a, skills: [echo]}
    ---
    {kind: Skill, name: echo, inputs: {v: string}, steps: {same: {value: "{{ inputs.v }}"}}}
"""
AT = "{{ event.scheduled_at | date('%d %H:%M') }}"


def trigger(cron="0 * * * *", name="t", says=AT, more="", kind="cron"):
    return f'{{kind: Trigger, name: {name}, {kind}: "{cron}", agent: a, skill: echo, with: {{v: "{says}"}}, {more}}}'


class Schedule:
    def __init__(self, project, platform, now):
        core = platform.core
        self.project, self.platform, self.now = project, platform, now
        self.scheduler = Scheduler(core.store, core.deployments, platform.triggers.firing, lambda: self.now)

    async def apply(self, *triggers):
        self.project.write("agents.d/triggers.yaml", "\n---\n".join([*triggers, "{kind: Agent, name: b}"]))
        await self.platform.apply(await self.platform.plan())

    async def at(self, moment):
        """Set the clock, and give the outputs of the runs that this starts."""
        before = {run.id for run in await self.platform.runs.list(limit=2000)}
        self.now = timestamp(moment)
        await self.scheduler.tick()
        started = [run.id for run in await self.platform.runs.list(limit=2000) if run.id not in before]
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
