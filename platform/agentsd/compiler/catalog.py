"""The specs of every tool that a revision's agents could be granted."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice, takewhile

from agentsd.compiler.revision import Revision
from agentsd.contracts.schemas import Schema, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.policy.globs import is_glob, literal_prefix, matcher
from agentsd.policy.grants import ToolRules

ASK = "human.ask"
SLEEP = "time.sleep"
SPAWN = "agent.spawn"

_DURATION = {"type": ["string", "number"], "description": "Such as 30s, 10m or 1h30m. A number counts seconds."}
_MESSAGE = {"type": "string", "pattern": r"\S", "description": "What to ask of the agent."}
_BACKGROUND = {"type": "boolean", "default": False, "description": "Give the run's id at once, in place of its reply."}
_INTRINSIC = (
    ToolSpec(
        name=SPAWN,
        description="Hand a task to a temporary agent that has some of your tools, and get its reply.",
        effect="write",
        input=object_schema(
            {
                "message": _MESSAGE,
                "instructions": {"type": "string", "default": "", "description": "Its system prompt."},
                "tools": {
                    "type": "array",
                    "items": {"type": "string"},
                    "default": [],
                    "description": "Names or globs of your own tools that it may use, on your terms.",
                },
                "background": _BACKGROUND,
            }
        ),
        output={"type": "string"},
    ),
    ToolSpec(
        name=ASK,
        description="Ask a person a question, and wait for the answer.",
        effect="read",
        input=object_schema(
            {
                "question": {"type": "string", "description": "What to ask."},
                "choices": {
                    "type": "array",
                    "items": {"type": "string"},
                    "default": [],
                    "description": "If given, the answer is one of these.",
                },
                "expires": {**_DURATION, "default": "7d"},
            }
        ),
        output={"type": "string"},
    ),
    ToolSpec(
        name=SLEEP,
        description="Wait for some time.",
        effect="read",
        input=object_schema({"duration": _DURATION}),
        output={"type": "null"},
    ),
)
_AGENT_INPUT = object_schema(
    {
        "message": _MESSAGE,
        "thread": {
            "type": ["string", "null"],
            "minLength": 1,
            "maxLength": 512,
            "default": None,
            "description": "A conversation to continue.",
        },
        "background": _BACKGROUND,
    }
)


def is_intrinsic(tool: str) -> bool:
    """Whether the interpreter carries out this tool itself, once the gate has admitted the call."""
    return tool.startswith(("skill.", "agent.")) or tool in (ASK, SLEEP)


class Catalog(Mapping[str, ToolSpec]):
    def __init__(self, revision: Revision, builtins: Iterable[ToolSpec]) -> None:
        self.revision = revision
        self._specs = {spec.name: spec for spec in (*_INTRINSIC, *builtins)}
        self.reserved = {"skill", "agent"} | {name.partition(".")[0] for name in self._specs}
        for resource in revision.toolsets.resources.values():
            self._specs |= resource.tools
        self._fixed = list(self._specs)
        self._schemas: dict[str, Schema] = {}
        self._matches: dict[str, list[str]] = {}
        self._rules: dict[tuple[str, str], ToolRules] = {}
        self._granted: dict[str, list[str]] = {}

    def __getitem__(self, name: str) -> ToolSpec:
        if name not in self._specs:
            self._specs[name] = self._derive(name)
        return self._specs[name]

    def _derive(self, name: str) -> ToolSpec:
        family, _, member = name.partition(".")
        if family == "skill":
            skill = self.revision.skills[member]
            return ToolSpec(name=name, description=skill.description, effect="write", input=object_schema(skill.inputs))
        if family == "agent":
            description = self.revision.agents[member].description or f"Send a message to the agent {member}."
            return ToolSpec(
                name=name, description=description, effect="write", input=_AGENT_INPUT, output={"type": "string"}
            )
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    @cached_property
    def _names(self) -> list[str]:
        skills = (f"skill.{name}" for name in self.revision.skills)
        return sorted([*self._fixed, *skills, *(f"agent.{name}" for name in self.revision.agents)])

    def matching(self, pattern: str) -> list[str]:
        """The tools that a name or a glob stands for."""
        if not is_glob(pattern):
            return [pattern] if pattern in self else []
        if pattern not in self._matches:
            prefix = literal_prefix(pattern)
            onward = islice(self._names, bisect_left(self._names, prefix), None)
            candidates = takewhile(lambda name: name.startswith(prefix), onward)
            self._matches[pattern] = list(filter(matcher(pattern), candidates))
        return self._matches[pattern]

    def schema(self, tool: str) -> Schema:
        if tool not in self._schemas:
            self._schemas[tool] = Schema(self[tool].input)
        return self._schemas[tool]

    def rules(self, agent: str, tool: str) -> ToolRules:
        if (agent, tool) not in self._rules:
            self._rules[agent, tool] = ToolRules(self.revision.policy(agent).about(tool), self.get(tool))
        return self._rules[agent, tool]

    def granted(self, agent: str) -> list[str]:
        """The tools that the agent could call, with the right arguments."""
        if agent not in self._granted:
            patterns = self.revision.policy(agent).allowed_patterns
            named = {tool for pattern in patterns for tool in self.matching(pattern)}
            self._granted[agent] = sorted(tool for tool in named if self.rules(agent, tool).possible)
        return self._granted[agent]
