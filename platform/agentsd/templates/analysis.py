"""Checks a template without rendering it."""

from collections.abc import Callable, Iterable

from agentsd.templates.findings import Analysis, Reference
from agentsd.templates.paths import is_template, outline


def analyze(text: str) -> Analysis:
    """What the text reads and what is wrong with it. Never raises."""
    if simple := outline(text):
        references = tuple(Reference(slot.path, slot.offset, guarded=False) for slot in simple.slots)
        items = (*references[0].path, None) if simple.expression else None
        return Analysis(references, expression=simple.expression, path_only=simple.expression, items=items)

    from agentsd.templates.checker import check
    from agentsd.templates.syntax import parse

    return check(parse(text))


def unread_keys(name: str, keys: Iterable[str], texts: Iterable[str], analyze: Callable[[str], Analysis]) -> list[str]:
    """The keys of the mapping `name` that none of the texts can read."""
    paths = (use.path for text in texts if is_template(text) for use in analyze(text).references)
    read = {(*path, None)[1] for path in paths if path[0] == name}
    return [] if None in read else [key for key in keys if key not in read]
