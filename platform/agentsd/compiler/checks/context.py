"""What the checks may know about the project around a manifest."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.graph import Analyze, Needs, needs_of
from agentsd.compiler.revision import Revision, resource_key
from agentsd.contracts.errors import suggestion
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.manifests.places import Place, Problem
from agentsd.policy.globs import is_glob

_MAX_SUGGESTIONS = 50


class Installed(NamedTuple):
    """What this installation provides, whatever the project."""

    tools: Collection[ToolSpec]
    knows_model: Callable[[str], bool]


@dataclass
class CheckContext:
    catalog: Catalog
    installed: Installed
    vars: JsonObject
    analyze: Analyze
    declared: Collection[str]
    """The keys of all manifests, even broken ones: a name that stands for one of those is not a second error."""
    unreadable: bool
    """Some file could not be parsed, so any name may be defined there."""
    stale_toolsets: Collection[str]
    _graphs: dict[str, dict[str, Needs]] = field(default_factory=dict)
    _suggestions: int = 0

    @property
    def revision(self) -> Revision:
        return self.catalog.revision

    @cached_property
    def triggered_skills(self) -> dict[str, list[str]]:
        """By agent, the skills that triggers have it run."""
        skills: dict[str, list[str]] = {}
        for trigger in self.revision.triggers.values():
            if trigger.skill is not None and trigger.skill in self.revision.skills:
                skills.setdefault(trigger.agent, []).append(trigger.skill)
        return skills

    def graph(self, skill: str) -> dict[str, Needs]:
        if skill not in self._graphs:
            self._graphs[skill] = needs_of(self.revision.skills[skill], self.analyze)
        return self._graphs[skill]

    def missing(self, kind: str, name: str) -> bool:
        return resource_key(kind, name) not in self.declared and not self.unreadable

    def suggest(self, name: str, known: Iterable[str]) -> str | None:
        """A suggestion reads every name in the project, so only the first errors get one."""
        self._suggestions += 1
        return suggestion(name, known) if self._suggestions <= _MAX_SUGGESTIONS else None

    def check_name(self, place: Place, kind: str, name: str) -> Iterator[Problem]:
        if self.missing(kind, name):
            known = (key.partition("/")[2] for key in self.declared if key.startswith(f"{kind}/"))
            yield Problem(place, f"unknown {kind.lower()} '{name}'", self.suggest(name, known))

    def check_model(self, place: Place, name: str | None) -> Iterator[Problem]:
        if name is not None and self.missing("Model", name) and not self.installed.knows_model(name):
            hint = self.suggest(name, self.revision.models) or "name a Model, or a litellm id such as openai/gpt-4o"
            yield Problem(place, f"unknown model '{name}'", hint)

    def spec(self, tool: str) -> ToolSpec | None:
        """The tool's spec, if it is surely known."""
        return None if tool.partition(".")[0] in self.stale_toolsets else self.catalog.get(tool)

    def check_tool(self, place: Place, pattern: str, *, globs: bool = True) -> Iterator[Problem]:
        if (globs or not is_glob(pattern)) and self.catalog.matching(pattern):
            return
        family, _, member = pattern.partition(".")
        if family in ("skill", "agent"):
            may_exist = not self.missing(family.capitalize(), member)
        else:
            broken = family not in self.revision.toolsets and not self.missing("Toolset", family)
            may_exist = broken or family in self.stale_toolsets
        if may_exist:
            return
        if globs and is_glob(pattern):
            yield Problem(place, f"'{pattern}' matches no tool", self.suggest(pattern, self.catalog), "warning")
        else:
            yield Problem(place, f"unknown tool '{pattern}'", self.suggest(pattern, self.catalog))
