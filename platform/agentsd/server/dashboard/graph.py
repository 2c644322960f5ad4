"""Lays a skill's steps out from left to right, each after all that it waits for."""

from collections.abc import Mapping
from graphlib import TopologicalSorter
from statistics import fmean
from typing import NamedTuple

from agentsd.compiler.graph import needs_of
from agentsd.manifests.skill import LlmStep, LoopStep, Skill, Step, ToolStep
from agentsd.templates import analyze

WIDTH, HEIGHT = 164, 48
_ACROSS, _DOWN, _MARGIN = WIDTH + 44, HEIGHT + 16, 16
_MOST_DRAWN = 60


class Node(NamedTuple):
    name: str
    does: str
    x: int
    y: int


class Graph(NamedTuple):
    nodes: list[Node]
    edges: list[tuple[str, str]]
    """The step that each leads to, and its SVG path."""
    width: int
    height: int

    @property
    def crowded(self) -> bool:
        """It is then shown as a grid of cells, in the order of `nodes`."""
        return len(self.nodes) > _MOST_DRAWN


def graph_of(skill: Skill) -> Graph:
    if len(skill.steps) > _MOST_DRAWN:
        return Graph([Node(name, _does(step), 0, 0) for name, step in skill.steps.items()], [], 0, 0)
    needs = _direct({name: found.all for name, found in needs_of(skill, analyze).items()})
    depths: dict[str, int] = {}
    for name in TopologicalSorter(needs).static_order():
        depths[name] = 1 + max((depths[it] for it in needs[name]), default=-1)
    columns = [[name for name in skill.steps if depths[name] == depth] for depth in sorted(set(depths.values()))]
    tallest = max(map(len, columns), default=0)
    nodes: dict[str, Node] = {}
    for depth, column in enumerate(columns):
        column.sort(key=lambda name: fmean([nodes[it].y for it in needs[name]] or [0]))
        for row, name in enumerate(column):
            y = _MARGIN + row * _DOWN + (tallest - len(column)) * _DOWN // 2
            nodes[name] = Node(name, _does(skill.steps[name]), _MARGIN + depth * _ACROSS, y)
    edges = [(name, _curve(nodes[it], nodes[name])) for name in nodes for it in sorted(needs[name])]
    width, height = (len(columns) - 1) * _ACROSS + WIDTH, (tallest - 1) * _DOWN + HEIGHT
    return Graph(list(nodes.values()), edges, width + 2 * _MARGIN, height + 2 * _MARGIN)


def _direct(needs: Mapping[str, frozenset[str]]) -> dict[str, set[str]]:
    """Without the edges that a longer path implies, which would run behind other steps."""
    earlier: dict[str, set[str]] = {}
    for name in TopologicalSorter(needs).static_order():
        earlier[name] = set(needs[name]).union(*(earlier[it] for it in needs[name]))
    return {name: set(own).difference(*(earlier[it] for it in own)) for name, own in needs.items()}


def _curve(start: Node, end: Node) -> str:
    bend, y1, y2 = _ACROSS - WIDTH, start.y + HEIGHT // 2, end.y + HEIGHT // 2
    return f"M{start.x + WIDTH} {y1}H{end.x - bend}c{bend // 2} 0 {bend // 2} {y2 - y1} {bend} {y2 - y1}"


def _does(step: Step) -> str:
    what = (
        step.tool if isinstance(step, ToolStep) else {LlmStep: "llm", LoopStep: "agent loop"}.get(type(step), "value")
    )
    return what + " · each" * (step.each is not None) + " · repeat" * (step.repeat is not None)
