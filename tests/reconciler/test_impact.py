from zoneinfo import ZoneInfo

from agentsd.contracts.money import dollars
from tests.reconciler.plans import agent, apply, between, documents

WRITE = """{kind: Skill, name: w, inputs: {p: string},
  steps: {w: {tool: fs.write, with: {path: '{{ inputs.p }}', content: x}}}}"""
HOOK = "{kind: Trigger, name: %s, agent: a, message: hi, webhook: {verify: github, secret: HOOK_SECRET}}"


def writer(terms=""):
    return documents(agent(f"{{allow: fs.write, {terms}}}", more="skills: [w]"), WRITE)


def test_a_schedule_shows_its_next_times_its_either_day_rule_and_its_cost(project):
    trigger = "{kind: Trigger, name: t, agent: a, message: hi, cron: '0 9,17 1-7 * 1', timezone: Asia/Tokyo}"
    spender = agent(more="budget: {usd: 0.25}")
    impact = between(project, spender, documents(spender, trigger)).impact
    [schedule] = impact.schedules
    assert {time.astimezone(ZoneInfo("Asia/Tokyo")).hour for time in schedule.next} == {9, 17}
    assert "either" in schedule.note
    assert [(it.agent, it.usd, it.basis) for it in impact.daily_cost] == [("a", 0.5, "2 scheduled runs at $0.25")]


def test_money_is_written_to_the_cent_and_a_small_amount_is_not_rounded_away():
    amounts = (0, 0.5, 100, 1234.567, 0.125, 0.1 + 0.2, 0.99999, 0.004, 0.00001234)
    written = ["$0.00", "$0.50", "$100.00", "$1,234.57", "$0.125", "$0.30", "$1.00", "$0.004", "$0.0000123"]
    assert list(map(dollars, amounts)) == written


def test_a_schedule_that_uses_no_model_costs_nothing(project):
    trigger = "{kind: Trigger, name: t, agent: a, skill: w, with: {p: x}, cron: '0 9 * * *'}"
    assert between(project, writer(), documents(writer(), trigger)).impact.daily_cost == []


async def test_routes_missing_secrets_and_the_cost_of_a_webhook(project):
    async with project.applied(documents(agent(), HOOK % "old")) as platform:
        project.manifests(documents(agent(), HOOK % "new"))
        impact = (await platform.plan()).impact
    assert (impact.routes_added, impact.routes_removed) == (["POST /hooks/new"], ["POST /hooks/old"])
    assert impact.missing_secrets == {"HOOK_SECRET": ["Trigger/new"]}
    assert [it.usd for it in impact.daily_cost] == [100]
    project.write(".env", "HOOK_SECRET=some-value")
    async with project.open() as platform:
        assert (await platform.plan()).impact.missing_secrets == {}


async def test_recent_calls_are_replayed_against_the_new_grants(project):
    async with project.applied(writer()) as platform:
        for path in ("docs/a", "docs/b", "other"):
            await platform.run("a", skill="w", inputs={"p": path})
        project.manifests(writer("where: {path: docs/*}"))
        replay = (await platform.plan()).impact.replay
    assert (replay.denied, replay.denied_by_tool["a: fs.write"]) == (1, 1)
    assert f"would have denied 1 of the last {replay.calls} calls" in project.cli("plan").stdout


async def test_a_waiting_call_that_the_new_grants_deny_is_flagged_and_then_denied(project):
    async with project.applied(writer("approval: required")) as platform:
        run = await platform.run("a", skill="w", inputs={"p": "other"})
        impact = (await apply(platform, project, writer("approval: required, where: {path: docs/*}"))).impact
        assert impact.runs_on_old_revisions == 1
        assert [(it.run, it.tool, it.denied) for it in impact.waiting_approvals] == [(run.id, "fs.write", True)]
        await platform.waits.decide(run.id, "approve")
        assert (await platform.runs.finish(run.id)).status == "failed"


async def test_the_audit_finds_rules_that_no_call_has_used(project):
    async with project.applied(
        documents(agent("{allow: fs.write}, {allow: fs.read}", more="skills: [w]"), WRITE)
    ) as it:
        await it.run("a", skill="w", inputs={"p": "x"})
        month, instant = await it.revisions.audit(since="30d"), await it.revisions.audit(since=0)
    assert [(it.rule, it.last_used) for it in month.unused] == [("allow fs.read", None)]
    assert [(it.rule, bool(it.last_used)) for it in instant.unused] == [
        ("allow fs.write", True),
        ("allow fs.read", False),
    ]


async def test_the_audit_finds_each_way_from_outside_to_an_unapproved_write(project):
    manifests = documents(
        agent("{allow: agent.b}, {allow: agent.c, approval: required}, {allow: fs.write, approval: required}"),
        agent("{allow: [fs.read, fs.delete]}", "b"),
        agent("{allow: [http.get, fs.edit]}", "c"),
        HOOK % "in",
    )
    async with project.applied(manifests) as platform:
        found = {(it.source, *it.path) for it in (await platform.revisions.audit()).exposures}
    assert found == {
        ("POST /hooks/in", "a", "agent.b", "fs.delete"),
        ("pages from http.get, through agent.c", "a", "agent.b", "fs.delete"),
        ("pages from http.get", "c", "fs.edit"),
    }
