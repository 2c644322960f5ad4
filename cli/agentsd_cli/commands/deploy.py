"""The command that writes a bundle for a host."""

import os
import shlex
from typing import Annotated, Literal

import typer

from agentsd_cli.session import JsonFlag, session_of
from agentsd_cli.terminal import counted

app = typer.Typer()

_OUTCOMES = {"kept": "kept, with your edits", "replaced": "replaced; yours is beside it, with ~ after its name"}


@app.command(rich_help_panel="Run", epilog="Example: platform deploy compose --workers 3")
def deploy(
    context: typer.Context,
    target: Annotated[
        Literal["docker", "compose", "fly", "systemd", "kubernetes"],
        typer.Argument(metavar="TARGET", help="`docker`, `compose`, `fly`, `systemd` or `kubernetes`."),
    ],
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Its folder. Default: deploy/TARGET, with -ENV for an --env.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="What the host calls it. Default: the project's folder.")] = None,
    port: Annotated[int, typer.Option(min=1024, max=65000, help="The server's port.")] = 8000,
    engine: Annotated[
        str | None, typer.Option(metavar="URL", help="Execute runs on workers, through temporal://HOST:PORT.")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=500, help="Default: 2 with --engine. Without, `compose` adds a Temporal."),
    ] = None,
    label: Annotated[list[str] | None, typer.Option(help="Give the workers this label.")] = None,
    extra: Annotated[list[str] | None, typer.Option(help="An extra beyond those that the manifests need.")] = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Carry this file or folder of the project too.")
    ] = None,
    image: Annotated[
        str | None, typer.Option(metavar="REGISTRY/NAME", help="For `kubernetes`: where the image goes.")
    ] = None,
    region: Annotated[str | None, typer.Option(help="For `fly`: where it runs. Default: iad.")] = None,
    sandbox: Annotated[
        Literal["bubblewrap", "monty"] | None,
        typer.Option(help="Where agents' programs run. `bubblewrap` loosens the host's confinement, except on `fly`."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace edited files, and keep each as NAME~.")] = False,
    json: JsonFlag = False,
) -> None:
    """Write a bundle that runs this project on a host, and show the commands that start it. It holds no secret."""
    from agentsd.reconciler.project import Project
    from agentsd.service.deploy.bundle import write_bundle
    from agentsd.service.deploy.options import Options

    session = session_of(context, json)
    labels, extras, includes = (tuple(it or ()) for it in (label, extra, include))
    options = Options(target, name, port, engine, workers, labels, extras, includes, image, region, out, sandbox)
    bundle = write_bundle(Project(session.root, session.environment), options, force=force)
    shown, folder = session.terminal.out, os.path.relpath(bundle.folder)
    if json:
        return shown.json(bundle)
    shown.line(
        f"Wrote {folder}, which carries agentsd and {counted(len(bundle.carried), 'file')} of the project.", "green"
    )
    for file, outcome in bundle.files.items():
        shown.line(f"  {file:<19} {_OUTCOMES.get(outcome, outcome)}", "yellow" if outcome in _OUTCOMES else None)
    shown.line(f"Extras   {', '.join(f'{it} (for {use})' for it, use in bundle.extras.items()) or 'none'}")
    shown.line(f"Secrets  {', '.join(bundle.secrets)}")
    shown.lines((f"Note     {note}", "yellow") for note in bundle.notes)
    shown.line("\nNext:", "bold")
    shown.lines((f"  {step}", None) for step in (f"cd {shlex.quote(folder)}", *bundle.steps))
    return shown.line("\nThe first start applies these manifests. After that, only `platform --server URL apply` does.")
