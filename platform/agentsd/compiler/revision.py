"""A revision: all that a project's runs depend on, as one immutable value."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

import msgspec
from msgspec import Struct

from agentsd.compiler.guide_rules import with_guide_rules
from agentsd.contracts.durations import seconds
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject, digest, encode
from agentsd.manifests.agent import Agent
from agentsd.manifests.fields import Manifest, listed
from agentsd.manifests.files import SETTINGS_FILE
from agentsd.manifests.grant import Grant, Rule
from agentsd.manifests.kinds import KINDS, validate
from agentsd.manifests.model import Model
from agentsd.manifests.skill import Skill
from agentsd.manifests.toolset import SOURCES, Toolset
from agentsd.policy.grants import Granted, Policy

if TYPE_CHECKING:
    from agentsd.manifests.knowledge import Knowledge
    from agentsd.manifests.trigger import Trigger

_M = TypeVar("_M", bound=Manifest)

SETTINGS_KEY = f"Settings/{SETTINGS_FILE}"
"""Not a manifest: it holds `retention`, `limits` and `alerts`, where they are not the defaults."""


class Resource(Struct, frozen=True, omit_defaults=True):
    """A manifest without its comments, file name and defaults, and with all that it depends on."""

    spec: JsonObject
    vars: JsonObject = {}
    """The vars that its run-time templates read."""
    sources: dict[str, str] = {}
    """By path: a Toolset's code, or the digests of a Knowledge's documents or of a Skill's resources."""
    tools: dict[str, ToolSpec] = {}

    @property
    def source_digest(self) -> str:
        """For a Toolset, a hash of all that decides what its tools are and do."""
        return digest([{name: self.spec[name] for name in SOURCES if name in self.spec}, self.sources])


def resource_key(kind: str, name: str) -> str:
    return f"{kind}/{name}"


class Manifests(Mapping[str, _M], Generic[_M]):
    """A revision's manifests of one kind. Each is built when it is first asked for."""

    def __init__(self, kind: str, resources: dict[str, Resource], built: Mapping[str, Manifest]) -> None:
        self._kind = kind
        self.resources = resources
        self._built = {it.name: cast(_M, it) for it in built.values() if type(it).__name__ == kind}

    def __getitem__(self, name: str) -> _M:
        if name not in self._built:
            built = validate(KINDS[self._kind], self.resources[name].spec)
            if isinstance(built, list):
                raise InvalidInput(
                    f"the revision's {self._kind} '{name}' cannot be read, so another version of agentsd may have "
                    f"written it: {built[0].message}"
                )
            self._built[name] = cast(_M, built)
        return self._built[name]

    def __contains__(self, name: object) -> bool:
        return name in self.resources

    def __iter__(self) -> Iterator[str]:
        return iter(self.resources)

    def __len__(self) -> int:
        return len(self.resources)


class Revision:
    def __init__(self, resources: dict[str, Resource], built: Mapping[str, Manifest] | None = None) -> None:
        self.resources = resources
        by_kind: dict[str, dict[str, Resource]] = defaultdict(dict)
        for key, resource in resources.items():
            kind, _, name = key.partition("/")
            by_kind[kind][name] = resource

        def of(kind: str) -> Manifests[Any]:
            return Manifests(kind, by_kind[kind], built or {})

        self.agents: Manifests[Agent] = of("Agent")
        self.skills: Manifests[Skill] = of("Skill")
        self.triggers: Manifests[Trigger] = of("Trigger")
        self.grants: Manifests[Grant] = of("Grant")
        self.models: Manifests[Model] = of("Model")
        self.toolsets: Manifests[Toolset] = of("Toolset")
        self.knowledge: Manifests[Knowledge] = of("Knowledge")
        self.packs = by_kind["Pack"]
        """Not manifests: each says which version of a pack the revision holds, and what of it."""
        self._settings = resources[SETTINGS_KEY].spec if SETTINGS_KEY in resources else {}
        self._policies: dict[str, Policy] = {}

    @classmethod
    def from_json(cls, text: str) -> "Revision":
        return cls(msgspec.json.decode(text, type=dict[str, Resource]))

    def to_json(self) -> str:
        return encode(self.resources)

    @cached_property
    def digest(self) -> str:
        return digest(self.resources)

    @property
    def retention(self) -> float | None:
        return seconds(self._settings["retention"]) if "retention" in self._settings else None

    @property
    def backlog(self) -> int | None:
        return self._settings["limits"]["backlog"] if "limits" in self._settings else None

    @property
    def alerts(self) -> list[JsonObject]:
        return list(self._settings.get("alerts", ()))

    def manifest(self, key: str) -> Manifest:
        kind, _, name = key.partition("/")
        manifests: Mapping[str, Manifest] = self.knowledge if kind == "Knowledge" else getattr(self, f"{kind.lower()}s")
        return manifests[name]

    def policy(self, agent: str) -> Policy:
        """The agent's rules. One that this revision does not have may do nothing."""
        if agent not in self._policies:
            written = Policy(self._rules(self.agents[agent]) if agent in self.agents else ())
            self._policies[agent] = with_guide_rules(written, self._skills_with_resources)
        return self._policies[agent]

    @cached_property
    def _skills_with_resources(self) -> list[str]:
        return [name for name, skill in self.skills.resources.items() if skill.sources]

    def _rules(self, agent: Agent) -> Iterator[Granted]:
        if skills := [f"skill.{skill}" for skill in dict.fromkeys((*agent.skills, *agent.hooks.values()))]:
            yield Granted(Rule(allow=skills), "skills")
        for entry in agent.grants:
            if isinstance(entry, Rule):
                yield Granted(entry, "grants")
            elif entry in self.grants:
                yield from (Granted(rule, f"Grant {entry}") for rule in self.grants[entry].rules)

    def secret_names(self) -> dict[str, list[str]]:
        """Each secret that a manifest names, and the manifests that do."""
        names = defaultdict(list)
        for key, resource in self.resources.items():
            spec = resource.spec
            if spec["kind"] == "Toolset":
                named = self.toolsets[spec["name"]].secret_names()
            elif key == SETTINGS_KEY:
                named = list(dict.fromkeys(it["secret"] for it in self.alerts if "secret" in it))
            elif "webhook" in spec:
                named = spec["webhook"].get("secret", [])
            else:
                named = spec.get("secret", [])
            for name in listed(named):
                names[str(name)].append(key)
        return names
