"""Loads a toolset from texts written in a test."""

from textwrap import dedent

from agentsd.manifests.python_sources import gather
from agentsd.tools.python.loader import load


def shop(source, others=None):
    """The tools by their short names. `tool` is imported on the source's first line, which must be blank."""
    files = {f"tools/{path}": dedent(text) for path, text in (others or {}).items()}
    files["tools/shop.py"] = "from __future__ import annotations; from agentsd import *" + dedent(source)
    tools = load("shop", "tools/shop.py", gather("tools/shop.py", files.get))
    return {name.removeprefix("shop."): tool for name, tool in tools.items()}
