"""Commands for packs. They work on the project's files, so a server plays no part."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from agentsd.contracts.errors import InvalidInput
from agentsd_cli.parameters import (
    naming,
)
from agentsd_cli.session import JsonFlag, Session, YesFlag, session_of
from agentsd_cli.terminal import counted

if TYPE_CHECKING:
    from agentsd.service.packs.shelf import Shelf

app = typer.Typer()
pack = typer.Typer()
app.add_typer(pack, name="pack", rich_help_panel="Write")

PackName: TypeAlias = Annotated[str, naming("Pack", "The pack's name.")]
Keys: TypeAlias = Annotated[
    list[str] | None, typer.Argument(metavar="MANIFEST", help="Such as Toolset/shop. Default: all.")
]
KeyFile: TypeAlias = Annotated[
    Path | None,
    typer.Option("--key", metavar="FILE", help="The private key. Default: pack.key in agentsd's configuration folder."),
]
Ref: TypeAlias = Annotated[str | None, typer.Option(help="For git: a branch, a tag or a whole commit hash.")]
Force: TypeAlias = Annotated[
    bool, typer.Option("--force", help="Allow an older version, another signer, or new content under one version.")
]


def shelf_of(session: Session) -> Shelf:
    from agentsd.reconciler.project import Project
    from agentsd.service.packs.shelf import Shelf

    return Shelf(Project(session.root, session.environment))


@pack.callback(invoke_without_command=True, epilog="Example: platform pack --wheel")
def make(
    context: typer.Context,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write it. Default: dist/.")] = None,
    wheel: Annotated[bool, typer.Option("--wheel", help="Write a Python package, ready to upload.")] = False,
    key: KeyFile = None,
    json: JsonFlag = False,
) -> None:
    """Bundle this project as a signed pack. The subcommands manage the packs that it uses."""
    if context.invoked_subcommand:
        return
    from agentsd.compiler.packs.inventory import public_key
    from agentsd.manifests.settings import DEFAULT_ENVIRONMENT
    from agentsd.reconciler.project import Project
    from agentsd.service.packs import archives, building, keys

    session = session_of(context, json)
    project = Project(session.root, DEFAULT_ENVIRONMENT)
    private = keys.read_key(key or keys.usual_key_file(), project.root)
    identity, files = building.build(project, private)
    name, content = f"{identity.name}-{identity.version}{archives.SUFFIX}", archives.archive(files)
    if wheel:
        name, content = archives.wheel(identity, content, files.get(building.README, b""))
    file = (out or session.root / "dist") / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    if json:
        result = {"file": str(file), "key": public_key(private), "files": list(files)}
        session.terminal.out.json(identity.model_dump() | result)
        return
    session.terminal.out.lines((f"  {path}", "dim") for path in files)
    session.terminal.out.line(f"Wrote {file}: {counted(len(files), 'file')}, for agentsd {identity.agentsd}.", "bold")
    session.terminal.out.line(f"Its users list this under `trusted_keys`: {public_key(private)}")


@pack.command(epilog="Example: platform pack keygen")
def keygen(context: typer.Context, key: KeyFile = None, json: JsonFlag = False) -> None:
    """Make a key to sign packs with, unless there is one, and print its public half."""
    from agentsd.compiler.packs.inventory import public_key
    from agentsd.manifests.files import FOLDERS, SETTINGS_FILE
    from agentsd.service.packs import keys

    session, file = session_of(context, json), key or keys.usual_key_file()
    root = session.root if any((session.root / mark).exists() for mark in (*FOLDERS, SETTINGS_FILE)) else None
    made, public = keys.make_key(file, root), public_key(keys.read_key(file, root))
    if json:
        session.terminal.out.json({"file": str(file), "created": made, "key": public})
        return
    session.terminal.out.line(f"Wrote {file}. Keep it secret, and keep a copy." if made else f"{file} exists already.")
    session.terminal.out.line(f"Users of your packs list this under `trusted_keys`: {public}")


@app.command(rich_help_panel="Write", epilog="Example: platform add ../triage/dist/triage-1.0.0.pack")
def add(
    context: typer.Context,
    source: Annotated[str, typer.Argument(help="A .pack file, a wheel, an installed package, or a git repository.")],
    ref: Ref = None,
    path: Annotated[str | None, typer.Option(help="For git: which .pack file, if there are several.")] = None,
    force: Force = False,
    json: JsonFlag = False,
) -> None:
    """Add a pack, or another version of one: verify it, copy it to packs.d/ and pin it in platform.lock."""
    from agentsd.service.packs.sources import Source

    session = session_of(context, json)
    with session.terminal.busy("Fetching and verifying"):
        _show(session, shelf_of(session).add(Source(source, ref, path), Path.cwd(), force=force))


@pack.command(epilog="Example: platform pack upgrade triage --ref v1.1.0")
def upgrade(
    context: typer.Context, name: PackName, ref: Ref = None, force: Force = False, json: JsonFlag = False
) -> None:
    """Fetch a pack again from where it was added. For another source, use `platform add`."""
    session = session_of(context, json)
    with session.terminal.busy("Fetching and verifying"):
        changed = shelf_of(session).upgrade(name, ref, force=force)
    _show(session, name)
    if not changed:
        session.terminal.err.line("That is the version you had. `platform add` takes another source, `--ref` a tag.")


@pack.command("list", epilog="Example: platform pack list")
def list_packs(context: typer.Context, json: JsonFlag = False) -> None:
    """List the project's packs."""
    session = session_of(context, json)
    found, out = shelf_of(session).all(), session.terminal.out
    rows = (
        (
            it.name,
            it.version,
            it.signed_by,
            f"{sum(offer.state == 'taken' for offer in it.manifests)} of {len(it.manifests)}",
            it.source,
        )
        for it in found
    )
    out.json(found) if json else out.table(("pack", "version", "signed by", "taken", "source"), rows, "No packs.")


