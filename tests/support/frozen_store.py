"""A project with work under way, kept as an archive for each format of the store.

python -m tests.support.frozen_store

writes the archive of this format. Once a format is released, its archive is never written again.
"""

import asyncio
import io
import json
import os
import socket
import tarfile
import tempfile
from pathlib import Path

from agentsd.contracts import events
from agentsd.manifests.kinds import KINDS
from agentsd.service.who import acting
from agentsd.store import journal
from agentsd.store.migrations import MIGRATIONS
from agentsd.tools.library import BUILTIN_SPECS
from tests.support.hosted import hosted
from tests.support.sandbox import Sandbox, eventually
from tests.support.scripted_model import ScriptedModel, calls, text

ARCHIVES = Path(__file__).parents[1] / "store" / "formats"
CURRENT = ARCHIVES / f"{len(MIGRATIONS):03}.tar.xz"
_TOOLS = """
    import asyncio, os

    from agentsd import ToolContext, ToolError, tool

    @tool
    async def write(line: str, context: ToolContext) -> str:
        if os.environ.get("FREEZING") and line == "fails":
            raise ToolError("not yet")
        context.workspace.mkdir(parents=True, exist_ok=True)
        with (context.workspace / "ledger").open("a") as ledger:
            print(line, file=ledger)
        if line == "hangs":
            await asyncio.Event().wait()
        return line
"""
_MANIFESTS = """
    {kind: Model, name: default, model: openai/scripted, price: {input: 1, output: 2}}
    ---
    {kind: Toolset, name: t, python: t.py}
    ---
    {kind: Knowledge, name: handbook, files: handbook.md}
    ---
    {kind: Trigger, name: clock, every: 1s, agent: a, skill: note, with: {line: tick}}
    ---
    {kind: Agent, name: b, instructions: Help.}
    ---
    kind: Agent
    name: a
    workspace: work
    skills: [long, ask, note]
    grants:
      - {allow: [t.write, agent.b, human.ask, memory.*, kg.*, knowledge.search], limit: 100/day}
      - {allow: t.write, where: {line: guarded}, approval: required, expires: 3650d}
    ---
    kind: Skill
    name: long
    steps:
      fan: {tool: t.write, each: [x, y], with: {line: "{{ item }}"}}
      ask: {llm: asked, after: fan}
      child: {tool: agent.b, with: {message: delegated}, after: ask}
      loop: {agent_loop: looped, tools: [t.write], after: child}
      city: {tool: memory.get, with: {key: city}, after: loop}
    output: "{{ [steps.fan, steps.ask, steps.child, steps.loop, steps.city] }}"
    ---
    kind: Skill
    name: ask
    steps:
      who: {tool: human.ask, with: {question: "Who?", expires: 3650d}}
    output: "{{ steps.who }}"
    ---
    kind: Skill
    name: note
    inputs: {line: string}
    steps:
      first: {tool: t.write, with: {line: "before {{ inputs.line }}"}}
      then: {tool: t.write, with: {line: "{{ inputs.line }}"}, after: first}
"""
_VIEWS = (
    *("/revisions", "/tokens", "/agents/a/memory?user=ada", "/agents/a/items?user=ada"),
    *("/agents/b/threads/chat?user=ada", "/knowledge/handbook/documents"),
)


def reply(request):
    last = request["messages"][-1]
    if last["content"] == "looped":
        return calls(("t_write", {"line": "free"}), ("t_write", {"line": "guarded"}))
    return text(f"re {last['content']}")


def vocabulary():
    """What stored data takes for granted: a revision leaves out its manifests' defaults, and the built-in tools."""
    facts = {f"event {value}" for name, value in vars(events).items() if name.isupper() and isinstance(value, str)}
    for kind in KINDS.keys() - {"Test"}:
        schema = KINDS[kind].model_json_schema()
        facts.update(_facts(schema, kind, schema.get("$defs", {})))
    for spec in BUILTIN_SPECS:
        facts.update(_facts(spec.input, spec.name, {}), [f"{spec.name} has the effect {spec.effect}"])
    return facts


def _facts(schema, path, definitions):
    if not isinstance(schema, dict):
        return
    yield path
    if "default" in schema:
        yield f"{path} defaults to {json.dumps(schema['default'], sort_keys=True)}"
    yield from (f"{path} may be {value}" for value in schema.get("enum", ()))
    yield from (f"{path} requires {name}" for name in schema.get("required", ()))
    if (name := schema.get("$ref", "").rpartition("/")[2]) in definitions:
        yield from _facts(definitions[name], path, definitions | {name: None})
    for part in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _facts(part, path, definitions)
    for name, part in (
        *schema.get("properties", {}).items(),
        ("*", schema.get("items")),
        ("*", schema.get("additionalProperties")),
    ):
        yield from _facts(part, f"{path}.{name}", definitions)


async def _fill(project):
    """The files as a crash would leave them: the store in its file and its log, with events in its inbox."""
    project.write("platform.yaml", "retention: 3650d")
    project.write("t.py", _TOOLS)
    project.write("handbook.md", "# Leave\n\nParental leave is twelve weeks.")
    async with project.applied(_MANIFESTS) as platform:
        await platform.memory.set("a", "city", "Oslo", user="ada")
        await platform.items.remember("a", "Ada keeps bees.", user="ada")
        token = await platform.tokens.create("reader", ["read"])
        runs = {"ended": await platform.run("b", "Hello", thread="chat", user="ada")}
        runs["approval"] = await platform.run("a", skill="long", user="ada")
    async with hosted(project) as (platform, api):
        ledger = project.root / "work" / "ledger"
        await eventually(lambda: "\ntick" in ledger.read_text())
        await platform.triggers.pause("clock")
        await platform.memory.set("a", "pets", ["cat"], user="ada")
        runs["question"] = await platform.run("a", skill="ask")
        runs["failed"] = await platform.run("a", skill="note", inputs={"line": "fails"})
        views = [*_VIEWS, *(f"/runs/{run.id}" for run in runs.values())]
        views = {path: (await api.get(f"/api/v1{path}")).raise_for_status().json() for path in views}
        journal._STREAK = 0
        runs["cut off"] = await platform.runs.start("a", skill="note", inputs={"line": "hangs"})
        await eventually(lambda: "\nhangs" in ledger.read_text())
        names = ["platform.yaml", "platform.lock", "t.py", "handbook.md", "agents.d/main.yaml", ".platform/id"]
        names += [".platform/state.duckdb", ".platform/state.duckdb.wal"]
        files = {name: (project.root / name).read_bytes() for name in names}
        stored = repr((await platform.reports.sql("FROM events", limit=10_000)).rows)
        assert not [it for it in (str(project.root.parent), f"@{socket.gethostname()}") if it in stored]
        await platform.runs.cancel(runs["cut off"].id)
    known = {"token": token.secret, "runs": {name: run.id for name, run in runs.items()}, "views": views}
    return files | {"known.json": json.dumps(known | {"vocabulary": sorted(vocabulary())}, indent=1).encode()}


def main():
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model, acting("someone", {}):
        os.environ.update(FREEZING="1", XDG_CACHE_HOME=folder, OPENAI_BASE_URL=model.url, OPENAI_API_KEY="not-a-key")
        model.respond(reply)
        files = asyncio.run(_fill(Sandbox(Path(folder, "project"))))
    ARCHIVES.mkdir(exist_ok=True)
    with tarfile.open(CURRENT, "w:xz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    print(f"wrote {CURRENT}")


if __name__ == "__main__":
    main()
