"""Commands for tokens."""

import typer

app = typer.Typer()
