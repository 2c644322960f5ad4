"""The Test kind: one run, on stand-ins for its models and for the outside world, and what it should come to."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, GetJsonSchemaHandler, model_validator
from pydantic_core import CoreSchema

from agentsd.manifests.fields import Manifest, Names, ProjectPath, Section

_MANY = 1_000_000


class Abbreviated(Section):
    """A section for which a text may stand, as the value of its `shorthand` key."""

    shorthand: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: object) -> object:
        return {cls.shorthand: value} if isinstance(value, str) else value

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"anyOf": [{"type": "string"}, handler(schema)]}


class Call(Abbreviated):
    """A call of a tool. Its name alone may stand for it."""

    shorthand = "tool"
    tool: str = Field(description="The tool's name.")
    arguments: dict[str, Any] = Field({}, alias="with", description="Its arguments. Expected ones may be a part.")


class Answering(Section):
    """What replies and stubs share."""

    error: str | None = Field(None, description="The call fails with this message.")
    final: bool = Field(False, description="With `error`: trying again cannot help, so `retry` does not.")
    times: Annotated[int, Field(ge=1, le=_MANY)] | Literal["any"] = Field(
        1, description="How many calls it answers. It must be used up, unless this is `any`."
    )

    @model_validator(mode="after")
    def _final_is_an_error(self) -> Self:
        if self.final and self.error is None:
            raise ValueError("`final` needs `error`")
        return self


class Reply(Answering, Abbreviated):
    """One answer of a model. Its text alone may stand for it. A call takes the first that fits and is not used up."""

    shorthand = "say"
    say: Any = Field(None, description="The text. Any other value is written as JSON.")
    calls: list[Call] = Field([], description="The tools that it calls.")
    cut_off: bool = Field(False, description="It ends at the limit of output tokens.")
    when: str | None = Field(None, description="It fits only a prompt that holds this text.")
    prompt: str | None = Field(None, description="It fits only this very prompt.")
    instructions: str | None = Field(None, description="It fits only this very system prompt.")

    @model_validator(mode="after")
    def _answers_one_way(self) -> Self:
        if (self.error is None) == (self.say is None and not self.calls):
            raise ValueError("a reply has `say` or `calls`, or else `error`")
        return self


class Stub(Answering):
    """One result of a tool. A call takes the first that fits and is not used up, and else what `tools` has."""

    tool: str = Field(description="The tool's name.")
    arguments: dict[str, Any] = Field({}, alias="with", description="It fits only calls with these arguments.")
    result: Any = Field(None, description="The result.")
    unknown: bool = Field(False, description="With `error`: the call was sent, and its outcome is unknown.")

    @model_validator(mode="after")
    def _answers_one_way(self) -> Self:
        if self.error is not None and "result" in self.model_fields_set:
            raise ValueError("a stub has either `result` or `error`")
        if self.unknown and self.error is None:
            raise ValueError("`unknown` needs `error`")
        return self


class Expectations(Section):
    """What the run should come to. Only the status is checked unasked."""

    status: Literal["succeeded", "failed", "waiting", "skipped"] | None = Field(
        None, description="By default `succeeded`, or `failed` with `error`. `skipped`: the trigger starts no run."
    )
    output: Any = Field(None, description="The whole output.")
    contains: Any = Field(None, description="A part of it: some of its text, of its keys or of its elements.")
    error: str | None = Field(None, description="A part of the run's error.")
    calls: list[Call] | None = Field(None, description="All the calls that are made, in any order, but for skills.")
    denied: Names | None = Field(None, description="The tool of each call that is denied.")
    memory: dict[str, Any] = Field({}, description="Values in the agent's memory afterwards. Null stands for none.")
    files: dict[ProjectPath, str | None] = Field({}, description="Likewise, the texts of files in its workspace.")
    check: Names = Field([], description="Expressions that must be true. They read `output`, `calls` and `vars`.")
    judge: str | None = Field(
        None, description="Under --live, what a model is to find true of the output, in place of `output`."
    )


class Clock(Section):
    """What templates read as `run.id` and `run.started_at`."""

    id: str | None = Field(None, pattern="^[0-9a-f]{24}$", description="By default a new one.")
    started_at: str | None = Field(None, description="A time such as `2030-01-31T09:00:00Z`. By default, now.")


class Test(Manifest):
    """A run that `platform test` makes on throwaway state. It is no part of a revision, and holds no templates."""

    __test__ = False  # pytest must not collect it

    kind: Literal["Test"] = Field(description="The kind of manifest.")
    agent: str | None = Field(None, description="The agent to run.")
    skill: str | None = Field(None, description="The skill to run.")
    inputs: dict[str, Any] = Field({}, description="The skill's inputs.")
    message: str | None = Field(None, description="In place of a skill: a message for the agent to answer.")
    thread: str | None = Field(None, description="The conversation that the run belongs to.")
    user: str | None = Field(None, description="The user that the run acts for.")
    trigger: str | None = Field(None, description="In place of all those: a trigger to start from.")
    event: dict[str, Any] = Field({}, description="What the trigger reads as `event`, such as `body` and `headers`.")
    run: Clock = Field(Clock(), description="Fixes the run's id and time.")
    memory: dict[str, Any] = Field({}, description="Values that the agent remembers beforehand.")
    files: dict[ProjectPath, str] = Field({}, description="Files in its workspace, which is otherwise empty.")
    replies: list[Reply] = Field([], description="The models' answers.")
    tools: dict[str, Any] = Field({}, description="By tool, a result that stands in for every call of it.")
    stubs: list[Stub] = Field([], description="Results and errors for single calls, in order or by their arguments.")
    real: Names = Field([], description="Names or globs of outside tools that are really to be called.")
    decisions: list[Literal["approve", "reject", "retry", "skip"]] = Field(
        [], description="What a person decides, each time that the run waits for that."
    )
    expect: Expectations = Field(Expectations(), description="What the run should come to.")

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        given = self.model_fields_set
        if self.trigger is not None:
            if own := sorted(given & {"agent", "skill", "inputs", "message", "thread", "user"}):
                raise ValueError(f"the trigger decides `{own[0]}`, so a test with `trigger` has none")
        elif self.agent is None or (self.skill is None) == (self.message is None):
            raise ValueError("a test has `agent` and either `skill` or `message`, or else `trigger`")
        elif "event" in given:
            raise ValueError("`event` needs `trigger`")
        return self
