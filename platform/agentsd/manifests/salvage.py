"""Saves what it can of a manifest that has errors, so that its other mistakes are reported along with them."""

from copy import deepcopy
from difflib import get_close_matches

from agentsd.contracts.values import Json
from agentsd.manifests.agent import Agent
from agentsd.manifests.fields import Manifest
from agentsd.manifests.kinds import validate
from agentsd.manifests.places import Place, Problem, value_at

# Without any other key of a skill or a trigger, the rest could seem to be wrong when it is not.
_DISPENSABLE = (
    *("description", "output", "after", "if_skipped", "concurrency", "retry", "timeout", "on_error", "on_unknown"),
    *("model", "params", "tools", "max_steps", "timezone", "thread", "user", "renamed_from", "cache", "catch_up"),
)


def salvage(kind: type[Manifest], data: Json, problems: list[Problem]) -> Manifest | None:
    """The manifest without the keys that are wrong, if the rest makes sense that way."""
    data = deepcopy(data)
    for place in sorted({problem.place for problem in problems}, key=len, reverse=True):
        if not place or not (kind is Agent or _is_dispensable(place)):
            return None
        if isinstance(holder := value_at(data, place[:-1]), dict):
            holder.pop(place[-1], None)
    rest = validate(kind, data)
    return None if isinstance(rest, list) else rest


def _is_dispensable(place: Place) -> bool:
    """Whether the place is in such a key, however that is spelt."""
    key = place[2] if place[0] == "steps" and len(place) > 2 else place[0]
    return key != "steps" and bool(get_close_matches(str(key), _DISPENSABLE, cutoff=0.8))
