"""Tells which manifests an edit can bear on, so that the others need not be checked again."""

import re
from collections import defaultdict
from collections.abc import Mapping

from msgspec import Struct

from agentsd.compiler.revision import Resource, Revision, resource_key
from agentsd.contracts.values import digest, encode

_NAMING_NOTHING = frozenset(
    ("kind", "name", "description", "instructions", "message", "guide", "inputs", "with", "output", "steps")
)
"""Any other field, a new one too, is taken to name manifests. A word too many only costs a check."""


class Summary(Struct, frozen=True):
    content: str
    interface: str
    """What manifests that do not name this one can depend on, as through a glob."""
    mentions: list[str]
    """Every word in it that could be the name of another manifest."""


def summarize(resource: Resource) -> Summary:
    spec = resource.spec
    interface = [spec.get("inputs"), resource.tools, bool(resource.sources), spec if spec["kind"] == "Model" else None]
    naming = [value for field, value in spec.items() if field not in _NAMING_NOTHING]
    naming += [[step.get("tool"), step.get("tools")] for step in spec.get("steps", {}).values()]
    return Summary(digest(resource), digest(interface), sorted(set(re.findall(r"[\w-]+", encode(naming)))))


def affected(passed: Mapping[str, Summary], now: Mapping[str, Summary], revision: Revision) -> set[str]:
    """The keys to check, given the manifests that last passed with nothing to report."""
    if passed.keys() != now.keys() or any(passed[key].interface != it.interface for key, it in now.items()):
        return set(now)
    users = defaultdict(list)
    for key, summary in now.items():
        for word in summary.mentions:
            users[word].append(key)
    found: set[str] = set()
    pending = [key for key, it in now.items() if passed[key].content != it.content]
    while pending:
        if (key := pending.pop()) not in found and key in now:
            found.add(key)
            spec = revision.resources[key].spec
            pending += users[spec["name"]]
            if spec["kind"] == "Trigger":  # an agent is checked against the skills that its triggers run
                pending.append(resource_key("Agent", spec["agent"]))
    return found | {key for key, it in revision.resources.items() if "renamed_from" in it.spec}
