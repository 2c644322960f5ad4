"""The project that the soak test serves. Whatever a job writes is a line in the ledger: its token, and a name."""

import sys
from pathlib import Path

from tests.support.scripted_model import calls, text

SECRET = "a-secret-for-the-soak-test"
TICK = 2
WRITES = {
    "hook": ["first", "mcp", "last"],
    "api": ["first", "mcp", "last"],
    "event": ["first", "mcp", "last"],
    "approval": ["approved", "last"],
    "shell": ["last"],
    "chat": ["last"],
    "tick": ["last"],
}
_TOOLS = """
    EDITION = {edition}

    def _write(line):
        with open(HERE / "ledger", "a") as ledger:
            ledger.write(f"{{line}}\\n")

    @tool
    async def write(line: str) -> None:
        await asyncio.sleep(0.03)
        _write(line)
        await asyncio.sleep(0.03)

    @tool
    def guarded(line: str) -> None:
        _write(line)
"""
_MCP_SERVER = """
    from tests.support import mcp_server

    def call(name, line):
        mcp_server.note(line)
        return mcp_server.text(line)

    mcp_server.call = call
    mcp_server.main()
"""
_MANIFESTS = """
    kind: Agent
    name: a
    skills: [work, approval, shell, tick]
    workspace_per_run: true
    grants:
      - {allow: [t.write, m.echo, memory.*, shell.run, event.emit], limit: 1000000/day}
      - {allow: t.guarded, approval: required}
    ---
    {kind: Agent, name: chat, grants: [{allow: t.write}]}
    ---
    kind: Trigger
    name: hook
    webhook: {verify: github, secret: HOOK_SECRET}
    agent: a
    skill: work
    with: {t: "{{ event.body.t }}", text: "{{ event.body.text }}"}
    ---
    kind: Trigger
    name: event
    event: jobs
    agent: a
    skill: work
    with: {t: "{{ event.data.t }}", text: "{{ event.data.text }}"}
    ---
    kind: Trigger
    name: tick
    every: 2s
    catch_up: all
    overlap: allow
    agent: a
    skill: tick
    with: {t: "tick-{{ event.scheduled_at }}"}
    ---
    kind: Skill
    name: work
    inputs: {t: string, text: string}
    steps:
      first: {tool: t.write, with: {line: "{{ inputs.t }} first"}}
      ask: {llm: "{{ inputs.t }} {{ inputs.text }}", after: first}
      keep: {tool: memory.set, with: {key: "text/{{ inputs.text[:2] }}", value: "{{ inputs.text }}"}, after: ask}
      count: {tool: memory.increment, with: {key: count}, after: ask}
      mcp: {tool: m.echo, with: {text: "{{ steps.ask }} mcp"}}
      last: {tool: t.write, with: {line: "{{ inputs.t }} last"}, after: [keep, count, mcp]}
    ---
    kind: Skill
    name: approval
    inputs: {t: string}
    steps:
      guarded: {tool: t.guarded, with: {line: "{{ inputs.t }} approved"}}
      last: {tool: t.write, with: {line: "{{ inputs.t }} last"}, after: guarded}
    ---
    kind: Skill
    name: shell
    inputs: {t: string}
    steps:
      echo: {tool: shell.run, with: {command: "sleep 600 & tee note", stdin: "{{ inputs.t }}"}, on_unknown: retry}
      last: {tool: t.write, with: {line: "{{ inputs.t }} last"}, after: echo}
    ---
    kind: Skill
    name: tick
    inputs: {t: string}
    steps:
      last: {tool: t.write, with: {line: "{{ inputs.t }} last"}}
"""


def write_project(project, model_url):
    project.write(".env", f"HOOK_SECRET={SECRET}")
    project.write("ledger", "")
    project.write("server.py", _MCP_SERVER)
    project.write("agents.d/model.yaml", f"{{kind: Model, name: default, model: openai/m, base_url: '{model_url}'}}")
    project.manifests(_MANIFESTS)
    edit_tools(project, 0)
    edit_instructions(project, 0)


def edit_tools(project, edition):
    """New Python code and a new MCP child, which take an `apply`."""
    project.tools(_TOOLS.format(edition=edition))
    env = {"PYTHONPATH": str(Path(__file__).parents[1]), "EDITION": str(edition)}
    program = {"command": sys.executable, "args": ["server.py"], "tools": ["echo"], "env": env}
    project.write("agents.d/mcp.yaml", f"{{kind: Toolset, name: m, mcp: {program}}}")


def edit_instructions(project, edition):
    """An edit that a watching server applies by itself."""
    project.write("agents.d/idle.yaml", f"{{kind: Agent, name: idle, instructions: Edition {edition}.}}")


def reply(request):
    last = request["messages"][-1]
    if last["role"] == "tool":
        return text("Done.")
    token = last["content"].split()[0]
    return calls(("t_write", {"line": f"{token} last"})) if "tools" in request else text(token, delay=0.05)
