import pytest

from agentsd.reconciler.plan import compare
from tests.compiler.checking import compiled
from tests.reconciler.plans import agent, between, documents, widened

SKILLS = documents(*(f"{{kind: Skill, name: {name}, steps: {{x: {{value: 1}}}}}}" for name in "st"))
HOOK = "{kind: Trigger, name: h, webhook: {verify: github, secret: ONE}, %s}"
FREE = "{kind: Model, name: n, model: openai/gpt-4o, price: {input: 0, output: 0}}"


def using(model="model: openai/x", own="m", step="m"):
    return documents(
        f"{{kind: Model, name: m, {model}}}",
        agent(more=f"model: {own}"),
        f"{{kind: Skill, name: s, steps: {{x: {{llm: hi, model: {step}}}}}}}",
    )


def priced(price):
    return using(f"model: openai/gpt-4o, price: {price}")


@pytest.mark.parametrize(
    ("before", "after", "subjects"),
    [
        (using("model: openai/x, base_url: 'https://a.test'"), using(), ["Model m"]),
        (using(), using("model: openai/x, fallbacks: [groq/x]"), ["Model m"]),
        (using(), using(own="groq/x"), ["Agent a"]),
        (using(), using(step="groq/x"), ["Skill s"]),
        (using(), agent(), ["Agent a"]),
        (using(), using("model: openai/y, fallbacks: [openai/z]", "gpt-4o", "openai/w"), []),
        (using(step="groq/x"), using(own="groq/y"), []),
        ("{kind: Grant, name: g, rules: []}", using(own="groq/x"), []),
        (priced("{input: 2, output: 2}"), priced("{input: 3, output: 1}"), ["Model m"]),
        (priced("{input: 2, output: 2}"), priced("null"), ["Model m"]),
        (priced("null"), priced("{input: 0, output: 0}"), ["Model m"]),
        (priced("{input: 2, output: 2}"), priced("{input: 2, output: 3}"), []),
        (using(), documents(using(own="n"), FREE), ["Model n"]),
        (using("model: openai/x, price: {input: 1, output: 1}"), priced("{input: 1, output: 1}"), ["Model m"]),
        ("{kind: Grant, name: g, rules: []}", documents(using(own="n"), FREE), []),
    ],
)
def test_a_new_provider_or_a_lower_price_widens(project, before, after, subjects):
    assert [subject for _, subject in widened(between(project, before, after))] == subjects


@pytest.mark.parametrize(("grant", "widens"), [("{allow: fs.read}", True), ("{allow: memory.get}", False)])
def test_sharing_the_workspace_between_runs_widens_for_file_tools(project, grant, widens):
    own, shared = agent(grant, more="workspace_per_run: true"), agent(grant)
    assert between(project, own, shared).widens == widens
    assert not between(project, shared, own).widens


@pytest.mark.parametrize(
    ("before", "after", "widens"),
    [
        ("agent: a, skill: s", "agent: b, skill: s", True),
        ("agent: a, skill: s", "agent: a, skill: t", True),
        ("agent: a, skill: s", "agent: a, message: hi", True),
        ("agent: a, message: hi", "agent: a, skill: s", False),
    ],
)
def test_pointing_a_webhook_elsewhere_widens(project, before, after, widens):
    rest = documents(SKILLS, *(agent(name=name, more="skills: [s, t]") for name in "ab"))
    assert between(project, documents(rest, HOOK % before), documents(rest, HOOK % after)).widens == widens


def test_a_webhook_that_follows_a_renamed_agent_does_not_widen(project):
    before = documents(agent(), HOOK % "agent: a, message: hi")
    after = documents(agent(name="b", more="renamed_from: a"), HOOK % "agent: b, message: hi")
    assert not between(project, before, after).widens


