import re

import pytest

from agentsd.manifests.kinds import validate
from agentsd.manifests.sources.email import EmailSource
from agentsd.manifests.toolset import Toolset

RARE = (
    *(f"agentsd.manifests.{name}" for name in ("test", "alert", "webhook", "trigger", "knowledge")),
    *(f"agentsd.manifests.sources.{name}" for name in ("a2a", "email", "http", "mcp", "openapi", "postgres", "s3")),
    *(f"agentsd_cli.commands.{name}" for name in ("host", "memory", "packs", "serving", "triggers")),
    "agentsd.compiler.checks.project",
    "agentsd.models.gateway",
    "agentsd.runtime.relevance",
    "ruamel.yaml",
)


@pytest.mark.parametrize("command", ["validate", "run a --skill s"])
def test_a_plain_project_loads_nothing_that_it_does_not_use(project, command):
    project.tools("@tool\ndef one() -> int:\n    return 1")
    project.write(
        "agents.d/more.yaml",
        "{kind: Agent, name: a, skills: [s], grants: [{allow: t.one}]}\n---\n"
        "{kind: Skill, name: s, steps: {x: {tool: t.one}}}",
    )
    project.cli("apply", "--yes")
    project.cli("validate")  # the first check with a lock, whose verdict is kept
    loaded = re.findall(r"^import '(.+?)'", project.cli(*command.split(), env={"PYTHONVERBOSE": "1"}).stderr, re.M)
    assert "agentsd.manifests.toolset" in loaded
    assert [name for name in RARE if name in loaded] == []


def test_a_deferred_section_is_checked_and_written_like_any_other():
    data = {"name": "mail", "kind": "Toolset", "email": {"secret": "SMTP_URL", "from": "bot@example.com"}}
    toolset = validate(Toolset, data)
    assert isinstance(toolset.email, EmailSource)
    assert toolset.model_dump(exclude_defaults=True) == data

    [problem] = validate(Toolset, data | {"email": {"secret": "SMTP_URL", "tsl": False}})
    assert (problem.place, problem.hint) == (("email", "tsl"), "did you mean 'tls'?")
