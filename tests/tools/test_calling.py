import hashlib

import pytest

from agentsd.contracts.errors import InvalidInput, NotFound

AGENT = """
    kind: Agent
    name: a
    grants:
      - {allow: t.double, where: {n: [1, 2, 3]}}
      - {allow: t.double, where: {n: 3}, approval: required}
      - {deny: t.double, where: {n: 2}}
"""
TOOLS = """
    @tool(effect="read")
    def double(n: int) -> int:
        "Double a number."
        return 2 * n
"""


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


async def test_a_direct_call_passes_the_gate_and_each_decision_is_audited(project):
    project.tools(TOOLS)
    async with project.applied(AGENT) as platform:
        done, denied, held = [await platform.tools.call("a", "t.double", {"n": n}) for n in (1, 2, 3)]
        assert (done.output, done.tool, denied.fault, held.status) == (2, "t.double", "denied", "waiting")
        assert (await platform.waits.decide(held.id, "approve")).output == 6
        assert (await platform.tools.call("a", "fs.read", {"path": "x"})).fault == "denied"
        with pytest.raises(InvalidInput, match="wrong arguments"):
            await platform.tools.call("a", "t.double", {"n": "1"})
        with pytest.raises(NotFound, match=r"did you mean 't\.double'"):
            await platform.tools.call("a", "t.doubel")

        approved, refused, first = await platform.tools.calls("a", tool="t.double")
        assert (first.revision, first.agent, first.run, first.status) == (1, "a", done.id, "succeeded")
        assert (first.input_sha256, first.output_sha256) == (sha256('{"n":1}'), sha256("2"))
        assert (first.rules, first.seconds > 0, len(approved.rules)) == (["allow t.double where n=1|2|3"], True, 2)
        assert (refused.status, refused.revision, refused.input_sha256) == ("denied", 1, sha256('{"n":2}'))
        assert "`deny t.double where n=2`" in refused.error
        assert await platform.tools.calls(limit=1, before=refused.id) == [first]


def test_the_commands_list_show_and_call_tools(project):
    project.tools(TOOLS)
    project.manifests(AGENT)
    project.cli("apply", "--yes")
    [tool] = project.cli("tools", "list", "a", "--json").json
    assert (tool["name"], tool["source"], tool["effect"], tool["agents"]) == ("t.double", "python", "read", ["a"])
    assert "integer  required" in project.cli("tools", "show", "t.double").stdout
    assert project.cli("tools", "call", "a", "t.double", "-i", "n=1").stdout == "2\n"
    assert "allow t.double where" in project.cli("tools", "calls").stdout
