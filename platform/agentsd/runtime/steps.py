"""One step, or one item of it: its rounds, its attempts, and its work."""

from collections.abc import Awaitable
from functools import cached_property, partial

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.runs import Task
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.skill import LlmStep, LoopStep
from agentsd.runtime.calls import SKIPPED, Calls, Frame
from agentsd.runtime.conversation import Conversation
from agentsd.runtime.effects import PROGRESS, Deadline
from agentsd.runtime.failures import is_fatal
from agentsd.runtime.program import PreparedStep

_LONGEST_PROGRESS = 500


class Tolerated(Struct, frozen=True):
    """The outcome of a step that failed under `on_error: continue`."""

    message: str


class Steps:
    def __init__(self, calls: Calls, agent: str, run: JsonObject, task: Task) -> None:
        self.calls = calls
        self.agent = calls.program.revision.agents[agent]
        self.run = run
        self.task = task
        self.tolerated = 0

    @cached_property
    def instructions(self) -> str:
        if self.task.instructions is not None:
            return self.task.instructions
        return self.calls.program.instructions(self.agent.name, self.run)

    def outcome(self, step: PreparedStep, position: str, scope: JsonObject, frame: Frame) -> Awaitable[Json]:
        """A result, SKIPPED, or Tolerated."""
        return (self._work if step.is_plain else self._settle)(step, position, scope, frame)

    async def _settle(self, step: PreparedStep, position: str, scope: JsonObject, frame: Frame) -> Json:
        settled = self.calls.settled
        if position not in settled:
            try:
                settled[position] = await self._rounds(step, position, scope, frame)
            except Failure as failure:
                settled[position] = self.tolerate(step, failure)
        return settled[position]

    def tolerate(self, step: PreparedStep, failure: Failure) -> Tolerated:
        if step.spec.on_error == "fail" or is_fatal(failure):
            raise failure
        self.tolerated += 1
        return Tolerated(failure.message)

    async def _rounds(self, step: PreparedStep, position: str, scope: JsonObject, frame: Frame) -> Json:
        if not (repeat := step.repeat):
            return await self._attempts(step, position, scope, frame)
        previous, most, reserve = repeat.start(scope), repeat.max(scope), repeat.spec.reserve
        for number in range(1, most + 1):
            if reserve and not await self.calls.effects.affords_round(position, number, reserve):
                return previous
            result = await self._attempts(step, f"{position}@{number}", scope | {"previous": previous}, frame)
            if result is SKIPPED or repeat.until(scope | {"previous": previous, "result": result}):
                return result
            previous = result
        if repeat.spec.on_max == "continue":
            return previous
        raise Failure(f"`until` was still false after {most} rounds", Fault.INVALID)

    def _attempts(self, step: PreparedStep, position: str, scope: JsonObject, outer: Frame) -> Awaitable[Json]:
        if step.progress:
            line = " ".join(step.progress(scope)[:_LONGEST_PROGRESS].split())
            self.calls.effects.note(events.LOG, position, {"level": "info", "logger": PROGRESS}, line)

        def attempt() -> Awaitable[Json]:
            timeout = step.spec.timeout
            deadline = Deadline(timeout, self.calls.effects.now(), outer.deadline) if timeout else outer.deadline
            return self._work(
                step, position, scope, Frame(deadline, step.spec.on_unknown or outer.on_unknown, outer.depth)
            )

        return self.calls.retrying(position, step.retry, outer.deadline, attempt) if step.retry else attempt()

    def _work(self, step: PreparedStep, position: str, scope: JsonObject, frame: Frame) -> Awaitable[Json]:
        body, spec = step.body(scope), step.spec
        if step.tool:
            if step.cache:
                return self.calls.cached_tool(position, step.tool, body, frame, step.cache)
            return self.calls.tool(position, step.tool, body, frame)
        if not isinstance(spec, (LlmStep, LoopStep)):
            return _ready(body)
        conversation = Conversation(
            self.calls,
            frame,
            model=spec.model or self.agent.model,
            params=self.agent.params | spec.params,
            instructions=self.instructions,
            prompt=body,
            attachments=self.task.attachments,
            answer_format=step.format,
        )
        if isinstance(spec, LlmStep):
            work = partial(conversation.ask, position)
        else:
            work = partial(conversation.loop, f"{position}/", self.agent.name, spec.tools, spec.max_steps)
        if not step.cache:
            return work()
        return self.calls.cached(position, [spec.model_dump(), self.instructions, body], step.cache, work)


async def _ready(value: Json) -> Json:
    return value
