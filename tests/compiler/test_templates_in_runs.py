"""Values keep their types, and data is never rendered, all the way through a run."""

import pytest

AGENT = "{kind: Agent, name: a, skills: [s], grants: [{allow: [memory.*, t.*]}]}\n---\n"
TOOLS = """
    @tool
    def echo(value: object) -> object:
        log("called")
        return value
"""


async def test_words_and_times_are_strings_for_validate_plan_apply_and_the_tool(project):
    project.tools("@tool\ndef f(state: str, country: str, at: str) -> list[str]:\n    return [state, country, at]")
    skill = "kind: Skill\nname: s\nsteps:\n  a:\n    tool: t.f\n    with: {state: off, country: NO, at: 19:00:00}"
    async with project.applied(AGENT + skill) as platform:
        assert (await platform.run("a", skill="s")).output == ["off", "NO", "19:00:00"]
    assert project.cli("validate", "--json").json["diagnostics"] == []


async def test_a_value_keeps_its_type_through_steps_tools_and_memory(project):
    project.tools(TOOLS)
    skill = """{kind: Skill, name: s, inputs: {v: {}}, steps: {
        shape: {value: "{{ inputs.v }}"},
        echo: {tool: t.echo, with: {value: "{{ steps.shape }}"}},
        save: {tool: memory.set, with: {key: k, value: "{{ steps.echo }}"}},
        load: {tool: memory.get, after: save, with: {key: k}}}}"""
    async with project.applied(AGENT + skill) as platform:
        for value in ["+15550100", "1685E6", "0000", "[1]", "{{ 7*7 }} {% if", 7, 1.5, [1], True, None]:
            run = await platform.run("a", skill="s", inputs={"v": value})
            assert (run.status, run.output, type(run.output)) == ("succeeded", value, type(value))


async def test_a_missing_field_fails_the_step_before_its_tool_is_called(project):
    project.tools(TOOLS)
    step = """{tool: t.echo, with: {value: "{{ {'to': inputs.body.emial} }}"}}"""
    async with project.applied(
        AGENT + f"{{kind: Skill, name: s, inputs: {{body: object}}, steps: {{a: {step}}}}}"
    ) as it:
        run = await it.run("a", skill="s", inputs={"body": {"email": "a@example.com"}})
    assert run.status == "failed"
    assert "inputs.body.emial is missing" in run.error
    assert project.ledger == []


def test_a_missing_field_of_a_delivery_is_named_and_calls_no_tool(project):
    project.tools(TOOLS)
    project.manifests(AGENT)
    project.write(
        "skills.d/hook.yaml",
        """
        {kind: Skill, name: s, inputs: {v: {}}, steps: {a: {tool: t.echo, with: {value: "{{ inputs.v }}"}}}}
        ---
        kind: Trigger
        name: h
        webhook: {verify: none}
        agent: a
        skill: s
        with: {v: "{{ {'to': event.body.emial} }}"}
        """,
    )
    project.cli("apply", "--yes")
    server = project.serve()
    server.anonymous.post("/hooks/h", json={"email": "a@example.com"})
    assert "event.body.emial is missing" in server.log
    assert project.ledger == []
    delivered = server.anonymous.post("/hooks/h", json={"emial": "{{ 7*7 }} {% if"})
    assert server.ended(delivered.json()["run"])["output"] == {"to": "{{ 7*7 }} {% if"}


@pytest.mark.parametrize(
    ("template", "data", "expected"),
    [("inputs.d.items", {"items": [1, 2]}, [1, 2]), ("inputs.d['items'] | default([])", {}, [])],
)
async def test_items_is_a_key_and_never_a_method(project, template, data, expected):
    project.tools(TOOLS)
    skill = f'kind: Skill\nname: s\ninputs: {{d: object}}\nsteps:\n  a:\n    value: "{{{{ {template} }}}}"'
    async with project.applied(AGENT + skill) as platform:
        assert (await platform.run("a", skill="s", inputs={"d": data})).output == expected


async def test_a_skill_file_reaches_the_model_unchanged(project, model):
    body = "# Release\n\nTag ${{ github.sha }}, {{ vars.x }} {% if\n\n---\n\nDone."
    project.write(
        "skills.d/ship/SKILL.md", f"---\nname: ship\ndescription: Ship {{{{ vars.x }}}}\nlicense: MIT\n---\n{body}\n"
    )
    project.write("skills.d/ship/resource.yaml", "not: a manifest")
    model.call(("skill_ship", {}))
    model.say("Shipped.")
    async with project.applied("{kind: Agent, name: a, skills: [ship]}") as platform:
        assert (await platform.run("a", message="Ship it")).output == "Shipped."
    assert model.requests[0]["tools"][-1]["function"]["description"] == "Ship {{ vars.x }}"
    assert model.requests[1]["messages"][-1]["content"].startswith(f"{body}\n\n<skill_resources")
