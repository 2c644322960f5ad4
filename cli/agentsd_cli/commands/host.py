"""Commands for host."""

import typer

app = typer.Typer()
