"""Checks a template without rendering it."""

from agentsd.templates.findings import Analysis, Reference
from agentsd.templates.paths import outline


def analyze(text: str) -> Analysis:
    """What the text reads and what is wrong with it. Never raises."""
    if simple := outline(text):
        references = tuple(Reference(slot.path, slot.offset, guarded=False) for slot in simple.slots)
        return Analysis(references, expression=simple.expression, path_only=simple.expression)

    from agentsd.templates.checker import check
    from agentsd.templates.syntax import parse

    return check(parse(text))
