"""Which models serve a call: the one named, or a capability's default, and then its fallbacks."""

from collections.abc import Mapping

from agentsd.contracts.errors import Failure, Fault, suggestion
from agentsd.contracts.models import Capability
from agentsd.contracts.secrets import SecretSource
from agentsd.manifests.model import Model
from agentsd.models.providers import ambient_model


def choose(
    name: str | None, declared: Mapping[str, Model], capability: Capability, secrets: SecretSource
) -> tuple[Model, ...]:
    """A fallback's own fallbacks are not followed, so the list in a manifest is all that a call can reach."""
    if name and (name != "default" or name in declared):
        model = _named(name, declared)
    else:
        model = _default(declared, capability) if declared else ambient_model(secrets, capability)
    others = (_named(other, declared) for other in dict.fromkeys(model.fallbacks))
    return (model, *(other for other in others if other is not model))


def _named(name: str, declared: Mapping[str, Model]) -> Model:
    return declared[name] if name in declared else Model.undeclared(name)


def _default(declared: Mapping[str, Model], capability: Capability) -> Model:
    for model in declared.values():
        if capability in model.default_for:
            return model
    if capability == "vision":
        return _default(declared, "chat")
    if capability != "chat":
        message = f"no Model is the default for {capability}; give one `default_for: [{capability}]`"
        raise Failure(message, Fault.INVALID)
    if "default" in declared:
        return declared["default"]
    message = "no Model is named 'default'; declare one, give one `default_for: [chat]`, or set `model` on the agent"
    raise Failure("; ".join(filter(None, (message, suggestion("default", declared)))), Fault.INVALID)
