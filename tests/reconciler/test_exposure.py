import pytest

from tests.reconciler.plans import agent, between, documents, widened

SKILLS = documents(*(f"{{kind: Skill, name: {name}, steps: {{x: {{value: 1}}}}}}" for name in "st"))
HOOK = "{kind: Trigger, name: h, webhook: {verify: github, secret: ONE}, %s}"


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
