"""Commands for the files that runs made."""

from pathlib import Path
from typing import Annotated

import typer

from agentsd.contracts.errors import Conflict
from agentsd_cli.parameters import (
    After,
    Overwrite,
    RunId,
)
from agentsd_cli.session import JsonFlag, Limit, session_of
from agentsd_cli.terminal import ago

app = typer.Typer()
artifacts = typer.Typer(help="The files that a run's tools made.", no_args_is_help=True)
app.add_typer(artifacts, name="artifacts", rich_help_panel="Look")


@artifacts.command("list", epilog="Example: platform artifacts list RUN")
def list_artifacts(
    context: typer.Context, run: RunId, after: After = None, limit: Limit = 1000, json: JsonFlag = False
) -> None:
    """List a run's artifacts."""
    session = session_of(context, json)
    kept = session.call(lambda platform: platform.artifacts.list(run, limit=limit, after=after))
    if json:
        return session.terminal.out.json(kept)
    rows = ((it.name, it.media_type, f"{it.bytes:,}", ago(it.created_at)) for it in kept)
    session.terminal.out.table(("name", "type", "bytes", "made"), rows, "The run has no artifacts.")
    return session.terminal.offer_more("--after", kept[-1].name if len(kept) == limit else None)


@artifacts.command(epilog="Example: platform artifacts get RUN speech-3f9a12bc45de.mp3 --out hello.mp3")
def get(
    context: typer.Context,
    run: RunId,
    name: Annotated[str, typer.Argument(help="The artifact's name.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The file to write, or - for standard output. Default: its name."),
    ] = None,
    force: Overwrite = False,
    json: JsonFlag = False,
) -> None:
    """Save an artifact to a file."""
    session = session_of(context, json)
    file = session.call(lambda platform: platform.artifacts.get(run, name))
    if out == Path("-"):
        session.terminal.out.binary(file.content)
        return
    target = out if out and not out.is_dir() else Path(out or "", Path(file.name).name)
    try:
        with target.open("wb" if force else "xb") as stream:
            stream.write(file.content)
    except FileExistsError:
        raise Conflict(f"{target} exists; add --force to replace it") from None
    saved = {"file": str(target), "media_type": file.media_type, "bytes": len(file.content)}
    session.terminal.out.json(saved) if json else session.terminal.out.line(f"Wrote {target}.")
