"""Commands for items."""

import typer

app = typer.Typer()
"""Its commands join those of `platform memory`."""
