"""The order of a skill's steps, as their templates imply it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from agentsd.manifests.places import Place, texts
from agentsd.manifests.skill import Skill, Step, run_time_values
from agentsd.templates import Analysis, is_template

Analyze: TypeAlias = Callable[[str], Analysis]


class Needs(NamedTuple):
    """The steps that one step waits for."""

    results: frozenset[str]
    """Those whose result it reads. If one was skipped, so is this step."""
    all: frozenset[str]


def step_templates(step: Step) -> Iterator[tuple[Place, str]]:
    """Each template of a step, with its place in the step."""
    return ((place, text) for place, text in texts(run_time_values(step)) if is_template(text))


def needs_of(skill: Skill, analyze: Analyze) -> dict[str, Needs]:
    """What each step waits for. Names that are not steps are left out: the checks report them."""
    graph = {}
    for name, step in skill.steps.items():
        read: dict[object, set[str]] = {"steps": set(), "errors": set()}
        for _, text in step_templates(step):
            for reference in analyze(text).references:
                root, other = (*reference.path, None)[:2]
                if root in read and isinstance(other, str) and other in skill.steps:
                    read[root].add(other)
        after = (other for other in step.after if other in skill.steps)
        graph[name] = Needs(frozenset(read["steps"]), frozenset((*read["steps"], *read["errors"], *after)))
    return graph


def cycles(graph: Mapping[str, Collection[str]]) -> Iterator[list[str]]:
    """Cycles that share no node, each ending where it began. A graph that has any gives at least one."""
    finished: set[str] = set()
    for root in graph:
        path, onward, depths = [root], [iter(sorted(graph[root]))], {root: 0}
        reported = 0  # the path up to here holds a node of a cycle that was given
        while path and root not in finished:
            node = next(onward[-1], None)
            if node is None:
                onward.pop()
                finished.add(path.pop())
                reported = min(reported, len(path))
            elif node in finished or node not in graph:
                continue
            elif node not in depths:
                depths[node] = len(path)
                path.append(node)
                onward.append(iter(sorted(graph[node])))
            elif depths[node] >= reported:
                yield [*path[depths[node] :], node]
                reported = len(path)


def final_steps(graph: dict[str, Needs]) -> list[str]:
    """The steps that no other waits for. Their results are a skill's default output."""
    return sorted(graph.keys() - {other for needs in graph.values() for other in needs.all})
