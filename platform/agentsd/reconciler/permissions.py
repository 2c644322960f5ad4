"""The permission diff: what each agent could newly do, or no longer, by itself and through others."""

from collections.abc import Callable, Iterator, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.reach import Reach
from agentsd.manifests.grant import Rule
from agentsd.policy.comparison import widenings
from agentsd.policy.globs import is_glob, matcher
from agentsd.policy.grants import Granted, ToolRules
from agentsd.reconciler.changes import Change


class Permission(Struct, frozen=True, kw_only=True):
    agent: str | None
    """None if it bears on the whole project."""
    tool: str | None
    """None if it is about something else, which `subject` names."""
    change: Literal["widened", "narrowed"]
    subject: str
    reason: str
    before: list[str] = []
    after: list[str] = []
    path: list[str] = []
    """The way from the agent to the right: the agents that it calls, then where the rules come from."""
    skills: list[str] = []
    """The skills that have a step which calls the tool."""


class RightsDiff:
    def __init__(self, before: Catalog, after: Catalog, changes: list[Change], renamed: Mapping[str, str]) -> None:
        self._before, self._after = Reach(before), Reach(after)
        self._changed = {f"{change.kind}/{change.name}" for change in changes}
        self._tools_changed = any(
            change.kind == "Toolset" or (change.kind in ("Skill", "Agent") and change.action != "update")
            for change in changes
        )
        agents = {
            new.partition("/")[2]: old.partition("/")[2] for new, old in renamed.items() if new.startswith("Agent/")
        }
        self._old_name = agents | {f"agent.{new}": f"agent.{old}" for new, old in agents.items()}
        self._new_name = {old: new for new, old in self._old_name.items()}

    def entries(self) -> Iterator[Permission]:
        before, after = self._before.catalog.revision, self._after.catalog.revision
        agents = sorted({*after.agents, *(self._new_name.get(name, name) for name in before.agents)})
        own = {agent: found for agent in agents if self._may_differ(agent) and (found := list(self._own(agent)))}
        for agent in agents if own else ():
            yield from own.get(agent, ())
            if agent in after.agents and (self._calls_others(agent) or agent in own):
                yield from self._through_others(agent, own)

    def _may_differ(self, agent: str) -> bool:
        resource = self._after.catalog.revision.agents.resources.get(agent)
        if resource is None or f"Agent/{agent}" in self._changed:
            return True
        grants = resource.spec.get("grants", ())
        shared = (entry for entry in grants if isinstance(entry, str))
        return bool(self._tools_changed and grants) or any(f"Grant/{name}" in self._changed for name in shared)

    def _calls_others(self, agent: str) -> bool:
        patterns = self._after.catalog.revision.policy(agent).allowed_patterns
        return any(it.startswith("agent.") or is_glob(it.partition(".")[0]) for it in patterns)

    def _own(self, agent: str) -> Iterator[Permission]:
        before, after, former = self._before.catalog, self._after.catalog, self._old_name.get(agent, agent)
        tools = {self._new_name.get(tool, tool) for tool in _named_tools(before, former)} | _named_tools(after, agent)
        for tool in sorted(tools):
            old, new = _rules(before, former, self._old_name.get(tool, tool)), _rules(after, agent, tool)
            gone = agent not in after.revision.agents or (tool in before and tool not in after)
            reasons = [] if gone else list(dict.fromkeys(widenings(old, new, self._spans(agent))))
            if reasons:
                yield self._entry(agent, tool, "widened", "; ".join(reasons), old, new)
            elif old.possible and not new.possible:
                yield self._entry(agent, tool, "narrowed", "no longer allowed", old, new)
            elif former in before.revision.agents and not gone and any(widenings(new, old, lambda *_: True)):
                yield self._entry(agent, tool, "narrowed", "stricter rules", old, new)

    def _spans(self, agent: str) -> Callable[[Rule, Rule], bool]:
        """A limit that several tools shared is looser once each has its own."""

        def spans(new: Rule, old: Rule) -> bool:
            shared = (tool for tool in self._after.granted(agent) if any(matcher(it)(tool) for it in old.allow))
            return all(any(matcher(it)(tool) for it in new.allow) for tool in shared)

        return spans

    def _entry(
        self, agent: str, tool: str, change: Literal["widened", "narrowed"], reason: str, old: ToolRules, new: ToolRules
    ) -> Permission:
        was, now = [*old.allows, *old.denies], [*new.allows, *new.denies]
        differing = (it.origin for it in (*now, *was) if (it in was) != (it in now))
        return Permission(
            agent=agent,
            tool=tool,
            change=change,
            subject=tool,
            reason=reason,
            before=_described(old, tool),
            after=_described(new, tool),
            path=[agent, next(differing, "grants")],
            skills=self._after.skills_calling(agent, tool),
        )

    def _through_others(self, agent: str, own: Mapping[str, list[Permission]]) -> Iterator[Permission]:
        """What changed for the agents that it calls, and all the rights of those that it can call more freely."""
        after = self._after
        callees = after.callees(agent, after.granted(agent))
        opened: dict[str, None] = {}
        for caller in (agent, *callees):
            edges = [
                it.subject for it in own.get(caller, ()) if it.change == "widened" and it.subject.startswith("agent.")
            ]
            opened |= dict.fromkeys(after.callees(agent, edges))
        for callee, calls in callees.items():
            found = {entry.tool: entry for entry in own.get(callee, ())}
            for tool in after.granted(callee) if callee in opened else ():
                rights = _rules(after.catalog, callee, tool)
                found[tool] = self._entry(callee, tool, "widened", "newly within reach", ToolRules((), None), rights)
            for entry in found.values():
                if not after.forbids(agent, entry.subject):
                    yield replace(entry, agent=agent, path=[agent, *calls, *entry.path[1:]])
        former = self._old_name.get(agent, agent)
        if former in self._before.catalog.revision.agents:
            for callee, calls in self._before.callees(former, self._before.granted(former)).items():
                for tool in self._before.granted(callee) if self._new_name.get(callee, callee) not in callees else ():
                    if not self._before.forbids(former, tool):
                        reason, path = "no longer within reach", [agent, *calls]
                        yield Permission(
                            agent=agent, tool=tool, change="narrowed", subject=tool, reason=reason, path=path
                        )


def _named_tools(catalog: Catalog, agent: str) -> set[str]:
    """A name or a glob that matches no known tool stands for itself: the lock may be stale."""
    patterns = {
        it for granted in catalog.revision.policy(agent).rules for it in granted.rule.allow or granted.rule.deny
    }
    return {tool for pattern in patterns for tool in catalog.matching(pattern) or [pattern]}


def _rules(catalog: Catalog, agent: str, tool: str) -> ToolRules:
    """A glob grants nothing of a tool that does not exist yet, so such a tool is new to the agent when it comes."""
    about = catalog.revision.policy(agent).about(tool)
    if tool not in catalog:
        about = [granted for granted in about if granted.rule.deny or tool in granted.rule.allow]
    return ToolRules(about, catalog.get(tool))


def _described(rules: ToolRules, tool: str) -> list[str]:
    return [_describe(granted, tool) for granted in (*rules.allows, *rules.denies)]


def _describe(granted: Granted, tool: str) -> str:
    return f"allow {tool}" if granted.origin == "skills" else str(granted.rule)
