"""A revision's skills, made ready to run. Each is prepared once, when a run first needs it."""

from collections.abc import Callable, Mapping

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.graph import Needs, final_steps, needs_of
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.tools import RetryPolicy
from agentsd.contracts.values import Json, JsonObject, encode
from agentsd.manifests.skill import LlmStep, LoopStep, ModelOptions, Repeat, Skill, Step, ToolStep
from agentsd.runtime.answers import AnswerFormat
from agentsd.runtime.offers import Menu
from agentsd.templates import analyze, compile_text, compile_value

_MAX_MENUS = 1024


class PreparedRepeat:
    def __init__(self, spec: Repeat) -> None:
        self.spec = spec
        self.until = compile_value(spec.until)
        self.start = compile_value(spec.start)
        self._max = compile_value(spec.max)

    def max(self, scope: JsonObject) -> int:
        most = self._max(scope)
        if type(most) not in (int, float) or most < 1 or most % 1:
            raise Failure(f"`max` must give a whole number of at least 1, not {encode(most)[:100]}", Fault.INVALID)
        return int(most)


class PreparedStep:
    def __init__(self, name: str, spec: Step, needs: Needs, catalog: Catalog) -> None:
        self.name = name
        self.spec = spec
        self.needs = needs
        self.followers: list[PreparedStep] = []
        self.skips_with = needs.results if spec.if_skipped == "skip" else frozenset()
        self.tool = spec.tool if isinstance(spec, ToolStep) else None
        self.body = _body(spec)
        """Renders the arguments, the prompt or the value."""
        self.when = None if spec.when is True else compile_value(spec.when)
        self.each = None if spec.each is None else compile_value(spec.each)
        self.repeat = PreparedRepeat(spec.repeat) if spec.repeat else None
        self.progress = compile_text(spec.progress) if spec.progress else None
        schema = spec.result_schema if isinstance(spec, ModelOptions) else None
        self.format = None if schema is None else AnswerFormat(schema)
        if self.tool and self.tool not in catalog:  # only a Toolset whose harness has never connected gets this far
            advice = "connect its harness, then run `platform tools lock` and `platform apply`"
            raise Failure(f"{self.tool} is not known yet; {advice}", Fault.INVALID)
        tool = catalog[self.tool] if self.tool else None
        self.retry = RetryPolicy(**dict(spec.retry)) if spec.retry else tool.retry if tool else None
        self.cache = tool.cache if tool and spec.cache is None else spec.cache
        options = self.retry, self.repeat, self.progress, spec.timeout, spec.on_unknown, spec.on_error != "fail"
        self.is_plain = not any(options)


def _body(step: Step) -> Callable[[Mapping[str, Json]], Json]:
    match step:
        case ToolStep():
            return compile_value(step.arguments)
        case LlmStep():
            return compile_text(step.llm)
        case LoopStep():
            return compile_text(step.agent_loop)
    return compile_value(step.value)


class PreparedSkill:
    def __init__(self, skill: Skill, variables: JsonObject, catalog: Catalog) -> None:
        graph = needs_of(skill, analyze)
        self.name = skill.name
        self.vars = variables
        self.guide = skill.guide
        self.steps = {name: PreparedStep(name, step, graph[name], catalog) for name, step in skill.steps.items()}
        for step in self.steps.values():
            for other in step.needs.all:
                self.steps[other].followers.append(step)
        self.first = [step for step in self.steps.values() if not step.needs.all]
        self.blockers = {name: len(needs.all) for name, needs in graph.items()}
        self.no_errors: JsonObject = {name: [] for name in graph}
        self._final = final_steps(graph)
        self._output = None if skill.output is None else compile_value(skill.output)

    def output(self, scope: JsonObject) -> Json:
        if self._output:
            return self._output(scope)
        results = {name: scope["steps"][name] for name in self._final}
        return results if len(results) > 1 else results[self._final[0]]


class Program:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.revision = catalog.revision
        self.stood_in: frozenset[str] = frozenset()
        """In a test, the tools that the engine answers for, even those that the interpreter would carry out."""
        skills = self.revision.skills.resources
        self.internal = frozenset(f"skill.{name}" for name, skill in skills.items() if "internal" in skill.spec)
        """The skills that a model is offered only if a step's `tools` has them."""
        self._skills: dict[str, PreparedSkill] = {}
        self._menus: dict[tuple[str, tuple[str, ...]], Menu] = {}

    def skill(self, name: str) -> PreparedSkill:
        if name not in self._skills:
            skills = self.revision.skills
            self._skills[name] = PreparedSkill(skills[name], skills.resources[name].vars, self.catalog)
        return self._skills[name]

    def menu(self, agent: str, tools: tuple[str, ...]) -> Menu:
        if (agent, tools) not in self._menus:
            if len(self._menus) >= _MAX_MENUS:
                self._menus.clear()
            self._menus[agent, tools] = Menu(self.catalog, agent, tools)
        return self._menus[agent, tools]

    def instructions(self, agent: str, run: JsonObject) -> str:
        agents = self.revision.agents
        return compile_text(agents[agent].instructions)({"vars": agents.resources[agent].vars, "run": run})