async def test_spawning_is_a_tool_that_hands_on_its_makers_tools(project):
    skill = "{kind: Skill, name: s, steps: {x: {tool: agent.spawn, with: {message: hi, tools: [fs.write]}}}}"
    maker = agent("{allow: [agent.spawn, fs.write, fs.delete]}", more="skills: [s]")
    async with project.applied(documents(maker, skill, HOOK % "agent: a, skill: s")) as platform:
        assert [it.tool for it in (await platform.revisions.audit()).exposures] == ["fs.write"]
    assert '["agent.spawn"]' in project.cli("graph").stdout
    assert list(widened(between(project, agent(), agent("{allow: agent.spawn}")))) == [("a", "agent.spawn")]


@pytest.mark.parametrize(
    ("before", "after", "widens"),
    [
        ("when: '{{ event.body.by == 1 }}'", "", True),
        ("", "when: '{{ event.body.by == 1 }}'", False),
        ("", "user: '{{ event.body.by }}'", True),
    ],
)
def test_a_webhook_that_drops_its_condition_or_acts_for_other_users_widens(project, before, after, widens):
    hooks = (documents(agent(), HOOK % f"agent: a, message: hi, {it}") for it in (before, after))
    assert between(project, *hooks).widens == widens


@pytest.mark.parametrize(("field", "widens"), [("when", True), ("user", True), ("thread", False)])
def test_a_var_changes_what_a_trigger_hears_and_for_whom_it_acts(project, field, widens):
    trigger = (
        f"{{kind: Trigger, name: t, event: platform.run.failed, agent: a, message: hi, {field}: '{{{{ vars.x }}}}'}}"
    )
    revisions = []
    for value in ("null", "ceo"):
        project.write("platform.yaml", f"vars: {{x: {value}}}")
        revisions.append(compiled(project, documents(agent(), trigger)).revision)
    assert compare(*revisions, {}, "default", None).widens == widens


@pytest.mark.parametrize(
    ("before", "after", "subjects"),
    [
        ("k, files: docs", "k, files: [docs, pay]", [("a", "Knowledge k"), ("b", "Knowledge k")]),
        ("k, files: docs", "k, files: [docs, later]", [("a", "Knowledge k"), ("b", "Knowledge k")]),
        ("k, files: docs", "k, files: docs/*.yaml", [("a", "Knowledge k"), ("b", "Knowledge k")]),
        ("k, files: '**', exclude: pay", "k, files: '**'", [("a", "Knowledge k"), ("b", "Knowledge k")]),
        ("k, files: docs", "other, files: pay", [("a", "Knowledge other")]),
        ("k, files: docs", "k, files: docs, daily_budget: {usd: 21}", [(None, "Knowledge k")]),
        ("k, files: [docs, pay]", "k, files: docs/*.md, exclude: docs/b.md", []),
    ],
)
def test_a_knowledge_that_takes_other_files_widens_for_those_who_search_it(project, before, after, subjects):
    for path in ("docs/a.md", "docs/b.yaml", "pay/c.md"):
        project.write(path, "Text.")
    agents = agent("{allow: knowledge.*}"), agent("{allow: knowledge.*, where: {knowledge: k}}", "b"), agent(name="c")
    sides = (documents(*agents, f"{{kind: Knowledge, name: {it}}}") for it in (before, after))
    assert list(widened(between(project, *sides))) == subjects


def test_moving_a_toolset_to_other_workers_widens(project):
    sides = (f"{{kind: Toolset, name: t, web: {{}}, worker: {it}}}" for it in ("dmz", "null"))
    assert widened(between(project, *sides)) == {(None, "Toolset t"): "its tools run on other workers"}


async def test_another_workspace_widens_for_a_python_tool(project):
    project.write("notes.py", "from agentsd import tool\n\n@tool\ndef save() -> None: ...")
    toolset = "{kind: Toolset, name: notes, python: notes.py}"
    sides = [documents(toolset, agent("{allow: notes.save}", more=f"workspace: {it}")) for it in ("work", "/srv")]
    async with project.applied(sides[0]):
        assert list(widened(between(project, *sides))) == [("a", "workspace")]
