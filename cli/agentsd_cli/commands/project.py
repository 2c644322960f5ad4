"""Commands that work on the files alone."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from agentsd.contracts.errors import NotFound, unknown
from agentsd_cli import completion
from agentsd_cli.session import JsonFlag, session_of
from agentsd_cli.terminal import counted

app = typer.Typer()
_PANEL = "Write"


@app.command(rich_help_panel=_PANEL, epilog="Example: platform init my-project --template webhook")
def init(
    context: typer.Context,
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.")] = Path(),
    template: Annotated[
        str,
        typer.Option(
            "--template", "-t", metavar="NAME", help="What to start from.", autocompletion=completion.templates
        ),
    ] = "basic",
    list_them: Annotated[bool, typer.Option("--list", help="Show the templates, and write nothing.")] = False,
    json: JsonFlag = False,
) -> None:
    """Write a first project, with its tests."""
    from agentsd_cli.scaffold import TEMPLATES, write_project

    session = session_of(context, json)
    out = session.terminal.out
    if list_them and json:
        return out.json([{"name": name, "summary": it.summary} for name, it in TEMPLATES.items()])
    if list_them:
        return out.table(("template", "writes"), ((name, it.summary) for name, it in TEMPLATES.items()), "")
    root = (session.directory or Path()) / directory
    written = write_project(root, template)
    steps = [f"cd {shlex.quote(str(root))}"] * (root != Path())
    steps += ["platform test", "platform apply", *TEMPLATES[template].next_steps]
    if json:
        return out.json({"root": str(root.resolve()), "files": written, "next": steps})
    out.lines((f"+ {root / path}", "green") for path in written)
    return out.line("\nNext:\n  " + "\n  ".join(steps))


@app.command(rich_help_panel=_PANEL, epilog="Example: platform validate --format github")
def validate(
    context: typer.Context,
    output: Annotated[Literal["text", "github"], typer.Option("--format", help="`github` adds annotations.")] = "text",
    json: JsonFlag = False,
) -> None:
    """Check the files. This runs none of the project's code, and needs no secret."""
    from agentsd.compiler.revision import SETTINGS_KEY
    from agentsd.reconciler.project import Project
    from agentsd_cli.render.diagnostics import show_diagnostics

    session = session_of(context, json, output)
    with session.terminal.busy("Checking"):
        compiled = Project(session.root, session.environment).compile()
    show_diagnostics(session, compiled.warnings)
    count = len(compiled.revision.resources.keys() - {SETTINGS_KEY})
    if json:
        session.terminal.out.json({"valid": True, "manifests": count, "diagnostics": compiled.warnings})
    else:
        session.terminal.out.line(f"Valid: {counted(count, 'manifest')}.", "green")


@app.command(rich_help_panel=_PANEL, epilog="Example: platform graph label-issue")
def graph(
    context: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(
            help="A skill or an agent. Write `agent.NAME` if both have it.",
            autocompletion=completion.named("Skill", "Agent"),
        ),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Draw the project, an agent or a skill's steps, as Mermaid."""
    from agentsd.compiler.catalog import Catalog
    from agentsd.reconciler.mermaid import project_chart, skill_chart
    from agentsd.reconciler.project import Project
    from agentsd.tools.library import BUILTIN_SPECS

    session = session_of(context, json)
    revision = Project(session.root, session.environment).compile().revision
    if name and (skill := name.removeprefix("skill.")) in revision.skills:
        chart = skill_chart(revision.skills[skill])
    elif name is None or name.removeprefix("agent.") in revision.agents:
        chart = project_chart(Catalog(revision, BUILTIN_SPECS), name and name.removeprefix("agent."))
    else:
        raise NotFound(unknown("skill or agent", name, {*revision.skills, *revision.agents}))
    session.terminal.out.json({"mermaid": chart}) if json else session.terminal.out.data(chart)
