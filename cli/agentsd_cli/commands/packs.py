"""Commands for packs."""

import typer

app = typer.Typer()
