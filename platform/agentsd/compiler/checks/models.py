"""Checks Models against each other, and that agents have one."""

from collections.abc import Iterator

from agentsd.compiler.checks.context import CheckContext
from agentsd.manifests.agent import Agent
from agentsd.manifests.model import Model
from agentsd.manifests.places import Problem


def check_model(model: Model, context: CheckContext) -> Iterator[Problem]:
    if model.provider == "local":
        yield from _check_local(model)
    elif not model.base_url:
        yield from context.check_provider(("model",), model.model)
    for index, fallback in enumerate(model.fallbacks):
        place = ("fallbacks", index)
        if fallback == "default":
            yield from context.check_name(place, "Model", fallback)
        else:
            yield from context.check_model(place, fallback)
        if fallback == model.name or fallback in model.fallbacks[:index]:
            yield Problem(place, f"'{fallback}' has already been tried by then", "remove it", "warning")
    for index, capability in enumerate(model.default_for):
        first = next((it.name for it in context.revision.models.values() if capability in it.default_for), model.name)
        if first != model.name:
            yield Problem(("default_for", index), f"the Model '{first}' is also the default for {capability}")


def check_default_model(agent: Agent, context: CheckContext) -> Iterator[Problem]:
    """An agent without instructions may only run skills that need no model."""
    models = context.revision.models
    lacks_one = agent.instructions and not agent.model and models and context.missing("Model", "default")
    if lacks_one and not any("chat" in it.default_for for it in models.values()):
        other = next((it.name for it in models.values() if not it.default_for), None)
        hint = f"add `model: {other}`, or give a Model" if other else "declare a Model with"
        hint += " `default_for: [chat]`"
        yield Problem(("name",), "this agent names no model, and no Model is the default", hint, "warning")


def _check_local(model: Model) -> Iterator[Problem]:
    hint = "for a server on this machine, write the id as openai/NAME and set `base_url`"
    if model.base_url:
        yield Problem(("base_url",), "a local/ model runs in this process, and has no address", hint)
    if set(model.default_for) - {"embedding"} or (model.name == "default" and not model.default_for):
        yield Problem(("model",), "a local/ model only makes embeddings", hint)
