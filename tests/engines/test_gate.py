"""The gate, as runs meet it."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.support.skills import one_skill, run_skill

ANY_PATH = """x: {tool: fs.%s, with: {path: "{{ inputs.v }}"%s}}"""
READ, WRITE = ANY_PATH % ("read", ""), ANY_PATH % ("write", ", content: new")
INPUT = "inputs: {v: string}"


async def errors(project, steps, values, **parts):
    async with project.applied(one_skill(steps, skill=INPUT, **parts)) as platform:
        return [(await platform.run("a", skill="s", inputs={"v": value})).error for value in values]


async def test_where_matches_the_path_that_is_really_meant(project):
    for name in ("docs/a.md", "docs/deep/b.md", "private.md"):
        project.write(f"work/{name}", "text")
    (project.root / "work/docs/link.md").symlink_to("../private.md")
    paths = [
        "docs/a.md",
        "./docs//a.md",
        "docs/deep/b.md",
        "docs/../private.md",
        "docs/link.md",
        "../agents.d/main.yaml",
    ]
    found = await errors(
        project, READ, paths, agent="workspace: work", grants="[{allow: fs.read, where: {path: docs/*}}]"
    )
    assert [error is None for error in found] == [True, True, False, False, False, False]


async def test_an_agent_in_the_projects_root_cannot_change_what_defines_it_or_read_its_state(project):
    project.tools("@tool\ndef noop() -> None: ...")
    project.write("prompt.md", "Be brief.")
    project.write(".env", "A=1")
    parts = {"agent": "workspace: .\ninstructions: {file: prompt.md}"}
    guarded = ["agents.d/main.yaml", "skills.d/new.yaml", "platform.yaml", "platform.lock", "prompt.md", "tools/t.py"]
    *refused, allowed = await errors(
        project, WRITE, [*guarded, "AGENTS.D/x.yaml", ".platform/token", "notes.md"], **parts
    )
    assert (all(refused), allowed) == (True, None)
    assert all(await errors(project, READ, [".env", ".platform/state.duckdb", ".platform/id"], **parts))


async def test_memory_is_each_agents_own_and_commits_with_its_step(project):
    steps = """
        old: {tool: memory.get, with: {key: n, default: 0}}
        new: {tool: memory.set, with: {key: n, value: "{{ steps.old + 1 }}"}}
        seen: {tool: memory.get, with: {key: n}, after: new}
    """
    other = "{kind: Agent, name: b, skills: [s], grants: [{allow: 'memory.*'}]}"
    async with project.applied(one_skill(steps, others=other)) as platform:
        assert [(await platform.run(agent, skill="s")).output for agent in "aaba"] == [1, 2, 1, 3]


async def test_a_tool_reads_only_the_secrets_that_its_toolset_lists_and_cannot_leak_them(project):
    project.tools("@tool\ndef key(name: str, context: ToolContext) -> dict:\n    return {'k': context.secret(name)}")
    project.write("agents.d/toolset.yaml", "{kind: Toolset, name: t, python: tools/t.py, secrets: [LISTED]}")
    project.write(".env", "LISTED=marker-0123456789\nOTHER=another-0123456789")
    assert (await run_skill(project, "x: {tool: t.key, with: {name: LISTED}}")).output == {"k": "[secret]"}
    assert "list it under" in (await run_skill(project, "x: {tool: t.key, with: {name: OTHER}}")).error


@asynccontextmanager
async def redirecting():
    """A server of our own on loopback, where /to/URL redirects and all else answers 200."""
    asked = []

    async def answer(reader, writer):
        path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
        asked.append(path)
        status = f"302 Found\r\nLocation: {path.removeprefix('/to/')}" if path.startswith("/to/") else "200 OK"
        writer.write(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], asked


GET = """x: {tool: http.get, with: {url: "{{ inputs.v }}"}}"""


@pytest.mark.parametrize(
    ("rule", "reached"), [("", False), (", where: {host: '*'}", False), (", where: {host: 127.0.0.1}", True)]
)
async def test_loopback_is_reached_only_when_a_rule_names_it(project, rule, reached):
    async with redirecting() as (port, asked):
        [error] = await errors(project, GET, [f"http://127.0.0.1:{port}/"], grants=f"[{{allow: http.get{rule}}}]")
    assert (error is None, bool(asked)) == (reached, reached)


@pytest.mark.parametrize("second_rule", ["", ", {allow: http.get, where: {host: localhost}, approval: required}"])
async def test_a_redirect_cannot_lead_past_a_grant_or_an_approval(project, second_rule):
    async with redirecting() as (port, asked):
        url = f"http://127.0.0.1:{port}/to/http://localhost:{port}/inner"
        [error] = await errors(
            project, GET, [url], grants=f"[{{allow: http.get, where: {{host: 127.0.0.1}}}}{second_rule}]"
        )
    assert ("localhost" in error, len(asked)) == (True, 1)
