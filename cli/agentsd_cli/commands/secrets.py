"""Commands for secrets."""

import typer

app = typer.Typer()
