"""Commands for knowledge."""

from __future__ import annotations

from typing import TYPE_CHECKING

import typer

from agentsd_cli.session import Session

if TYPE_CHECKING:
    from agentsd.service.platform import Platform

app = typer.Typer()


async def index_after_apply(session: Session, platform: Platform) -> None:
    """Embed what the new revision's documents need, and show the progress."""
