import pytest

from agentsd.contracts.errors import NotFound
from agentsd.manifests.yaml import parse
from agentsd.manifests.yaml_writing import write
from tests.compiler.checking import at_caret, compiled, only_problem, problems
from tests.compiler.samples import DIGEST, SAMPLES, write_surroundings


def test_an_environment_overrides_vars_name_by_name(project):
    write_surroundings(project)
    local, prod = (compiled(project, DIGEST, env).revision.agents["reader"] for env in (None, "prod"))
    assert (local.model, prod.model) == ("openai/gpt-4o-mini", "anthropic/claude-sonnet-4-5")
    assert local.budget.usd == prod.budget.usd == 0.25
    assert prod.description == "Reads the feeds of acme/widgets."
    with pytest.raises(NotFound, match="did you mean 'prod'"):
        compiled(project, env="prd")


def test_a_mistake_in_the_settings_is_located(project):
    project.write("platform.yaml", "vars: {}\nenviroments: {}")
    found = only_problem(project, SAMPLES["smallest"])
    assert (found.file, found.line, found.hint) == ("platform.yaml", 2, "did you mean 'environments'?")


def test_a_condition_on_an_argument_called_description_reads_vars(project):
    project.write("platform.yaml", "vars: {word: '*urgent*'}")
    project.tools("")
    manifest = "{kind: Agent, name: a, grants: [{deny: t.*, where: {description: '{{ vars.word }}'}}]}"
    assert compiled(project, manifest).revision.agents["a"].grants[0].where == {"description": ["*urgent*"]}


def test_an_alias_is_expanded_according_to_where_it_stands(project):
    project.write("platform.yaml", "vars: {n: 2}")
    step = "{value: &shared {attempts: '{{ vars.n }}'}, retry: *shared}"
    for _ in ("parsed", "cached"):
        found = compiled(project, f"{{kind: Skill, name: s, steps: {{a: {step}}}}}").revision.skills["s"].steps["a"]
        assert (found.value, found.retry.attempts) == ({"attempts": "{{ vars.n }}"}, 2)


async def test_a_step_that_a_var_holds_can_read_other_vars(project):
    project.write("platform.yaml", "vars: {word: hello, step: {value: '{{ vars.word }}'}}")
    manifests = "{kind: Agent, name: a, skills: [s]}\n---\n{kind: Skill, name: s, steps: {a: '{{ vars.step }}'}}"
    async with project.applied(manifests) as platform:
        assert (await platform.run("a", skill="s")).output == "hello"


async def test_a_prompt_file_reaches_the_model_as_it_was_applied(project, model):
    project.write("platform.yaml", "vars: {language: de, team: '{{ 7*7 }}'}")
    project.write("prompts/de.md", "Du hilfst {{ vars.team }}.")
    model.say("Ja")
    async with project.applied("{kind: Agent, name: a, instructions: {file: 'prompts/{{ vars.language }}.md'}}") as it:
        project.write("prompts/de.md", "Edited since.")
        await it.run("a", message="Hallo")
    assert model.requests[0]["messages"][0]["content"] == "Du hilfst {{ 7*7 }}."


def test_a_mistake_in_a_prompt_file_is_located_in_that_file(project):
    project.write("p.md", "One.\nTwo {{ inputs.nope }}.")
    found = only_problem(project, "{kind: Skill, name: s, steps: {a: {llm: {file: p.md}}}}")
    assert (found.file, found.line, at_caret(found)) == ("p.md", 2, "inputs.nope }}.")


@pytest.mark.parametrize(
    "path", ["../outside.md", "link.md", ".env", "loop.md", "agents.d", "absent.md", "{{ vars.x }}"]
)
def test_a_prompt_comes_only_from_a_file_of_the_project(project, path):
    project.write("../outside.md", "private")
    project.write(".env", "A=private")
    (project.root / "link.md").symlink_to("../outside.md")
    (project.root / "loop.md").symlink_to("loop.md")
    found = only_problem(project, f"kind: Agent\nname: a\ninstructions: {{file: '{path}'}}")
    assert (found.severity, found.line) == ("error", 3)


def reversed_keys(value):
    if isinstance(value, dict):
        return {key: reversed_keys(value[key]) for key in reversed(value)}
    return list(map(reversed_keys, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("name", SAMPLES)
async def test_comments_key_order_and_file_names_are_no_change(project, name):
    write_surroundings(project)
    async with project.applied(SAMPLES[name]) as platform:
        before = compiled(project).revision.digest
        (project.root / "agents.d/main.yaml").unlink()
        for index, document in enumerate(parse("", SAMPLES[name])):
            project.write(f"skills.d/deep/{99 - index}.yml", "# moved\n" + write(reversed_keys(document.data)))
        assert compiled(project).revision.digest == before
        assert not (await platform.plan()).changes


def test_only_what_a_manifest_means_and_reads_is_part_of_the_revision(project):
    def digest(variables, rest):
        project.write("platform.yaml", f"vars: {variables}")
        return compiled(project, f"kind: Agent\nname: a\n{rest}").revision.digest

    project.write("p.md", "Hi {{ vars.a }}")
    first = digest("{a: 1, b: 1}", "instructions: Hi {{ vars.a }}\nbudget: {time: 1h}")
    assert first == digest("{a: 1, b: 2}", "instructions: {file: p.md}\nbudget: {time: 60m}\nskills: []")
    assert first != digest("{a: 2, b: 1}", "instructions: Hi {{ vars.a }}\nbudget: {time: 1h}")


def test_a_damaged_cache_changes_nothing(project):
    before = compiled(project, SAMPLES["team"]).revision.digest
    [cache] = (project.root.parent / "cache").rglob("*.json")
    assert compiled(project).revision.digest == before
    cache.write_bytes(cache.read_bytes()[:100])
    assert compiled(project).revision.digest == before


def test_an_empty_project_is_an_error(project):
    assert "no manifests" in problems(project)[0].message
