"""The permission diff: what each agent could newly do, or no longer, by itself and through others."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.reach import Link, Reach
from agentsd.contracts.channels import EMIT
from agentsd.contracts.durations import format_duration
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import as_text
from agentsd.manifests.grant import Rule
from agentsd.policy.comparison import widenings
from agentsd.policy.globs import covers, is_glob, literal_prefix, matcher
from agentsd.policy.grants import Granted, ToolRules
from agentsd.reconciler.changes import Change
from agentsd.reconciler.claims import new_code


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


def widened(agent: str | None, subject: str, reason: str, before: object, after: object) -> Permission:
    """A widening that is not about a tool."""
    old, new = ([] if value is None else [as_text(value)] for value in (before, after))
    return Permission(agent=agent, tool=None, change="widened", subject=subject, reason=reason, before=old, after=new)


class RightsDiff:
    """`unsure` names the toolsets whose tools are not known, because the lock is stale."""

    def __init__(
        self,
        before: Catalog,
        after: Catalog,
        changes: list[Change],
        renamed: Mapping[str, str],
        unsure: Collection[str],
    ) -> None:
        self._before, self._after = Reach(before), Reach(after)
        self._changed = {f"{change.kind}/{change.name}" for change in changes}
        self._tools_changed = any(map(_changes_tools, changes))
        self._unsure = unsure
        self._new_code = new_code(before.revision, after.revision)
        agents = {
            new.partition("/")[2]: old.partition("/")[2] for new, old in renamed.items() if new.startswith("Agent/")
        }
        self._old_name = agents | {f"agent.{new}": f"agent.{old}" for new, old in agents.items()}
        self._new_name = {old: new for new, old in self._old_name.items()}

    def entries(self) -> Iterator[Permission]:
        before, after = self._before.catalog.revision, self._after.catalog.revision
        agents = sorted({*after.agents, *(self._new_name.get(name, name) for name in before.agents)})
        own = {agent: found for agent in agents if self._may_differ(agent) and (found := list(self._own(agent)))}
        for agent in agents if own or any(key.startswith("Trigger/") for key in self._changed) else ():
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
        return any(it.startswith(("agent.", "event.")) or is_glob(it.partition(".")[0]) for it in patterns)

    def _own(self, agent: str) -> Iterator[Permission]:
        before, after, former = self._before.catalog, self._after.catalog, self._old_name.get(agent, agent)
        tools = {self._new_name.get(tool, tool) for tool in self._named(before, former)} | self._named(after, agent)
        for tool in sorted(tools):
            old = _rules(before, former, self._old_name.get(tool, tool), to_come=after.get(tool))
            new = _rules(after, agent, tool)
            gone = agent not in after.revision.agents or (tool in before and tool not in after)
            if not gone and (reasons := self._reasons(agent, tool, old, new)):
                yield self._entry(agent, tool, "widened", "; ".join(reasons), old, new)
            elif old.possible and not new.possible:
                yield self._entry(agent, tool, "narrowed", "no longer allowed", old, new)
            elif former in before.revision.agents and not gone and any(widenings(new, old, lambda *_: True)):
                yield self._entry(agent, tool, "narrowed", "stricter rules", old, new)

    def _named(self, catalog: Catalog, agent: str) -> set[str]:
        """The tools that an agent's rules name. A name or a glob whose tools are not known stands for itself."""
        patterns = {it for rule, _ in catalog.revision.policy(agent).rules for it in rule.allow or rule.deny}
        tools = {tool for pattern in patterns for tool in catalog.matching(pattern) or [pattern]}
        return tools | {pattern for pattern in patterns if _may_name(pattern, self._unsure)}

    def _reasons(self, agent: str, tool: str, old: ToolRules, new: ToolRules) -> list[str]:
        reasons = list(dict.fromkeys(widenings(old, new, self._spans(agent))))
        if old.possible and new.possible and _may_name(tool, self._new_code):
            reasons.append("runs changed code")
        unknown = tool not in self._after.catalog and _may_name(tool, self._unsure)
        if not reasons and unknown and any(it not in new.allows for it in old.allows):
            reasons.append("a rule has changed, and the lock does not say which tools it bears on")
        return reasons

    def _spans(self, agent: str) -> Callable[[Rule, Rule], bool]:
        """A limit that several tools shared is looser once each has its own."""

        def spans(new: Rule, old: Rule) -> bool:
            shared = (tool for tool in self._after.granted(agent) if _allows(old, self._old_name.get(tool, tool)))
            return (new.allow == old.allow and not self._old_name) or all(_allows(new, tool) for tool in shared)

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
            widened_tools = (it.subject for it in own.get(caller, ()) if it.change == "widened")
            edges = [
                way for tool in widened_tools for way in (after.links(caller) if tool == EMIT else [tool])
            ] + self._new_links(caller)
            opened |= dict.fromkeys(after.callees(agent, edges))
        for callee, calls in callees.items():
            found = {entry.tool: entry for entry in own.get(callee, ())}
            for tool in sorted(self._named(after.catalog, callee)) if callee in opened else ():
                if (rights := _rules(after.catalog, callee, tool)).possible:
                    nothing = ToolRules((), None)
                    found[tool] = self._entry(callee, tool, "widened", "newly within reach", nothing, rights)
            for entry in found.values():
                if is_glob(entry.subject) or not after.forbids(agent, entry.subject):
                    yield replace(entry, agent=agent, path=[agent, *calls, *entry.path[1:]])
        yield from self._out_of_reach(agent, callees)

    def _new_links(self, agent: str) -> list[Link]:
        old = self._before.links(self._old_name.get(agent, agent))
        known = {link._replace(agent=self._new_name.get(link.agent, link.agent)) for link in old}
        return [it for it in self._after.links(agent) if it not in known and it._replace(skill=None) not in known]

    def _out_of_reach(self, agent: str, callees: Collection[str]) -> Iterator[Permission]:
        before, former = self._before, self._old_name.get(agent, agent)
        for callee, calls in before.callees(former, before.granted(former)).items():
            for tool in before.granted(callee) if self._new_name.get(callee, callee) not in callees else ():
                if not before.forbids(former, tool):
                    reason, path = "no longer within reach", [agent, *calls]
                    yield Permission(agent=agent, tool=tool, change="narrowed", subject=tool, reason=reason, path=path)


