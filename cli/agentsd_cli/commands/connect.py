"""Commands for connect."""

import typer

app = typer.Typer()
