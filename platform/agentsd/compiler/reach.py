"""What an agent can get at, beyond its own grants: through its skills, its events and the agents it calls."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from agentsd.compiler.catalog import SPAWN, Catalog
from agentsd.contracts.channels import EMIT, RESERVED
from agentsd.manifests.skill import LoopStep, ModelOptions, Step, ToolStep
from agentsd.policy.globs import matcher
from agentsd.templates import is_template


class Link(NamedTuple):
    """A way from an event that an agent may send to the run that a trigger starts with it."""

    channel: str
    agent: str
    skill: str | None

    def __str__(self) -> str:
        return f"event {self.channel} to agent.{self.agent}"


class Reach:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.granted = catalog.granted
        self._links: dict[str, list[Link]] = {}
        self._users: dict[str, dict[str, list[str]]] = {}

    def forbids(self, caller: str, tool: str) -> bool:
        """Whether an agent denies a tool outright, to itself and to all that it calls."""
        return any(it.rule.deny and not it.rule.where for it in self.catalog.revision.policy(caller).about(tool))

    def links(self, agent: str) -> list[Link]:
        """Where the agent's events can lead. Conditions on anything but the channel are taken to hold."""
        if agent not in self._links:
            rules = self.catalog.rules(agent, EMIT)
            listening = self._listening if rules.possible else ()
            self._links[agent] = [link for link in listening if rules.possible_with("channel", link.channel)]
        return self._links[agent]

    @cached_property
    def _listening(self) -> list[Link]:
        specs = (trigger.spec for trigger in self.catalog.revision.triggers.resources.values())
        links = (Link(spec["event"], spec["agent"], spec.get("skill")) for spec in specs if "event" in spec)
        return [link for link in dict.fromkeys(links) if not link.channel.startswith(RESERVED)]

    def _ways(self, agent: str, tools: Iterable[str | Link]) -> Iterator[tuple[str, str, str]]:
        """Each tool that starts another agent, with that agent and a name for the way. A spawned agent is left out,
        as it has no rights beyond its maker's."""
        for tool in tools:
            if isinstance(tool, Link) or tool == EMIT:
                yield from (
                    (EMIT, it.agent, str(it)) for it in ([tool] if isinstance(tool, Link) else self.links(agent))
                )
            elif tool.startswith("agent.") and tool != SPAWN:
                yield tool, tool.removeprefix("agent."), tool

    def callees(
        self, root: str, first: Iterable[str | Link], passable: Callable[[str, str], bool] = lambda *_: True
    ) -> dict[str, tuple[str, ...]]:
        """The agents that these tools of `root` lead to, each with the calls on the shortest way there."""
        found: dict[str, tuple[str, ...]] = {}
        pending: deque[tuple[str, Iterable[str | Link], tuple[str, ...]]] = deque([(root, first, ())])
        while pending:
            agent, tools, path = pending.popleft()
            for tool, callee, way in self._ways(agent, tools):
                if callee == root or callee in found or self.forbids(root, tool) or not passable(agent, tool):
                    continue
                found[callee] = (*path, way)
                pending.append((callee, self.granted(callee), found[callee]))
        return found

    def through_skill(self, agent: str, skill: str) -> tuple[set[str], bool]:
        """The granted tools that a skill may call, also through other skills, and whether it uses a model."""
        tools: set[str] = set()
        uses_model, pending = False, [skill]
        while pending:
            for step in self.catalog.revision.skills[pending.pop()].steps.values():
                uses_model = uses_model or isinstance(step, ModelOptions)
                patterns = [step.tool] if isinstance(step, ToolStep) else []
                if isinstance(step, LoopStep):
                    patterns = ["*"] if step.tools is None else step.tools
                if SPAWN in self.granted(agent) and any(matcher(pattern)(SPAWN) for pattern in patterns):
                    patterns = [*patterns, *_handed_on(step)]
                new = {it for it in self.granted(agent) if it not in tools and any(matcher(p)(it) for p in patterns)}
                tools |= new
                pending += (tool.removeprefix("skill.") for tool in new if tool.startswith("skill."))
        return tools, uses_model or any(tool.startswith("agent.") or tool == EMIT for tool in tools)

    def skills_calling(self, agent: str, tool: str) -> list[str]:
        """The agent's skills that have a step which calls the tool."""
        if agent not in self._users:
            users: dict[str, list[str]] = {}
            for name in (it.removeprefix("skill.") for it in self.granted(agent) if it.startswith("skill.")):
                steps = self.catalog.revision.skills.resources[name].spec.get("steps", {}).values()
                for called in {step["tool"] for step in steps if "tool" in step}:
                    users.setdefault(called, []).append(name)
            self._users[agent] = users
        return self._users[agent].get(tool, [])


def _handed_on(step: Step) -> list[str]:
    """The globs of the tools that a step may give to an agent that it spawns."""
    tools = step.arguments.get("tools", []) if isinstance(step, ToolStep) else None
    fixed = isinstance(tools, list) and all(isinstance(it, str) and not is_template(it) for it in tools)
    return list(tools or ()) if fixed else ["*"]
