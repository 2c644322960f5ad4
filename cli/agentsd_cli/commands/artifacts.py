"""Commands for artifacts."""

import typer

app = typer.Typer()
