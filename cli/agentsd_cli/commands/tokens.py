"""Commands for the tokens of the API."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from agentsd_cli.session import JsonFlag, session_of
from agentsd_cli.terminal import ago

if TYPE_CHECKING:
    from agentsd.store.tokens import Token

app = typer.Typer()
tokens = typer.Typer(help="The tokens that open the API.", no_args_is_help=True)
app.add_typer(tokens, name="tokens", rich_help_panel="Look after")

Name: TypeAlias = Annotated[str, typer.Argument(help="The token's name, under which the timeline shows what it does.")]


@tokens.command(epilog="Example: platform tokens create website --scope run --expires-in 90d")
def create(
    context: typer.Context,
    name: Name,
    scopes: Annotated[
        list[str],
        typer.Option(
            "--scope", metavar="SCOPE", help="`read`, `run`, `approve`, `admin` or `connect:TOOLSET`. May be repeated."
        ),
    ],
    expires_in: Annotated[str | None, typer.Option(metavar="DURATION", help="By default it does not expire.")] = None,
    json: JsonFlag = False,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    session = session_of(context, json)
    wanted = [scope.strip() for given in scopes for scope in given.split(",")]
    made = session.call(lambda platform: platform.tokens.create(name, wanted, expires_in=expires_in))
    if json:
        return session.terminal.out.json(made)
    session.terminal.out.line(made.secret)
    return session.terminal.err.line(f"This is the token {name}. Keep it now: it cannot be shown again.", "dim")


@tokens.command("list", epilog="Example: platform tokens list")
def list_tokens(context: typer.Context, json: JsonFlag = False) -> None:
    """List the tokens, with those that were revoked or have expired."""
    session = session_of(context, json)
    found, out = session.call(lambda platform: platform.tokens.list()), session.terminal.out
    rows = ((it.name, ", ".join(it.scopes), ago(it.created_at), it.created_by, _standing(it)) for it in found)
    out.json(found) if json else out.table(("token", "scopes", "made", "by", "status"), rows, "No tokens.")


def _standing(token: Token) -> str:
    if token.revoked_at:
        return f"revoked {ago(token.revoked_at)}"
    if token.expires_at:
        return f"{'expires' if token.expires_at > datetime.now(UTC) else 'expired'} {ago(token.expires_at)}"
    return "good"


@tokens.command(epilog="Example: platform tokens revoke website")
def revoke(context: typer.Context, name: Name, json: JsonFlag = False) -> None:
    """Refuse a token from now on, and close its open streams."""
    session = session_of(context, json)
    revoked, out = session.call(lambda platform: platform.tokens.revoke(name)), session.terminal.out
    out.json(revoked) if json else out.line(f"Revoked {name}.")
