"""What a call of a tool goes through: approvals, unknown outcomes, and the tools that the interpreter carries out."""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from typing import Final, NamedTuple

from agentsd.compiler.catalog import SLEEP, SPAWN, is_intrinsic
from agentsd.contracts import events
from agentsd.contracts.durations import format_duration, seconds
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.runs import Answer
from agentsd.contracts.tools import OnUnknown, RetryPolicy
from agentsd.contracts.values import Json, JsonObject
from agentsd.policy.globs import matcher
from agentsd.runtime.effects import ChildCall, Deadline, Effects, Failed, Held, ToolCall, Waiting
from agentsd.runtime.failures import StepFailure, is_transient, redo_of
from agentsd.runtime.naming import offered_names
from agentsd.runtime.program import Program

MAX_DEPTH = 16
SKIPPED: Final = object()
"""The outcome of a step that did not run. Templates see null."""

_MAX_BLIND_RETRIES = 3


class Frame(NamedTuple):
    """What a call inherits from the steps around it."""

    deadline: Deadline | None = None
    on_unknown: OnUnknown | None = None
    depth: int = 0


class Calls:
    def __init__(
        self, effects: Effects, program: Program, run_skill: Callable[[str, JsonObject, str, Frame], Awaitable[Json]]
    ) -> None:
        self.effects = effects
        self.program = program
        self.settled: dict[str, Json] = {}
        """By position, the outcomes that later work was built on. A retry from further out leaves them as they are."""
        self._run_skill = run_skill
        self._attempts: dict[str, int] = {}
        self._retries: dict[str, int] = {}

    def key(self, position: str) -> str:
        """The key of the current attempt at a position."""
        return f"{position}#{self._attempts[position]}" if position in self._attempts else position

    def _try_again(self, failure: Failure) -> None:
        """Give the calls that caused a failure new keys. All others keep theirs, and so are not made again."""
        for position in redo_of(failure):
            self._attempts[position] = self._attempts.get(position, 1) + 1

    async def retrying(
        self, position: str, policy: RetryPolicy, deadline: Deadline | None, work: Callable[[], Awaitable[Json]]
    ) -> Json:
        attempt = 0
        while True:
            attempt += 1
            try:
                return await work()
            except Failure as failure:
                if attempt >= policy.attempts or not is_transient(failure):
                    raise
                self._try_again(failure)
                number = self._retries[position] = self._retries.get(position, 0) + 1
                pause = min(policy.backoff * 2.0 ** (attempt - 1), max(policy.max_backoff, policy.backoff))
                data = {"attempt": attempt + 1, "pause": pause, "error": failure.message}
                self.effects.note(events.STEP_RETRYING, f"{position}~{number}", data)
            if pause:
                await self.wait(
                    f"{position}~{number}", Waiting(kind="sleep", seconds=pause, reason="to retry", deadline=deadline)
                )

    async def cached(
        self,
        position: str,
        subject: Json,
        lifetime: float,
        work: Callable[[], Awaitable[Json]],
        tool: str | None = None,
    ) -> Json:
        recalled = await self.effects.recall(f"{position}~cache", subject, lifetime, tool)
        if recalled.slot is None:
            return recalled.value
        result = await work()
        if result is not SKIPPED:
            self.effects.note(events.CACHE_SET, position, {"key": recalled.slot, "lifetime": lifetime}, result)
        return result

    async def cached_tool(self, position: str, tool: str, arguments: JsonObject, frame: Frame, lifetime: float) -> Json:
        """A result from the cache passes the gate, and any approval, like one that is made anew."""
        check = ToolCall(tool, arguments, f"{position}~gate", frame.deadline, check_only=True)
        resolved = await self._settle(check, await self.effects.call_tool(self.key(check.position), check), frame)
        work = partial(self.tool, position, tool, resolved, frame, approved=check.approved)
        return await self.cached(position, [tool, resolved], lifetime, work, tool)

    async def tool(
        self,
        position: str,
        tool: str,
        arguments: JsonObject,
        frame: Frame,
        offered: bool = True,
        approved: bool = False,
    ) -> Json:
        call = ToolCall(tool, arguments, position, frame.deadline, offered, approved)
        outcome = await self.effects.call_tool(self.key(position), call)
        if isinstance(outcome, (Failed, Held)):
            outcome = await self._settle(call, outcome, frame)
        if outcome is not SKIPPED and is_intrinsic(tool) and tool not in self.program.stood_in:
            return await self._carry_out(position, tool, outcome, frame)
        return outcome

    async def wait(self, position: str, waiting: Waiting) -> Answer:
        answer = await self.effects.wait(self.key(position), waiting)
        if answer.decision == "abandoned":
            raise StepFailure("it was waiting when another step failed", Fault.ABANDONED, [position])
        if answer.decision == "timeout":
            raise StepFailure("timed out while waiting", Fault.TIMEOUT, [position])
        return answer

    async def _settle(self, call: ToolCall, outcome: Json, frame: Frame) -> Json:
        """Each further round of one call has a position of its own, and so has the wait before it."""
        position = call.position
        for round_number in count(1):
            if isinstance(outcome, Held):
                await self._approval(f"{position}?", call, outcome)
                call.arguments, call.approved = outcome.arguments, True
            elif not isinstance(outcome, Failed):
                break
            elif outcome.fault is not Fault.UNKNOWN:
                raise StepFailure(outcome.message, outcome.fault, [position])
            elif not await self._should_repeat(position, call, outcome, frame, round_number):
                return SKIPPED
            if frame.deadline:
                frame.deadline.restart(self.effects.now())
            position = f"{call.position}!{round_number}"
            outcome = await self.effects.call_tool(self.key(position), call)
        return outcome

    async def _approval(self, position: str, call: ToolCall, held: Held) -> None:
        waiting = Waiting(kind="approval", seconds=held.expires, tool=call.tool, arguments=held.arguments)
        answer = await self.wait(position, waiting)
        if answer.decision == "expired":
            message = f"nobody approved {call.tool} within {format_duration(held.expires)}"
            raise StepFailure(message, Fault.DENIED, [position])
        if answer.decision != "approve":
            message = f"{answer.by} rejected {call.tool}" + (f": {answer.text}" if answer.text else "")
            raise StepFailure(message, Fault.DENIED, [position])

    async def _should_repeat(self, position: str, call: ToolCall, failed: Failed, frame: Frame, rounds: int) -> bool:
        choice = frame.on_unknown or self.program.catalog[call.tool].on_unknown
        if choice == "fail":
            raise StepFailure(failed.message, Fault.UNKNOWN, [position])
        if choice == "retry":
            if rounds > _MAX_BLIND_RETRIES:
                raise StepFailure(failed.message, Fault.ERROR, [position])
            return True
        waiting = Waiting(kind="unknown", seconds=None, tool=call.tool, arguments=call.arguments, reason=failed.message)
        return (await self.wait(f"{position}?", waiting)).decision == "retry"

    async def _carry_out(self, position: str, tool: str, arguments: JsonObject, frame: Frame) -> Json:
        family, _, name = tool.partition(".")
        inner = f"{position}/" if position else ""
        if family not in ("skill", "agent"):
            return await self._wait_on_request(f"{inner}wait", tool, arguments, frame)
        if frame.depth >= MAX_DEPTH:
            raise Failure(f"skills and agents may call each other at most {MAX_DEPTH} deep", Fault.INVALID)
        if family == "skill":
            return await self._run_skill(
                name, arguments, inner, Frame(frame.deadline, frame.on_unknown, frame.depth + 1)
            )
        child = ChildCall(
            agent=None if tool == SPAWN else name,
            message=arguments["message"],
            thread=arguments.get("thread"),
            instructions=arguments.get("instructions"),
            tools=await self._lent_tools(f"{inner}tools", arguments["tools"]) if tool == SPAWN else None,
            background=arguments["background"],
            position=f"{inner}run",
            deadline=frame.deadline,
            depth=frame.depth + 1,
        )
        reply = await self.effects.call_agent(self.key(child.position), child)
        if isinstance(reply, Failed):
            who = "the spawned agent" if tool == SPAWN else f"the agent '{name}'"
            raise StepFailure(f"{who} failed: {reply.message}", reply.fault, [child.position])
        return reply

    async def _lent_tools(self, key: str, patterns: list[str]) -> tuple[str, ...]:
        """A model knows its tools by their offered names, so those count too."""
        held, lent = offered_names(await self.effects.tools(key, None)), set()
        for pattern in patterns:
            matches = matcher(pattern)
            if not (found := {tool for name, tool in held.items() if matches(tool) or matches(name)}):
                raise Failure(f"{SPAWN} is denied: '{pattern}' is none of the tools of its caller", Fault.DENIED)
            lent |= found
        return tuple(sorted(lent))

    async def _wait_on_request(self, position: str, tool: str, arguments: JsonObject, frame: Frame) -> str | None:
        try:
            length = seconds(arguments["duration" if tool == SLEEP else "expires"])
        except ValueError as error:
            raise Failure(f"{tool}: {error}", Fault.INVALID) from None
        waiting = Waiting(
            kind="sleep" if tool == SLEEP else "question",
            seconds=length,
            tool=tool,
            arguments=arguments,
            deadline=frame.deadline,
        )
        answer = await self.wait(position, waiting)
        if tool == SLEEP or answer.decision == "answer":
            return answer.text
        if answer.decision == "expired":
            raise StepFailure(f"nobody answered within {format_duration(length)}", Fault.TIMEOUT, [position])
        raise StepFailure(f"{answer.by} declined to answer", Fault.DENIED, [position])
