"""Draws a project, or one skill, as a Mermaid flowchart. Names need no escaping: manifests keep them plain."""

from collections.abc import Iterator

from agentsd.compiler.catalog import SPAWN, Catalog
from agentsd.compiler.graph import needs_of
from agentsd.manifests.skill import LlmStep, LoopStep, Skill, ToolStep
from agentsd.templates import analyze


class _Chart:
    def __init__(self, direction: str) -> None:
        self.lines = [f"flowchart {direction}"]
        self._ids: dict[str, str] = {}

    def node(self, key: str, shape: str, label: str) -> str:
        """Ids are numbered, because a name such as `end` means something to Mermaid."""
        if key not in self._ids:
            self._ids[key] = f"n{len(self._ids)}"
            half = len(shape) // 2
            self.lines.append(f'  {self._ids[key]}{shape[:half]}"{label}"{shape[half:]}')
        return self._ids[key]

    def edge(self, start: str, end: str, arrow: str = "-->") -> None:
        self.lines.append(f"  {start} {arrow} {end}")


def project_chart(catalog: Catalog, only: str | None = None) -> str:
    chart, revision = _Chart("LR"), catalog.revision

    def node(tool: str) -> str:
        family, _, name = tool.partition(".")
        shape = None if tool == SPAWN else {"agent": "([])", "skill": "[[]]"}.get(family)
        return chart.node(tool, shape, name) if shape else chart.node(tool, "[]", tool)

    for trigger in revision.triggers.values():
        if only in (None, trigger.agent):
            start = chart.node(
                trigger.name, "{{}}", f"{trigger.name}: {'webhook' if trigger.webhook else trigger.event or 'schedule'}"
            )
            chart.edge(start, node(f"agent.{trigger.agent}"), f'-->|"{trigger.skill}"|' if trigger.skill else "-->")
    for agent in [only] if only else revision.agents:
        start = node(f"agent.{agent}")
        for tool in catalog.granted(agent):
            approved = any(granted.rule.approval for granted in catalog.rules(agent, tool).allows)
            chart.edge(start, node(tool), '-.->|"approval"|' if approved else "-->")
    return "\n".join(chart.lines)


def skill_chart(skill: Skill) -> str:
    chart = _Chart("TD")
    nodes = {name: chart.node(name, "[]", "<br/>".join(_label(skill, name))) for name in skill.steps}
    for name, needs in needs_of(skill, analyze).items():
        for other in sorted(needs.all):
            chart.edge(nodes[other], nodes[name], "-->" if other in needs.results else "-.->")
    return "\n".join(chart.lines)


def _label(skill: Skill, name: str) -> Iterator[str]:
    step = skill.steps[name]
    yield name
    yield step.tool if isinstance(step, ToolStep) else {LlmStep: "llm", LoopStep: "agent_loop"}.get(type(step), "value")
    if options := [option for option in ("when", "each", "repeat", "retry") if option in step.model_fields_set]:
        yield ", ".join(options)
