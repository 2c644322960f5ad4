"""Commands for protocols."""

import typer

app = typer.Typer()
