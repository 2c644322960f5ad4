"""Turns values that hold templates into functions of a scope."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TypeAlias

from agentsd.contracts.values import Json
from agentsd.templates.failures import failure
from agentsd.templates.limits import joined, text_of
from agentsd.templates.paths import Missing, Outline, Slot, is_template, lookup, outline

Scope: TypeAlias = Mapping[str, Json]
Renderer: TypeAlias = Callable[[Scope], Json]


def compile_value(value: Json) -> Renderer:
    """Render each string in the value, but no key. The result may share parts with the value and the scope."""
    return _compile_tree(value) or (lambda scope: value)


def compile_text(text: str) -> Callable[[Scope], str]:
    """Render to text, even if the template is a single expression."""
    return _on_first_use(text, typed=False) if is_template(text) else lambda scope: text


def _compile_tree(value: Json) -> Renderer | None:
    """A renderer for the value, or None if it holds no template."""
    if isinstance(value, str):
        return _on_first_use(value, typed=True) if is_template(value) else None
    if not isinstance(value, dict | list):
        return None

    children = value.items() if isinstance(value, dict) else enumerate(value)
    templates = [(key, renderer) for key, child in children if (renderer := _compile_tree(child))]

    def render(scope: Scope) -> Json:
        result: Json = value.copy()
        for key, renderer in templates:
            result[key] = renderer(scope)
        return result

    return render if templates else None


def _on_first_use(text: str, typed: bool) -> Renderer:
    compiled: Renderer | None = None

    def render(scope: Scope) -> Json:
        nonlocal compiled
        if compiled is None:
            compiled = _compile(text, typed)
        return compiled(scope)

    return render


@lru_cache(maxsize=4096)
def _compile(text: str, typed: bool) -> Renderer:
    if simple := outline(text):
        return _path_renderer(simple.slots[0]) if typed and simple.expression else _outline_renderer(simple, text)

    from agentsd.templates.sandbox import compile_template

    return compile_template(text, typed)


def _path_renderer(slot: Slot) -> Renderer:
    path = slot.path

    def render(scope: Scope) -> Json:
        try:
            return lookup(scope, path)
        except Missing as error:
            raise failure(error, slot.tag) from None

    return render


def _outline_renderer(simple: Outline, text: str) -> Renderer:
    slots = [(slot.before, slot.path, slot.tag) for slot in simple.slots]
    tail = simple.tail

    def render(scope: Scope) -> str:
        pieces: list[str] = []
        try:
            for before, path, culprit in slots:  # noqa: B007 - the handler reads it
                pieces += before, text_of(lookup(scope, path))
            pieces.append(tail)
            culprit = text
            return joined(pieces)
        except Exception as error:
            raise failure(error, culprit) from None

    return render