def _changes_tools(change: Change) -> bool:
    """Whether a tool comes, goes or takes other arguments, which bears on agents that have not changed."""
    if change.kind == "Skill" and any(field.path.startswith("inputs") for field in change.fields):
        return True
    return change.kind == "Toolset" or (change.kind in ("Skill", "Agent") and change.action != "update")


def _may_name(pattern: str, toolsets: Collection[str]) -> bool:
    """Whether a name or a glob could stand for a tool of these toolsets."""
    family, dot, _ = literal_prefix(pattern).partition(".")
    return family in toolsets if dot else any(name.startswith(family) for name in toolsets)


def _allows(rule: Rule, tool: str) -> bool:
    return any(matcher(pattern)(tool) for pattern in rule.allow)


def _rules(catalog: Catalog, agent: str, tool: str, to_come: ToolSpec | None = None) -> ToolRules:
    """A glob grants nothing of a tool that does not exist yet, so such a tool is new to the agent when it comes.

    `to_come` is the spec that it then has. It had no arguments before that could have been matched otherwise.
    """
    if tool in catalog:
        return catalog.rules(agent, tool)
    about = catalog.revision.policy(agent).about(tool)
    named = [it for it in about if tool in it.rule.allow or any(covers(glob, tool) for glob in it.rule.deny)]
    return ToolRules(named, to_come)


def _described(rules: ToolRules, tool: str) -> list[str]:
    return [_describe(granted, tool) for granted in (*rules.allows, *rules.denies)]


def _describe(granted: Granted, tool: str) -> str:
    rule = granted.rule
    if granted.origin == "skills":
        return f"allow {tool}"
    usual = rule.expires == Rule.model_fields["expires"].default
    return str(rule) if usual else f"{rule} (an approval expires in {format_duration(rule.expires)})"
