"""The Skill kind: a graph of steps."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Discriminator, Field, Tag, WithJsonSchema, model_validator

from agentsd.contracts.errors import unknown
from agentsd.contracts.tools import OnUnknown
from agentsd.manifests.fields import Duration, Identifier, Manifest, Names, Params, Prompt, Section
from agentsd.manifests.places import Place

TYPE_NAMES = ("string", "integer", "number", "boolean", "array", "object")


def _expand_type_name(value: object) -> object:
    if not isinstance(value, str):
        return value
    if value not in TYPE_NAMES:
        raise ValueError(unknown("type", value, TYPE_NAMES))
    return {"type": value}


ValueSchema: TypeAlias = Annotated[
    dict[str, Any],
    BeforeValidator(_expand_type_name),
    WithJsonSchema({"anyOf": [{"enum": list(TYPE_NAMES)}, {"type": "object"}]}),
]


def _rounds(value: object) -> object:
    if not (type(value) is int and value >= 1) and not (isinstance(value, str) and "{{" in value):
        raise ValueError("expected a whole number of at least 1, or one expression")
    return value


Rounds: TypeAlias = Annotated[
    int | str,
    BeforeValidator(_rounds),
    WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 1}, {"type": "string"}]}),
]


class Retry(Section):
    """Tries a failed step again. Calls that succeeded are not repeated, nor is a write whose outcome is unknown."""

    attempts: int = Field(3, ge=1, le=1000, description="The most attempts, counting the first.")
    backoff: Duration = Field(1.0, description="The pause before the second attempt. It doubles each time.")
    max_backoff: Duration = Field(300.0, description="The longest pause.")


class Repeat(Section):
    """Runs a step again and again. Its templates see `previous`, the last result."""

    until: str = Field(description="One expression that reads `result` and `previous`. The step ends when it is true.")
    max: Rounds = Field(description="The most rounds: a number, or one expression.")
    on_max: Literal["fail", "continue"] = Field(
        "fail", description="With `continue`, a step whose `until` is still false at `max` gives its last result."
    )
    start: Any = Field(None, description="What `previous` is in the first round. Strings are templates.")
    reserve: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The share of the run's budget to keep for later steps. If one more round of the usual cost would "
        "cut into it, the step gives its last result.",
    )


class StepOptions(Section):
    """What any step takes."""

    description: str = Field("", description="What the step is for.")
    progress: str | None = Field(
        None, description="A line for those who follow the run, as the step, each item or each round starts."
    )
    when: str | bool = Field(True, description="One expression. The step is skipped unless it is true.")
    after: Names = Field([], description="Steps that must end first, beside those that this step references.")
    if_skipped: Literal["skip", "run"] = Field("skip", description="What to do if a step it references was skipped.")
    each: str | list[Any] | None = Field(None, description="A list. The step runs for each `item`, and gives a list.")
    concurrency: int = Field(16, ge=1, le=10_000, description="The most items of `each` that run at once.")
    repeat: Repeat | None = Field(None, description="Runs the step until a condition holds.")
    retry: Retry | None = Field(None, description="Tries the step again if it fails.")
    timeout: Duration | None = Field(None, gt=0, description="How long one attempt may take, approvals aside.")
    cache: Duration | None = Field(
        None, description="How long the result is reused for the same agent, user and arguments or prompt. 0 is never."
    )
    on_error: Literal["fail", "continue"] = Field(
        "fail", description="With `continue`, a failure gives null and is listed in `errors.NAME`."
    )
    on_unknown: OnUnknown | None = Field(
        None, description="What to do when nobody knows whether a write took effect. By default, as its tool says."
    )


class ModelOptions(StepOptions):
    """What the steps that call a model take."""

    model: str | None = Field(None, min_length=1, description="Overrides the agent's model.")
    params: Params = Field({}, description="Overrides the agent's `params`, key by key.")
    result_schema: ValueSchema | None = Field(
        None, alias="schema", description="A JSON Schema, or a type's name. The result is such a value, not text."
    )


class LlmStep(ModelOptions):
    """Asks the model once."""

    llm: Prompt = Field(description="The prompt.")


class LoopStep(ModelOptions):
    """Lets the model call tools until it has an answer."""

    agent_loop: Prompt = Field(description="The goal.")
    tools: Names | None = Field(None, description="Names or globs of the tools to offer. By default, all granted.")
    max_steps: int = Field(20, ge=1, description="The most model calls.")


class ToolStep(StepOptions):
    """Calls one tool."""

    tool: str = Field(description="The tool's name.")
    arguments: dict[str, Any] = Field({}, alias="with", description="Its arguments. Strings are templates.")


class ValueStep(StepOptions):
    """Shapes data, with no effect."""

    value: Any = Field(description="Any value. Strings are templates.")


_STEP_TYPES = {"llm": LlmStep, "agent_loop": LoopStep, "tool": ToolStep, "value": ValueStep}


def _step_type(step: object) -> str | None:
    if isinstance(step, StepOptions):
        return type(step).__name__
    found = [step_type for key, step_type in _STEP_TYPES.items() if isinstance(step, dict) and key in step]
    return found[0].__name__ if len(found) == 1 else None


Step: TypeAlias = Annotated[
    Annotated[LlmStep, Tag("LlmStep")]
    | Annotated[LoopStep, Tag("LoopStep")]
    | Annotated[ToolStep, Tag("ToolStep")]
    | Annotated[ValueStep, Tag("ValueStep")],
    Discriminator(
        _step_type,
        custom_error_type="step_type",
        custom_error_message="a step has exactly one of `llm`, `tool`, `agent_loop` and `value`",
    ),
]


class Skill(Manifest):
    """Work that an agent can do. It has no rights of its own: it runs with those of the agent that runs it."""

    kind: Literal["Skill"] = Field(description="The kind of manifest.")
    inputs: dict[Identifier, ValueSchema] = Field(
        {}, description="Each input's type name or JSON Schema. An input is required unless it has a `default`."
    )
    steps: dict[Identifier, Step] = Field(
        {}, description="The steps, by name. They run as soon as the steps that they reference have ended."
    )
    output: Any = Field(
        None,
        description="The result. Strings are templates. By default, the result of the final step, or a mapping by "
        "name if several steps are final.",
    )
    internal: bool = Field(False, description="It is a part of other skills, so a model is not offered it unasked.")
    guide: str | None = Field(
        None, description="In place of steps: text that a model is handed, unchanged, when it invokes the skill."
    )

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.guide is None and not self.steps:
            raise ValueError("a skill needs `steps`")
        if self.guide is not None and (self.steps or self.inputs or self.output is not None):
            raise ValueError("a skill with a `guide` has no `steps`, `inputs` or `output`")
        return self


_RUN_TIME = {"with": "arguments"} | {key: key for key in ("llm", "agent_loop", "value", "when", "each", "progress")}
"""The keys of a step whose templates are rendered by runs, and not by the plan, each with its field."""
_RUN_TIME_IN_REPEAT = ("until", "max", "start")


def is_run_time(place: Place) -> bool:
    """Whether runs render a template at this place in a step."""
    return place[0] in _RUN_TIME or (place[0] == "repeat" and len(place) > 1 and place[1] in _RUN_TIME_IN_REPEAT)


def run_time_values(step: Step) -> dict[str, Any]:
    """The parts of the step that runs render, under the keys that a manifest gives them."""
    fields = vars(step)
    values = {key: fields[name] for key, name in _RUN_TIME.items() if name in fields}
    if step.repeat:
        values["repeat"] = {key: getattr(step.repeat, key) for key in _RUN_TIME_IN_REPEAT}
    return values
