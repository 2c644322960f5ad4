import pytest

from agentsd.contracts.errors import Conflict
from agentsd.manifests.yaml_writing import write
from agentsd.reconciler.project import Project
from agentsd.service.testing.suite import Suite
from tests.support.skills import one_skill, tool_results

TOOLS = """
    @tool(effect="read", cache="1h")
    def price(sku: str) -> dict:
        if sku == "flaky" and log("flaky") == 1:
            raise ToolError("try again")
        return {"sku": sku, "note": "{{ 7*7 }}\\n  NO: \\u00e9"}

    @tool
    def order(sku: str) -> int:
        return log("order")
"""
MANIFESTS = """
    kind: Agent
    name: a
    instructions: Be brief.
    skills: [s]
    grants: [{allow: [t.price, memory.*, human.ask, agent.b]}, {allow: t.order, approval: required}]
    ---
    {kind: Agent, name: b}
    ---
    kind: Skill
    name: s
    inputs: {sku: string}
    steps:
      prices: {tool: t.price, each: [flaky, "{{ inputs.sku }}"], with: {sku: "{{ item }}"}, retry: {backoff: 0}}
      choose: {agent_loop: "In {{ run.id }} at {{ run.started_at }}, choose from {{ steps.prices }}"}
      sure: {tool: human.ask, with: {question: "{{ steps.choose }}"}}
      order: {tool: t.order, with: {sku: "{{ inputs.sku }}"}, when: "{{ steps.sure == 'yes' }}"}
    output: {order: "{{ steps.order }}", why: "{{ steps.choose }}"}
"""


async def replayed(project):
    [result] = await (await Suite.load(Project(project.root))).run()
    return "\n".join(result.problems)


async def test_a_recorded_run_replays_offline_and_fails_when_the_behaviour_changes(project, model):
    project.tools(TOOLS)
    model.call(
        ("memory_get", {"key": "k"}), ("fs_read", {"path": "x"}), ("agent_b", {"message": "Which?"}), ("t_price", "{")
    )
    model.say("The first")
    model.say("Cheapest")
    async with project.applied(MANIFESTS) as platform:
        await platform.memory.set("a", "k", "remembered")
        await platform.tools.call("a", "t.price", {"sku": "cached"})
        run = await platform.run("a", skill="s", inputs={"sku": "cached"})
        await platform.waits.decide(run.id, "answer", text="yes")
        assert (await platform.waits.decide(run.id, "approve")).output == {"order": 1, "why": "Cheapest"}
        project.write("agents.d/recorded.yaml", write(await platform.reports.as_test(run.id)))
        with pytest.raises(Conflict, match="cannot become a test"):
            await platform.reports.as_test((await platform.runs.list("b"))[0].id)

    before = len(model.requests), project.ledger
    assert await replayed(project) == ""
    for old, new, message in [
        ("choose from", "pick from", "no reply fits a prompt"),
        ("Be brief.", "Be brief. Or not.", "the instructions have changed"),
        ('{sku: "{{ inputs.sku }}"}, when', "{sku: other}, when", "no stub fits a call of t.order"),
        ("== 'yes'", "== 'yes' and steps.choose", ""),
        ('why: "', 'reason: "', "the output differs"),
        (", approval: required", "", "did not wait for these decisions: approve"),
        ("t.price, memory.*", "t.price, fs.read, memory.*", "the denials differ"),
    ]:
        project.manifests(MANIFESTS.replace(old, new))
        found = await replayed(project)
        assert message in found and bool(found) == bool(message)
    assert (len(model.requests), project.ledger) == before


