"""A shorter `retention` deletes data, so it goes through a plan."""

import time

from agentsd.contracts.values import encode
from tests.compiler.checking import only_problem
from tests.reconciler.plans import actions, agent, widened


async def test_no_edit_shortens_retention_until_a_plan_that_widens_is_applied(project):
    async def removed_with(settings):
        project.write("platform.yaml", settings)
        return (await platform.upkeep.gc()).runs

    async with project.applied(agent()) as platform:
        for run, days in (("old", 100), ("recent", 10)):
            for event, data in (("run.queued", {"agent": "a", "revision": 1}), ("run.succeeded", {})):
                platform.core.store.append((time.time() - days * 86400, run, run, "a", event, None, encode(data), "1"))
        assert await removed_with("retention: 365d") == 0
        plan = await platform.plan()
        assert (actions(plan), plan.widens) == ([("create", "Settings", "platform.yaml")], False)
        await platform.apply(plan)

        for settings, kept in (("", "30 days"), ("retention: 84m", "1.4 h")):
            assert await removed_with(settings) == 0
            plan = await platform.plan()
            assert widened(plan) == {
                (None, "a shorter retention"): f"runs that ended more than {kept} ago are deleted for good"
            }
        await platform.apply(plan)
        assert await removed_with("retention: 84m") == 2


def test_minutes_are_not_taken_for_months(project):
    project.write("platform.yaml", "retention: 30m")
    assert "`m` is minutes" in only_problem(project, agent()).message
