"""What the checks may know about the project around a manifest."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple
from zoneinfo import available_timezones

from agentsd import bundled
from agentsd.compiler.catalog import Catalog
from agentsd.compiler.checks.suggestions import Suggester, likely_meant
from agentsd.compiler.checks.templates import Scope
from agentsd.compiler.graph import Analyze, Needs, needs_of
from agentsd.compiler.revision import Revision, resource_key
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.manifests.places import Place, Problem
from agentsd.manifests.skill import Skill
from agentsd.policy.globs import is_glob


class Installed(NamedTuple):
    """What this installation provides, whatever the project."""

    tools: Collection[ToolSpec]
    knows_model: Callable[[str], bool]
    provider_meant: Callable[[str], str | None] = lambda _: None


@dataclass
class CheckContext:
    catalog: Catalog
    installed: Installed
    vars: JsonObject
    analyze: Analyze
    declared: Collection[str]
    """The keys of all manifests, even broken ones: a name that stands for one of those is not a second error."""
    unreadable: Collection[str] | None
    """The words of the files that could not be parsed, any of which may name a manifest. None if one is unread."""
    stale_toolsets: Collection[str]
    suggest: Suggester
    _graphs: dict[str, dict[str, Needs]] = field(default_factory=dict)

    @property
    def revision(self) -> Revision:
        return self.catalog.revision

    @cached_property
    def triggered_skills(self) -> dict[str, list[str]]:
        """By agent, the skills that triggers have it run."""
        skills: dict[str, list[str]] = {}
        for trigger in self.revision.triggers.resources.values():
            if trigger.spec.get("skill") in self.revision.skills:
                skills.setdefault(trigger.spec["agent"], []).append(trigger.spec["skill"])
        return skills

    @cached_property
    def time_zones(self) -> set[str]:
        return available_timezones()

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for key in self.declared:
            kind, _, name = key.partition("/")
            names.setdefault(kind, []).append(name)
        return names

    def scope(self, **names: JsonObject) -> Scope:
        return Scope(self.vars, names, self.suggest)

    def graph(self, skill: Skill) -> dict[str, Needs]:
        if skill.name not in self._graphs:
            self._graphs[skill.name] = needs_of(skill, self.analyze)
        return self._graphs[skill.name]

    def missing(self, kind: str, name: str) -> bool:
        if resource_key(kind, name) in self.declared:
            return False
        return self.unreadable is not None and name not in self.unreadable

    def unsure_of(self, pattern: str) -> bool:
        """Whether a name or a glob may stand for tools that are not known, as their manifest or lock is wrong."""
        family, _, member = pattern.partition(".")
        all_read = self.unreadable is not None and not self.unreadable
        whole = all_read and len(self.declared) == len(self.revision.resources)
        if is_glob(family):
            return bool(self.stale_toolsets) or not whole
        if family in ("skill", "agent"):
            broken = pattern not in self.catalog and not self.missing(family.capitalize(), member)
            return not whole if is_glob(member) else broken
        if family in self.catalog.reserved:
            return False
        return family in self.stale_toolsets or not (
            family in self.revision.toolsets or self.missing("Toolset", family)
        )

    def check_name(self, place: Place, kind: str, name: str) -> Iterator[Problem]:
        if self.missing(kind, name):
            hint = self.suggest(name, self._names.get(kind, ()))
            if not hint and kind in ("Skill", "Grant"):
                hint = likely_meant(name, bundled.skill_families())
            yield Problem(place, f"unknown {kind.lower()} '{name}'", hint)

    def check_model(self, place: Place, name: str | None) -> Iterator[Problem]:
        if name is not None and self.missing("Model", name) and not self.installed.knows_model(name):
            hint = self.suggest(name, self.revision.models) or "name a Model, or a litellm id such as openai/gpt-4o"
            yield Problem(place, f"unknown model '{name}'", hint)
        elif name is not None:
            yield from self.check_provider(place, name)

    def check_provider(self, place: Place, model_id: str) -> Iterator[Problem]:
        provider, slash, _ = model_id.partition("/")
        if slash and (meant := self.installed.provider_meant(provider)):
            yield Problem(place, f"unknown provider '{provider}'", f"did you mean '{meant}'?", "warning")

    def spec(self, tool: str) -> ToolSpec | None:
        """The tool's spec, if it is surely known."""
        return None if tool.partition(".")[0] in self.stale_toolsets else self.catalog.get(tool)

    def check_tool(self, place: Place, pattern: str, *, globs: bool = True) -> Iterator[Problem]:
        if (globs or not is_glob(pattern)) and self.catalog.matching(pattern):
            return
        if self.unsure_of(pattern):
            return
        if globs and is_glob(pattern):
            yield Problem(place, f"'{pattern}' matches no tool", self._tool_meant(pattern), "warning")
        else:
            yield Problem(place, f"unknown tool '{pattern}'", self._tool_meant(pattern))

    def _tool_meant(self, pattern: str) -> str | None:
        """A bundled Toolset whose name is misspelt has not joined the revision, so the catalog cannot suggest it."""
        family, dot, member = pattern.partition(".")
        present = self.catalog.reserved | self.revision.toolsets.keys()
        close = get_close_matches(family.lower(), present | bundled.names(), n=1) if dot else []
        if close and close[0] not in present:
            return f"did you mean '{close[0]}.{member}'?"
        return self.suggest(pattern, self.catalog)