def test_live_runs_are_judged_and_compared_with_the_previous_revision(project, model):
    test = "{kind: Test, name: polite, agent: a, message: Hi, replies: [Hello], expect: {output: Hello, judge: Polite}}"
    project.manifests(f"{{kind: Agent, name: a, instructions: Old}}\n---\n{test}")
    project.write(
        "agents.d/default-model.yaml",
        f"{{kind: Model, name: default, model: openai/x, base_url: '{model.url}', price: {{input: 1000, output: 0}}}}",
    )
    project.cli("apply", "--yes")
    project.manifests(f"{{kind: Agent, name: a, instructions: New}}\n---\n{test}")
    for text in ("Go away", '{"reason": "Rude", "passes": false}', "Good day", '{"reason": "Fine", "passes": true}'):
        model.say(text)
    report = project.cli("test", "--live", "--repeat", 1, "--json", code=1).json
    [found] = report["tests"]
    assert (report["compared_with"], found["now"]["pass_rate"], found["before"]["pass_rate"]) == (1, 0, 1)
    assert (found["now"]["problems"], found["now"]["usd"]) == (["the judge says no: Rude"], pytest.approx(0.01))
    assert [request["messages"][0]["content"] for request in model.requests[::2]] == ["New", "Old"]

    model.say("Recorded")
    run = project.cli("run", "a", "Hi", "--json").json
    project.cli("test", "again", "--from-run", run["id"])
    assert "the instructions have changed" in project.cli("test", "again", code=1).stdout


async def test_a_live_run_searches_the_documents_of_its_own_revision(project):
    others = """
        {kind: Knowledge, name: k, files: docs, recall: {embedding: false}}
        ---
        {kind: Test, name: t, agent: a, skill: s, expect: {check: "{{ 'Paris' in output | tojson }}"}}
    """
    project.write("docs/a.md", "The office is in Paris.")
    async with project.applied(one_skill("{s: {tool: knowledge.search, with: {query: office}}}", others=others)) as it:
        project.write("docs/a.md", "The office is in Rome.")
        suite = await Suite.load(it.project)
        [found] = await suite.evaluate(1, None, await suite.baseline(it.core))
    assert (found.now.pass_rate, found.before.pass_rate) == (0, 1)


async def test_a_dry_run_reads_and_thinks_but_changes_nothing(project, model):
    project.tools(TOOLS)
    agent = """{kind: Agent, name: a, grants: [{allow: [t.price, memory.*, time.sleep, agent.b]},
        {allow: t.order, approval: required, limit: 1/day}]}"""
    model.call(
        ("t_price", {"sku": "x"}),
        ("t_order", {"sku": "x"}),
        ("time_sleep", {"duration": "1d"}),
        ("fs_delete", {"path": "x"}),
    )
    model.call(("agent_b", {"message": "Keep it"}))
    model.call(("memory_set", {"key": "k", "value": 1}))
    model.say("Kept")
    model.say("Done")
    async with project.applied(f"{agent}\n---\n{{kind: Agent, name: b, grants: [{{allow: memory.*}}]}}") as platform:
        run = await platform.runs.create("a", "Order", thread="t", dry_run=True, wait=True)
        assert (run.output, run.dry_run, project.ledger) == ("Done", True, [])
        price, order, _, denied = tool_results(model.requests[1])
        assert ('"sku":"x"' in price, order, "denied" in denied) == (True, "0", True)
        previews = await platform.runs.timeline(run=run.id, types=["tool.previewed"])
        assert [(it.data["tool"], it.data["approval"], it.payload.get("sku")) for it in previews] == [
            ("t.order", True, "x"),
            ("memory.set", False, None),
        ]
        assert await platform.runs.timeline(types=["memory", "thread", "cache.set"]) == []
        model.call(("t_order", {"sku": "x"}))
        model.say("Again")
        assert (await platform.runs.finish((await platform.runs.rerun(run.id)).id)).dry_run and project.ledger == []


def test_the_command_shows_what_a_dry_run_left_out(project):
    steps = """
        first: {tool: memory.set_if_absent, with: {key: k, value: 1}}
        save: {tool: fs.write, with: {path: a.txt, content: x}, when: "{{ steps.first }}"}
    """
    project.manifests(one_skill(steps, agent="workspace: work"))
    project.cli("apply", "--yes")
    shown = project.cli("run", "a", "--skill", "s", "--dry-run").stderr
    assert "It left out:\n  memory.set_if_absent" in shown and '\n  fs.write {"path":"a.txt","content":"x"}' in shown
    assert not (project.root / "work" / "a.txt").exists()
