"""One run, from its task to its output."""

import weakref
from collections.abc import Awaitable
from functools import partial

from agentsd.contracts.errors import Failure
from agentsd.contracts.runs import Origin, Task
from agentsd.contracts.values import Json, JsonObject
from agentsd.runtime.calls import SKIPPED, Calls, Frame
from agentsd.runtime.conversation import Conversation
from agentsd.runtime.effects import Effects
from agentsd.runtime.failures import redo_of
from agentsd.runtime.graph import SkillRun
from agentsd.runtime.history import with_guidance
from agentsd.runtime.program import Program
from agentsd.runtime.steps import Steps


class Interpreter:
    def __init__(
        self, effects: Effects, program: Program, origin: Origin, task: Task, run_id: str, started_at: str
    ) -> None:
        self._origin = origin
        self._calls = Calls(effects, program, partial(_run_skill, weakref.ref(self)))
        run = {"id": run_id, "started_at": started_at, "thread": origin.thread, "user": origin.user}
        self.steps = Steps(self._calls, origin.agent, run, task)

    @property
    def tolerated(self) -> int:
        return self.steps.tolerated

    def keys_to_redo(self, failure: Failure) -> tuple[str, ...]:
        return tuple(map(self._calls.key, redo_of(failure)))

    async def run(self, frame: Frame) -> Json:
        """Run the skill or call the tool, through the gate like any other call, or answer the message."""
        task = self.steps.task
        if self._origin.skill is not None:
            return await self._calls.tool("", f"skill.{self._origin.skill}", task.inputs or {}, frame)
        if self._origin.tool is not None:
            result = await self._calls.tool("call", self._origin.tool, task.inputs or {}, frame)
            return None if result is SKIPPED else result
        agent = self.steps.agent
        conversation = Conversation(
            self._calls,
            frame,
            model=agent.model,
            params=agent.params,
            instructions=with_guidance(self.steps.instructions, task.history),
            prompt=task.message or "",
            attachments=task.attachments,
            thread=None if self._origin.thread is None else {"thread": self._origin.thread, "user": self._origin.user},
            history=task.history,
        )
        return await conversation.loop("", agent.name, None, agent.max_steps)


def _run_skill(
    interpreter: weakref.ref[Interpreter], name: str, inputs: JsonObject, prefix: str, frame: Frame
) -> Awaitable[Json]:
    """Calls lead back to the interpreter that makes them, and a strong reference would form a cycle."""
    running = interpreter()
    assert running
    return SkillRun(running.steps, running.steps.calls.program.skill(name), inputs, prefix, frame).output()
