"""Commands for tools."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from agentsd_cli import completion
from agentsd_cli.parameters import (
    ActingFor,
    AnyAgent,
    AnyRun,
    Before,
    naming,
)
from agentsd_cli.session import JsonFlag, Limit, session_of
from agentsd_cli.terminal import ago, brief, counted

if TYPE_CHECKING:
    from agentsd.service.platform import Platform

app = typer.Typer()
tools = typer.Typer(help="The tools that agents can be granted.", no_args_is_help=True)
app.add_typer(tools, name="tools", rich_help_panel="Write")

ToolName: TypeAlias = Annotated[str, typer.Argument(metavar="TOOL", help="The tool.", autocompletion=completion.tools)]


@tools.command("list", epilog="Example: platform tools list triage")
def list_tools(
    context: typer.Context,
    agent: Annotated[str | None, naming("Agent", "Only those that this agent is granted.")] = None,
    json: JsonFlag = False,
) -> None:
    """List the tools of the applied revision."""
    session = session_of(context, json)
    found, out = session.call(lambda platform: platform.tools.list(agent)), session.terminal.out
    rows = (
        (
            it.name,
            it.effect,
            it.source,
            brief(", ".join(it.agents), 30) or "-",
            brief(f"unavailable: {it.unavailable}" if it.unavailable else it.description, 70),
        )
        for it in found
    )
    out.json(found) if json else out.table(("tool", "effect", "source", "granted to", "description"), rows, "No tools.")


@tools.command(epilog="Example: platform tools show fs.read")
def show(context: typer.Context, tool: ToolName, json: JsonFlag = False) -> None:
    """Show a tool's effect, its arguments and who is granted it. --json gives the whole schemas."""
    from agentsd.compiler.checks.shapes import types_of
    from agentsd.contracts.values import encode

    session = session_of(context, json)
    found, out = session.call(lambda platform: platform.tools.get(tool)), session.terminal.out
    if json:
        return out.json(found)
    out.line(f"{found.name} ({found.effect}, {found.source})", "bold")
    out.line(f"{found.description}\nGranted to: {', '.join(found.agents) or 'no agent'}\n")
    if found.unavailable:
        out.line(f"Unavailable: {found.unavailable}\n", "yellow")
    fields = {name: it if isinstance(it, dict) else {} for name, it in found.input.get("properties", {}).items()}
    rows = (
        (
            name,
            " or ".join(map(encode, it["enum"]) if "enum" in it else sorted(types_of(it) or ["any"])),
            "required"
            if name in found.input.get("required", ())
            else encode(it["default"])
            if "default" in it
            else "-",
            it.get("description", ""),
        )
        for name, it in fields.items()
    )
    return out.table(("argument", "type", "default", "meaning"), rows, "It takes no arguments.")


@tools.command(epilog="Example: platform tools call digest fs.read --input path=README.md")
def call(
    context: typer.Context,
    agent: Annotated[str, naming("Agent", "The agent whose grants, workspace and memory it uses.")],
    tool: ToolName,
    pairs: Annotated[list[str] | None, typer.Option("--input", "-i", metavar="K=V", help="An argument.")] = None,
    file: Annotated[Path | None, typer.Option("--inputs", metavar="FILE", help="Arguments, as JSON or YAML.")] = None,
    user: ActingFor = None,
    json: JsonFlag = False,
) -> int:
    """Call a tool as an agent, through the gate. It is a run like any other."""
    from agentsd_cli.attending import Attendant
    from agentsd_cli.inputs import read_inputs

    session = session_of(context, json)

    async def work(platform: Platform) -> int:
        arguments = read_inputs((await platform.tools.get(tool)).input.get("properties", {}), pairs or [], file)
        attendant = Attendant(session, platform)
        return attendant.report(await attendant.settle(await platform.tools.call(agent, tool, arguments, user=user)))

    return session.call(work)


@tools.command(epilog="Example: platform tools calls triage --tool github.add_labels")
def calls(
    context: typer.Context,
    agent: AnyAgent = None,
    tool: Annotated[str | None, typer.Option(help="Only this tool's.", autocompletion=completion.tools)] = None,
    run: AnyRun = None,
    before: Before = None,
    limit: Limit = 50,
    json: JsonFlag = False,
) -> None:
    """List the audit record of calls: the revision, the rule that decided, and hashes of input and output."""
    session = session_of(context, json)
    found = session.call(lambda platform: platform.tools.calls(agent, tool=tool, run=run, limit=limit, before=before))
    if json:
        return session.terminal.out.json(found)
    rows = (
        (
            ago(it.at),
            it.revision,
            it.agent,
            it.run,
            it.tool,
            it.status,
            brief("; ".join(it.rules) or it.error or "-", 70),
        )
        for it in found
    )
    session.terminal.out.table(("when", "revision", "agent", "run", "tool", "status", "decided by"), rows, "No calls.")
    return session.terminal.offer_more("--before", found[-1].id if len(found) == limit else None)


@tools.command(epilog="Example: platform tools lock")
def lock(context: typer.Context, json: JsonFlag = False) -> None:
    """Ask the Python, MCP and remote Toolsets for their tools, and write the schemas to platform.lock."""
    session = session_of(context, json)
    with session.terminal.busy("Asking the Toolsets for their tools"):
        locked, changed = session.call(lambda platform: platform.revisions.lock())
    names = [tool.name for toolset in locked.toolsets.values() for tool in toolset.tools]
    if json:
        session.terminal.out.json({"changed": changed, "tools": names})
    else:
        session.terminal.out.line(
            f"platform.lock {'was updated' if changed else 'is up to date'}: {counted(len(names), 'tool')}."
        )
