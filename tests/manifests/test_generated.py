"""The editors' schemas, and the script that writes them and the reference."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from agentsd.manifests.editor import schema_files
from agentsd.manifests.yaml import parse
from scripts.generate import main as generate
from tests.compiler.checking import problems
from tests.compiler.samples import SAMPLES, SETTINGS

REPOSITORY = Path(__file__).parents[2]
SCHEMAS = {name.removesuffix(".json"): json.loads(text) for name, text in schema_files().items()}


def accepts(name, data):
    return Draft7Validator(SCHEMAS[name]).is_valid(data)


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_is_valid_and_describes_every_field(name):
    Draft7Validator.check_schema(SCHEMAS[name])
    for section in (SCHEMAS[name], *SCHEMAS[name]["definitions"].values()):
        assert [
            key
            for key, field in section.get("anyOf", [section])[-1]["properties"].items()
            if not field.get("description")
        ] == []


def test_the_schemas_accept_valid_manifests():
    assert accepts("platform", parse("", SETTINGS)[0].data)
    for data, _ in parse("", "\n---\n".join(SAMPLES.values())):
        assert accepts("manifest", data), data
        assert accepts(data["kind"].lower(), data), data


@pytest.mark.parametrize(
    "text",
    [
        "{name: a}",
        "{kind: Agnet, name: a}",
        "{kind: Agent}",
        "{kind: Agent, name: A}",
        "{kind: Agent, name: a, instruction: x}",
        "{kind: Agent, name: a, instructions: {path: x}}",
        "{kind: Agent, name: a, budget: {time: soon}}",
        "{kind: Agent, name: a, budget: {usd: -1}}",
        "{kind: Agent, name: a, budget: {time: 0}}",
        "{kind: Agent, name: a, grants: [{allow: fs.read, limit: often}]}",
        "{kind: Agent, name: a, grants: [{allow: fs.read, deny: fs.write}]}",
        "{kind: Skill, name: s, steps: {a: {llm: x, tool: y}}}",
        "{kind: Skill, name: s, steps: {my-step: {llm: x}}}",
        "{kind: Skill, name: s, inputs: {a: strng}, steps: {a: {llm: x}}}",
        "{kind: Model, name: m, model: a/b, secret: sk-abc}",
        "{kind: Trigger, name: t, agent: a, message: x, webhook: {verify: magic}}",
    ],
)
def test_the_schema_refuses_what_validate_refuses(project, text):
    assert not accepts("manifest", parse("", text)[0].data)
    assert problems(project, text)


def test_the_check_fails_while_a_generated_file_is_stale(tmp_path):
    generate(["--root", str(tmp_path)])
    (tmp_path / "schema/agent.json").write_text("{}")
    (tmp_path / "schema/former.json").write_text("{}")
    (tmp_path / "docs/reference/tools.md").unlink()
    with pytest.raises(SystemExit, match=r"^stale: docs/reference/tools.md, schema/agent.json, schema/former.json\n"):
        generate(["--root", str(tmp_path), "--check"])
    assert (tmp_path / "schema/agent.json").read_text() == "{}"


def test_the_examples_of_the_manual_make_a_valid_project(project):
    blocks = re.findall(r"```yaml\n# (\S+)\n(.*?)```", (REPOSITORY / "docs/manifests.md").read_text("utf-8"), re.DOTALL)
    assert len(blocks) > 3
    for path, text in blocks:
        project.write(path, text)
    project.write("prompts/triage.md", "You triage the issues of {{ vars.repo }}.")
    project.write("tools/shop.py", "")
    for env in (None, "prod"):
        assert [it.severity for it in problems(project, env=env)] == ["warning"]  # the toolset is not locked
