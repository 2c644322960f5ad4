"""`alerts` and `limits` in platform.yaml go through a plan."""

import pytest

from agentsd.contracts.errors import Overloaded
from agentsd.contracts.values import encode
from agentsd.manifests.diagnostics import ProjectError
from tests.reconciler.plans import actions, agent, documents, widened

PAGER = {"url": "https://pager.example.com/a", "on": ["failed", "health"], "agents": ["a"]}
HANGS = "{kind: Skill, name: s, steps: {s: {tool: t.hang}}}"
CHANGED = [("update", "Settings", "platform.yaml")]


async def test_an_alert_widens_if_an_address_would_hear_more(project):
    async def planned(*alerts):
        project.write("platform.yaml", encode({"alerts": alerts}))
        return await platform.plan()

    project.write("platform.yaml", encode({"alerts": [PAGER]}))
    async with project.applied(agent()) as platform:
        for edit in ({"url": "https://pager.example.com/b"}, {"on": ["waiting"]}, {"agents": []}):
            plan = await planned(PAGER | edit)
            assert (actions(plan), list(widened(plan))) == (CHANGED, [(None, "alerts to pager.example.com")])
        for edit in ({"on": ["failed"]}, {"format": "slack"}):
            plan = await planned(PAGER | edit)
            assert (actions(plan), plan.widens) == (CHANGED, False)
        plan = await planned(PAGER, {"secret": "CHAT_URL"})
        assert list(widened(plan)) == [(None, "alerts to the URL in CHAT_URL")]
        assert plan.impact.missing_secrets == {"CHAT_URL": ["Settings/platform.yaml"]}
        assert (await planned(PAGER, {"secret": "CHAT_URL", "environments": ["other"]})).changes == []


@pytest.mark.parametrize(
    ("url", "credential"),
    [
        ("https://ann:{}@pager.example.com/a", "hunter2"),
        ("https://{}@pager.example.com/a", "hunter2"),
        ("https://ann:pw@pager.example.com/a?sig={}", "hunter2"),
        ("https://pager.example.com/a?v=1&sig={}", "hunter2"),
        ("https://chat.example.com/services/T024BE7LD/B0G9QF9C6/{}", "q7Zk2LmXv9RtYp4WcN8sHd3F"),
    ],
)
async def test_a_credential_in_an_alerts_url_reaches_no_plan(project, url, credential):
    async with project.applied(agent()) as platform:
        project.write("platform.yaml", f"alerts:\n  - url: {url.format(credential)}\n")
        with pytest.raises(ProjectError, match="put the URL in a secret") as refused:
            await platform.plan()
    assert credential not in encode(refused.value.diagnostics)


async def test_a_backlog_takes_effect_when_it_is_applied(project):
    project.tools("""
        @tool(effect="read")
        async def hang() -> None:
            await asyncio.sleep(60)
    """)
    async with project.applied(documents(agent("{allow: t.hang}", more="skills: [s]"), HANGS)) as platform:
        project.write("platform.yaml", "limits: {backlog: 2}")
        plan = await platform.plan()
        assert [(it.path, it.after) for it in plan.changes[0].fields] == [("limits.backlog", 2)]
        runs = [await platform.runs.create("a", skill="s") for _ in range(3)]
        await platform.apply(plan)
        with pytest.raises(Overloaded, match="2 runs are queued"):
            await platform.runs.create("a", skill="s")
        for run in runs:
            await platform.runs.cancel(run.id)
