"""Commands for tools."""

import typer

from agentsd_cli.session import JsonFlag, session_of
from agentsd_cli.terminal import counted

app = typer.Typer()
tools = typer.Typer(help="The tools that agents can be granted.", no_args_is_help=True)
app.add_typer(tools, name="tools", rich_help_panel="Write")


@tools.command(epilog="Example: platform tools lock")
def lock(context: typer.Context, json: JsonFlag = False) -> None:
    """Run the toolsets' code, and write their tools' schemas to platform.lock."""
    session = session_of(context, json)
    locked, changed = session.call(lambda platform: platform.revisions.lock())
    names = [tool.name for toolset in locked.toolsets.values() for tool in toolset.tools]
    if json:
        session.terminal.out.json({"changed": changed, "tools": names})
    else:
        session.terminal.out.line(
            f"platform.lock {'was updated' if changed else 'is up to date'}: {counted(len(names), 'tool')}."
        )
