"""Wrappers that make a function a filter: they check its input, pay for its work and keep its result JSON.

Each names what it wraps, so that `inspect.signature` tells a filter's keywords.
"""

from collections.abc import Iterator
from functools import partial, wraps
from typing import cast

from jinja2 import pass_context
from jinja2.filters import FILTERS

from agentsd.contracts.values import Json, JsonObject
from agentsd.templates.context import Filter, Render, defined
from agentsd.templates.failures import kind_of
from agentsd.templates.limits import CALL_STEPS, CHARACTERS_PER_STEP, ITEM_STEPS, checked_number, size_of, text_of
from agentsd.templates.methods import call_method, iterated

wrapping = partial(wraps, assigned=(), updated=())


def stock(name: str) -> Filter:
    """Jinja's filter, taking the context first whatever part of it the filter needs."""
    function: Filter = cast(Filter, FILTERS[name])
    match getattr(getattr(function, "jinja_pass_arg", None), "name", None):
        case "context":
            return function
        case "eval_context":
            return wrapping(function)(lambda render, *args, **kwargs: function(render.eval_ctx, *args, **kwargs))
        case "environment":
            return wrapping(function)(lambda render, *args, **kwargs: function(render.environment, *args, **kwargs))
    return standalone(function)


def standalone(function: Filter) -> Filter:
    return wrapping(function)(lambda render, *args, **kwargs: function(*args, **kwargs))


def text_method(name: str) -> Filter:
    return lambda render, value, *args, **kwargs: call_method(render, text_of(value), name, *args, **kwargs)


def on_text(function: Filter, characters_per_step: int = CHARACTERS_PER_STEP) -> Filter:
    @wrapping(function)
    def apply(render: Render, value: Json, /, *args: Json, **kwargs: Json) -> Json:
        text = text_of(value)
        render.spend(len(text) // characters_per_step)
        return function(render, text, *args, **kwargs)

    return apply


def on_items(function: Filter, steps_each: int = ITEM_STEPS) -> Filter:
    @wrapping(function)
    def apply(render: Render, value: Json, /, *args: Json, **kwargs: Json) -> Json:
        result = function(render, iterated(render, value, steps_each), *args, **kwargs)
        return list(result) if isinstance(result, Iterator) else result

    return apply


def mapping(value: Json) -> JsonObject:
    if not isinstance(value, dict):
        raise ValueError(f"expected a mapping, but got {kind_of(value)}")
    return value


def on_mapping(function: Filter) -> Filter:
    @wrapping(function)
    def apply(render: Render, value: Json, /, *args: Json, **kwargs: Json) -> Json:
        return list(function(render, iterated(render, mapping(value), ITEM_STEPS), *args, **kwargs))

    return apply


def pairs(function: Filter) -> Filter:
    return wrapping(function)(lambda *args, **kwargs: [[defined(key), it] for key, it in function(*args, **kwargs)])


def growing(function: Filter) -> Filter:
    """For a filter whose items may be larger than those it was given."""
    return lambda render, *args, **kwargs: render.weigh(map(defined, function(render, *args, **kwargs)))


def reading(function: Filter, characters_per_step: int) -> Filter:
    """For a filter that reads the whole of its value and its arguments."""

    @wrapping(function)
    def apply(render: Render, /, *args: Json, **kwargs: Json) -> Json:
        render.spend(sum(map(size_of, (*args, *kwargs.values()))) // characters_per_step)
        return function(render, *args, **kwargs)

    return apply


def ordering(function: Filter) -> Filter:
    """For a filter that compares its items with each other."""

    @wrapping(function)
    def apply(render: Render, value: Json, /, *args: Json, **kwargs: Json) -> Json:
        render.spend(size_of(value) // (4 * CHARACTERS_PER_STEP))
        if isinstance(value, list | dict | str):
            render.spend(len(value) * len(value).bit_length())
        return function(render, value, *args, **kwargs)

    return apply


def metered(function: Filter) -> Filter:
    @pass_context
    @wrapping(function)
    def apply(render: Render, value: Json, /, *args: Json, **kwargs: Json) -> Json:
        render.spend(CALL_STEPS)
        result = function(render, value, *args, **kwargs)
        if isinstance(result, str):
            if result is not value:
                render.reserve(len(result))
        elif isinstance(result, int | float):
            checked_number(result)
        return result

    return apply
