"""Decides what a project takes of a pack. A manifest that could do or reach anything waits for a person's word.

It is decided on manifests as they are written, and by the fields that are known to be harmless, so that neither a
template nor a field of a later version gets past it.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from agentsd import bundled
from agentsd.compiler.revision import resource_key
from agentsd.contracts.values import Json, JsonObject, digest, encode
from agentsd.manifests.documents import Document
from agentsd.manifests.places import texts
from agentsd.policy.globs import matcher

_NAMING = ("kind", "name", "description")
_HARMLESS_IN_AGENTS = (*_NAMING, "instructions", "max_steps", "max_tools")
_POWERS = {
    "Agent": "it has rights or settings of its own",
    "Skill": "it chooses where prompts go",
    "Grant": "it gives rights to the agents that name it",
    "Trigger": "it starts runs unasked",
    "Model": "it decides where prompts and keys go",
    "Toolset": "it runs code or reaches a service, with the secrets that it names",
    "Knowledge": "agents that search would read it",
}
_KIND_NAMED_BY = {
    **dict.fromkeys(("skills", "skill", "on_start", "on_stop", "on_failure"), "Skill"),
    **dict.fromkeys(("model", "fallbacks"), "Model"),
    "grants": "Grant",
    "agent": "Agent",
}
_DATA = frozenset(("with", "where", "inputs", "value", "schema", "output", "params", "metadata"))
_DEFAULT_MODEL = resource_key("Model", "default")


class Offer(Struct, frozen=True, kw_only=True):
    """A manifest of a pack."""

    key: str
    file: str
    state: Literal["taken", "waiting", "changed", "excluded"]
    """`changed`: it was accepted, and now asks for something else. `excluded`: no acceptance can bring it in."""
    reason: str = ""
    asks: JsonObject = {}
    terms: str | None = None
    """A hash of what it asks for, if that needs accepting."""


class Host(NamedTuple):
    """What the project's own manifests are, as far as a pack could gain from them."""

    keys: Collection[str]
    globs: Mapping[str, str]
    """The globs of its `allow` rules, each with a manifest that has it."""


class Offering(NamedTuple):
    documents: Mapping[str, Document]
    vars: JsonObject
    """The pack's own, without the project's overrides."""
    files: Mapping[str, str]
    accepted: Mapping[str, str]

    def offers(self, host: Host) -> list[Offer]:
        offers = {key: self._offer(key, host) for key in sorted(self.documents)}
        users: dict[str, list[str]] = {}
        for key, document in self.documents.items():
            for named in _named_by(document.data):
                users.setdefault(named, []).append(key)
        absent = [key for key, it in offers.items() if it.state in ("waiting", "excluded") and key != _DEFAULT_MODEL]
        for key in absent:  # it grows: what needs an absent manifest is absent too
            for user in users.get(key, ()):
                if offers[user].state == "taken" or (offers[user].state, offers[key].state) == ("waiting", "excluded"):
                    offers[user] = replace(offers[user], state=offers[key].state, reason=f"it needs {key}")
                    absent.append(user)
        return list(offers.values())

    def _offer(self, key: str, host: Host) -> Offer:
        (kind, _, name), document = key.partition("/"), self.documents[key]
        offer = Offer(key=key, file=document.file.path, state="taken")
        if reason := _exclusion(key, host):
            return replace(offer, state="excluded", reason=reason)
        asks, tool = self._asks(document.data), f"{kind.lower()}.{name}"
        globs = (it for it in host.globs if kind in ("Skill", "Agent") and matcher(it)(tool))
        if asks or kind not in ("Skill", "Agent"):
            reason = _POWERS[kind]
        elif glob := next(globs, None):
            reason = f"`allow: {glob}` in {host.globs[glob]} would take it in"
        else:
            return offer
        terms = digest([asks, self.vars if "vars" in encode(asks) else {}, self._code(asks)])[:32]
        if self.accepted.get(key) == terms:
            return replace(offer, asks=asks, terms=terms)
        return replace(
            offer, state="changed" if key in self.accepted else "waiting", reason=reason, asks=asks, terms=terms
        )

    def _asks(self, data: JsonObject) -> JsonObject:
        if data["kind"] == "Skill":
            steps = data.get("steps", {})
            if not isinstance(steps, dict) or not all(isinstance(step, dict) for step in steps.values()):
                return {"steps": steps}
            return {f"steps.{name}.model": step["model"] for name, step in steps.items() if "model" in step}
        harmless: tuple[str, ...] = _HARMLESS_IN_AGENTS if data["kind"] == "Agent" else _NAMING
        skills = data.get("skills")
        if isinstance(skills, list) and all(resource_key("Skill", str(it)) in self.documents for it in skills):
            harmless += ("skills",)
        return {field: value for field, value in data.items() if field not in harmless}

    def _code(self, asks: JsonObject) -> dict[str, str]:
        """The files that a Toolset may be made from."""
        suffixes = (".py",) if "python" in asks else (".json", ".yaml", ".yml") if "openapi" in asks else ()
        named = [text.rpartition("/")[2] for _, text in texts(asks)]
        exact = {path: it for path, it in self.files.items() if path.rpartition("/")[2] in named}
        if not suffixes or ("openapi" in asks and exact):
            return exact
        return exact | {path: it for path, it in self.files.items() if path.endswith(suffixes)}


def _exclusion(key: str, host: Host) -> str | None:
    kind, _, name = key.partition("/")
    if key == _DEFAULT_MODEL:
        return "only the project chooses its default Model"
    if key in host.keys:
        return "the project has its own of this name"
    comes_along = name.partition("-")[0] in bundled.skill_families() if kind in ("Skill", "Grant") else False
    if comes_along or (kind == "Toolset" and name in bundled.names()):
        return "the name belongs to what comes with agentsd"
    return None


def _named_by(data: Json) -> Iterator[str]:
    for place, text in texts(data) if data["kind"] != "Toolset" else ():
        fields = [it for it in (place[2:] if place[0] == "steps" else place) if isinstance(it, str)]
        if not fields or not _DATA.isdisjoint(fields):
            continue
        if fields[-1] in ("tool", "tools", "allow", "deny"):
            family, _, member = text.partition(".")
            is_own_kind = family in ("skill", "agent")
            yield resource_key(family.capitalize(), member) if is_own_kind else resource_key("Toolset", family)
        elif kind := "Model" if fields[0] == "recall" else _KIND_NAMED_BY.get(fields[-1]):
            yield resource_key(kind, text)
