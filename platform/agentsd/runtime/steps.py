"""One step, or one item of it: its rounds, its attempts, and its work."""

from collections.abc import Awaitable
from functools import cached_property

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.skill import LlmStep, LoopStep
from agentsd.runtime.calls import SKIPPED, Calls, Frame
from agentsd.runtime.conversation import Conversation
from agentsd.runtime.effects import Deadline, Waiting
from agentsd.runtime.failures import is_fatal, is_transient
from agentsd.runtime.program import PreparedStep


class Tolerated(Struct, frozen=True):
    """The outcome of a step that failed under `on_error: continue`."""

    message: str


class Steps:
    def __init__(self, calls: Calls, agent: str, run: JsonObject) -> None:
        self.calls = calls
        self.agent = calls.program.revision.agents[agent]
        self.run = run
        self.tolerated = 0
        self._retries: dict[str, int] = {}

    @cached_property
    def instructions(self) -> str:
        return self.calls.program.instructions(self.agent.name, self.run)

    async def outcome(self, step: PreparedStep, position: str, scope: JsonObject, frame: Frame) -> Json:
        """A result, SKIPPED, or Tolerated."""
        if step.is_plain:
            return await self._work(step, position, scope, frame)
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
        if not step.spec.repeat or not step.until:
            return await self._attempts(step, position, scope, frame)
        previous = None
        for number in range(1, step.spec.repeat.max + 1):
            result = await self._attempts(step, f"{position}@{number}", scope | {"previous": previous}, frame)
            if result is SKIPPED or step.until(scope | {"previous": previous, "result": result}):
                return result
            previous = result
        raise Failure(f"`until` was still false after {step.spec.repeat.max} rounds", Fault.INVALID)

    async def _attempts(self, step: PreparedStep, position: str, scope: JsonObject, outer: Frame) -> Json:
        spec, effects = step.spec, self.calls.effects
        attempt = 0
        while True:
            attempt += 1
            deadline = Deadline(spec.timeout, effects.now(), outer.deadline) if spec.timeout else outer.deadline
            try:
                return await self._work(
                    step, position, scope, Frame(deadline, spec.on_unknown or outer.on_unknown, outer.depth)
                )
            except Failure as failure:
                if not spec.retry or attempt >= spec.retry.attempts or not is_transient(failure):
                    raise
                self.calls.try_again(failure)
                number = self._retries[position] = self._retries.get(position, 0) + 1
                pause = min(spec.retry.backoff * 2.0 ** (attempt - 1), max(spec.retry.max_backoff, spec.retry.backoff))
                data = {"attempt": attempt + 1, "pause": pause, "error": failure.message}
                effects.note(events.STEP_RETRYING, f"{position}~{number}", data)
            if pause:
                waiting = Waiting(kind="sleep", seconds=pause, reason="to retry", deadline=outer.deadline)
                await self.calls.wait(f"{position}~{number}", waiting)

    def _work(self, step: PreparedStep, position: str, scope: JsonObject, frame: Frame) -> Awaitable[Json]:
        body, spec = step.body(scope), step.spec
        if step.tool:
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
            answer_format=step.format,
        )
        if isinstance(spec, LlmStep):
            return conversation.ask(position)
        return conversation.loop(f"{position}/", spec.tools, spec.max_steps)


async def _ready(value: Json) -> Json:
    return value
