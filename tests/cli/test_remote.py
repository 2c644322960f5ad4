"""Commands that manage a server elsewhere."""

import pytest

from agentsd.contracts.errors import Conflict
from tests.support.sandbox import Sandbox

MANIFESTS = """
    kind: Agent
    name: a
    skills: [save]
    grants: [{allow: memory.set, approval: required}]
    ---
    kind: Skill
    name: save
    inputs: {n: integer}
    steps: {save: {tool: memory.set, with: {key: "{{ vars.key }}", value: "{{ inputs.n }}"}}}
"""
SETTINGS = "environments: {prod: {server: '%s', vars: {key: of-prod}}}"


def test_an_environment_that_names_a_server_is_managed_through_it_and_never_locally(project, model, tmp_path):
    host = Sandbox(tmp_path / "host")
    try:
        host.write("platform.yaml", SETTINGS % "https://agents.example.com")
        host.write("agents.d/a.yaml", "{kind: Agent, name: a}")
        server = host.serve("--env", "prod", "--server", "local")
        project.manifests(MANIFESTS)
        project.write("platform.yaml", SETTINGS % server.url)
        project.write(".env", f"PLATFORM_TOKEN={server.token}")
        model.say("Hello there")

        def cli(*arguments, **options):
            return project.cli(*arguments, env={"PLATFORM_ENV": "prod"}, **options)

        assert "Applied revision 1" in project.cli("--server", server.url, "apply", "--yes").stdout
        waiting = cli("run", "a", "--skill", "save", "--input", "n=7", "--json", code=3).json
        assert "✓ save" in cli("approve", waiting["id"]).stderr
        assert server.api.get("/api/v1/agents/a/memory/of-prod").json() == 7
        assert cli("chat", "a", input="Hi\n").stdout == "Hello there\n"
        assert "cannot be asked of the server" in cli("serve", code=1).stderr

        assert server.stop() == 0
        assert "cannot be reached" in cli("status", code=1).stderr
        assert "Valid" in cli("validate").stdout
        assert not (project.root / ".platform").exists()
    finally:
        host.close()


async def test_such_an_environment_is_not_opened_from_python_either(project):
    project.write("platform.yaml", SETTINGS % "https://agents.example.com")
    with pytest.raises(Conflict, match=r"Client\.open"):
        async with project.open(env="prod"):
            pass
