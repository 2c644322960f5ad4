"""Commands for the encrypted secrets of this machine."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from agentsd.contracts.errors import InvalidInput
from agentsd_cli import completion
from agentsd_cli.session import JsonFlag, Session, session_of

if TYPE_CHECKING:
    from agentsd.service.secrets import Secret

app = typer.Typer()
secrets = typer.Typer(help="The environment's encrypted secrets, on this machine.", no_args_is_help=True)
app.add_typer(secrets, name="secrets", rich_help_panel="Change")

_PASTE_PAUSE = 0.1
_END_OF_INPUT, _ERASE_LINE, _ERASE = b"\x04", b"\x15", (b"\x7f", b"\x08")
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))

Name: TypeAlias = Annotated[
    str, typer.Argument(help="The secret's name, such as OPENAI_API_KEY.", autocompletion=completion.secrets)
]


@secrets.command(
    "set",
    epilog="Example: platform secrets set OPENAI_API_KEY",
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)
def set_value(context: typer.Context, name: Name, json: JsonFlag = False) -> None:
    """Save a secret. Its value is asked for without echo, or read from standard input."""
    from agentsd.service.secrets import MAX_LENGTH, check_name

    session = session_of(context, json)
    if context.args or "=" in name:
        raise InvalidInput("a value is never an argument, since the shell's history keeps those; give only the name")
    check_name(name)
    if session.terminal.interactive:
        value = _ask_unseen(session, f"Value of {name}: ")
    else:
        value = sys.stdin.buffer.read(4 * MAX_LENGTH + 9).decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    saved = session.call(lambda platform: platform.secrets.set(name, value), local=True)
    session.terminal.out.json(saved) if json else _show_saved(session, [saved])


def _ask_unseen(session: Session, prompt: str) -> str:
    """Unlike `getpass`, this takes a paste whole: a terminal's own line editing cuts a long line without a word."""
    import select
    import termios
    import tty

    before, typed = termios.tcgetattr(0), bytearray()
    try:
        tty.setcbreak(0)
        session.terminal.err.write(prompt, "bold")
        session.terminal.err.flush()
        while not typed.endswith((b"\n", b"\r")) or select.select([0], [], [], _PASTE_PAUSE)[0]:
            key = os.read(0, 1)
            if key in (b"", _END_OF_INPUT):
                raise InvalidInput("the input ended, so nothing was saved")
            if key in _ERASE:
                typed = typed.rstrip(_CONTINUATION_BYTES)[:-1]
            elif key == _ERASE_LINE:
                typed.clear()
            else:
                typed += key
    finally:
        termios.tcsetattr(0, termios.TCSAFLUSH, before)
        session.terminal.err.line()
    return typed.decode(errors="surrogateescape").replace("\r", "\n").rstrip("\n")


@secrets.command(epilog="Example: platform secrets get OPENAI_API_KEY")
def get(context: typer.Context, name: Name, json: JsonFlag = False) -> None:
    """Print the stored value of a secret."""
    session = session_of(context, json)
    value = session.call(lambda platform: platform.secrets.get(name), local=True)
    session.terminal.out.json(value) if json else session.terminal.out.data(value)


@secrets.command("list", epilog="Example: platform secrets list")
def list_names(context: typer.Context, json: JsonFlag = False) -> None:
    """List the secrets that are stored or needed, where each comes from and what uses it. No value is shown."""
    session = session_of(context, json)
    found, out = session.call(lambda platform: platform.secrets.list(), local=True), session.terminal.out
    rows = (
        (it.name, (it.source or "not set") + ", over the store" * _overridden(it), ", ".join(it.used_by))
        for it in found
    )
    out.json(found) if json else out.table(("name", "from", "used by"), rows, "No secret is stored or needed.")


@secrets.command(epilog="Example: platform secrets delete OPENAI_API_KEY")
def delete(context: typer.Context, name: Name, json: JsonFlag = False) -> None:
    """Remove a secret from the store."""
    session = session_of(context, json)
    session.call(lambda platform: platform.secrets.delete(name), local=True)
    session.terminal.out.json({"deleted": name}) if json else session.terminal.out.line(f"Deleted {name}.")


@secrets.command("import", epilog="Example: platform secrets import .env")
def import_file(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A file of NAME=value lines. It is left as it is.")],
    json: JsonFlag = False,
) -> None:
    """Save each value in a dotenv file, or none if one is wrong. Empty values are passed over."""
    from agentsd.store.secrets import read_dotenv

    session = session_of(context, json)
    values = {name: value for name, value in read_dotenv(file, strict=True).items() if value}
    if not values:
        raise InvalidInput(f"{file} holds no NAME=value line")
    saved = session.call(lambda platform: platform.secrets.set_all(values), local=True)
    session.terminal.out.json(saved) if json else _show_saved(session, saved)


def _overridden(secret: Secret) -> bool:
    return secret.stored and secret.source != "store"


def _show_saved(session: Session, saved: Sequence[Secret]) -> None:
    for secret in saved:
        place = "the environment" if secret.source == "environment" else secret.source
        warning = f" The value in {place} is used until you remove it." * _overridden(secret)
        session.terminal.out.line(f"Saved {secret.name}.{warning}", "yellow" if warning else None)