@pack.command(epilog="Example: platform pack show triage")
def show(context: typer.Context, name: PackName, json: JsonFlag = False) -> None:
    """Show a pack's manifests, which of them the project takes, and what the others ask for."""
    _show(session_of(context, json), name)


@pack.command(epilog="Example: platform pack accept triage Toolset/tracker")
def accept(
    context: typer.Context, name: PackName, keys: Keys = None, yes: YesFlag = False, json: JsonFlag = False
) -> None:
    """Let in manifests of a pack that have rights, code, secrets or triggers. It shows what they ask for, and asks."""
    import asyncio

    from agentsd_cli.render.packs import offer_lines

    session = session_of(context, json)
    shelf, terminal = shelf_of(session), session.terminal
    if offers := shelf.pending(name, keys or ()):
        terminal.err.lines(line for offer in offers for line in offer_lines(name, offer))
        if not yes and not (terminal.interactive and asyncio.run(terminal.confirm("Accept these?"))):
            raise InvalidInput(
                "nothing was accepted" + "; there is no terminal to ask, so add --yes" * (not terminal.interactive)
            )
        shelf.accept(name, offers)
    _show(session, name)


@pack.command(epilog="Example: platform pack revoke triage Trigger/nightly")
def revoke(context: typer.Context, name: PackName, keys: Keys = None, json: JsonFlag = False) -> None:
    """Take back the acceptance of a pack's manifests."""
    session = session_of(context, json)
    shelf_of(session).revoke(name, keys or ())
    _show(session, name)


@pack.command(epilog="Example: platform pack remove triage")
def remove(context: typer.Context, name: PackName, json: JsonFlag = False) -> None:
    """Delete a pack from packs.d/ and platform.lock."""
    session = session_of(context, json)
    shelf_of(session).remove(name)
    out = session.terminal.out
    out.json({"removed": name}) if json else out.line(f"Removed {name}. `platform plan` shows what goes with it.")


def _show(session: Session, name: str) -> None:
    from agentsd_cli.render.packs import pack_lines

    added, out = shelf_of(session).get(name), session.terminal.out
    out.json(added) if session.format == "json" else out.lines(pack_lines(added))
