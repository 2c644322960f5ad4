"""The effect seam on the journal: an effect that has a recorded outcome gives it, and any other is performed."""

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from agentsd.compiler.catalog import is_intrinsic
from agentsd.contracts import events
from agentsd.contracts.errors import Failure
from agentsd.contracts.models import ModelReply
from agentsd.contracts.runs import Answer
from agentsd.contracts.values import Json, JsonObject, decode, digest, encode
from agentsd.engines.journal.model_calls import ModelCalls
from agentsd.engines.journal.run import ActiveRun
from agentsd.engines.journal.tool_calls import call_tool, only_reads
from agentsd.policy.budget import Cost, Dimension
from agentsd.policy.globs import matcher
from agentsd.runtime.effects import ChildCall, Failed, Held, ModelCall, Recalled, ToolCall, Waiting
from agentsd.store.cache import ReadCache
from agentsd.tools import artifacts

_T = TypeVar("_T")
_LASTING = (events.THREAD_SAID, events.CACHE_SET)
_SIFTED = ("fs.", "shell.", "code.")
"""These leave out the files that rules deny, so their results depend on the grants."""

BRIEF_SLEEP = 60.0
"""A run stays in memory through a sleep that is no longer than this."""


class JournalEffects:
    def __init__(self, run: ActiveRun, run_child: Callable[[ActiveRun, ChildCall], Awaitable[Json | Failed]]) -> None:
        self._run = run
        self._run_child = run_child
        self._outcomes = run.history.outcomes
        self._noted = run.history.noted
        self._dry = run.history.origin.rehearsal == "dry"
        self._models = ModelCalls(run)
        self._used_before: dict[str, Cost] = {}

    def now(self) -> float:
        return self._run.services.store.clock()

    def note(self, event_type: str, position: str, data: JsonObject | None = None, payload: Json = None) -> None:
        if (event_type, position) not in self._noted and not (self._dry and event_type in _LASTING):
            self._noted.add((event_type, position))
            self._run.record(
                event_type, position, encode(data) if data else None, None if payload is None else encode(payload)
            )

    def noted(self, event_type: str, position: str) -> bool:
        return (event_type, position) in self._noted

    def together(self, branches: Sequence[Callable[[], Awaitable[_T]]]) -> Awaitable[list[_T | Failure]]:
        return self._run.branches.together(branches)

    async def tools(self, key: str, patterns: Sequence[str] | None) -> list[str]:
        if key not in self._outcomes:
            run = self._run
            current = await run.services.deployments.current()
            origin = run.history.origin
            agent = run.deployment.revision.agents[origin.agent]
            unasked = {f"skill.{skill}" for skill in agent.hooks.values() if skill not in agent.skills}
            self._outcomes[key] = [
                tool
                for tool in (run.deployment.granted(origin.agent) if origin.tools is None else origin.tools)
                if (tool not in unasked if patterns is None else any(matcher(pattern)(tool) for pattern in patterns))
                and (not origin.read_only or only_reads(run.deployment.catalog[tool]))
                and run.deployment.gate(run.lineage, tool, current).possible
            ]
            run.record(events.TOOLS_OFFERED, key, None, encode(self._outcomes[key]))
        return list(self._outcomes[key])

    async def call_tool(self, key: str, call: ToolCall) -> Json | Failed | Held:
        if self._run.history.moves:
            self._run.arrive(key, call.deadline)
        if key not in self._outcomes:
            self._outcomes[key] = await call_tool(self._run, key, call)
        return self._outcomes[key]

    async def call_model(self, key: str, call: ModelCall) -> ModelReply | Failed:
        if self._run.history.moves:
            self._run.arrive(key, call.deadline)
        if key not in self._outcomes:
            if (place := self._run.elsewhere(None)) is not None:
                await self._run.move(place, key, call.deadline)
            self._outcomes[key] = await self._models.make(key, call)
        outcome: ModelReply | Failed = self._outcomes[key]
        return outcome

    async def call_agent(self, key: str, call: ChildCall) -> Json | Failed:
        if key not in self._outcomes:
            outcome = self._outcomes[key] = await self._run_child(self._run, call)
            if isinstance(outcome, Failed):
                self._run.record_failure(
                    events.CHILD_FAILED, key, outcome.message, outcome.fault, agent=call.agent or "spawn"
                )
            else:
                self._run.record(events.CHILD_FINISHED, key, encode({"agent": call.agent or "spawn"}), encode(outcome))
        return self._outcomes[key]

    async def recall(self, key: str, subject: Json, lifetime: float, tool: str | None) -> Recalled:
        if key not in self._outcomes:
            run = self._run
            slot = digest([run.history.identity, run.history.origin.user, await self._circumstances(tool), subject])
            found = await run.services.store.ask(ReadCache(slot, lifetime))
            files = await self._adopt(*found[0]) if found else None
            if files is not None:
                [(result, _)] = found
                for file in files:
                    run.record(events.ARTIFACT_KEPT, key, encode(file))
                self._outcomes[key] = Recalled(None, decode(result))
                run.record(events.CACHE_HIT, key, encode({"slot": slot}), result)
            else:
                self._outcomes[key] = Recalled(slot)
                run.record(events.CACHE_MISSED, key, encode({"key": slot}))
        recalled: Recalled = self._outcomes[key]
        return recalled

    def _adopt(self, result: str, maker: str | None) -> Awaitable[list[JsonObject] | None]:
        run = self._run
        if run.services.files is not None:
            return run.services.files.adopt(run, result, maker)
        return artifacts.adopt(run.services.store.folder, result, maker, run.root)

    async def _circumstances(self, tool: str | None) -> Json:
        """All that a result depends on beside its arguments or prompt. A plain tool's outlasts a revision."""
        run, origin, task = self._run, self._run.history.origin, self._run.history.task
        files = list(run.caller.plot)
        if tool and not is_intrinsic(tool) and not tool.startswith(_SIFTED):
            return [run.deployment.revision.toolsets.resources.get(tool.partition(".")[0]), files]
        revisions = [run.deployment.record.digest, (await run.services.deployments.current()).record.digest]
        return [
            revisions,
            files,
            run.lineage,
            origin.tools,
            origin.read_only,
            task.attachments,
            task.instructions,
            tool and origin.thread,
        ]

    async def affords_round(self, position: str, number: int, reserve: float) -> bool:
        key = f"{position}@{number}~budget"
        if not self.noted(events.ITEM_STARTED, key) and not self.noted(events.STEP_HALTED, key):
            used: Cost = {**self._run.meter.charged, "time": self._run.worked}
            if number == 1:
                self._used_before[position] = used
            # After a restart nobody knows what was used before the first round, so the rounds are charged with it.
            before = self._used_before.get(position, {})
            fits = number == 1 or all(
                spent + (used[dimension] - before.get(dimension, 0)) / (number - 1) <= limit * (1 - reserve)
                for dimension, spent, limit in await self._budgets(used)
            )
            self.note(events.ITEM_STARTED if fits else events.STEP_HALTED, key)
        return self.noted(events.ITEM_STARTED, key)

    async def _budgets(self, used: Cost) -> list[tuple[Dimension, float, float]]:
        """What is spent of each limit that binds the run, and the limit. Of a shared one, the run's part counts."""
        run, budget = self._run, self._run.meter.budget
        own: dict[Dimension, float | None] = {"steps": budget.steps, "time": budget.time}
        shared = await run.spending.left(await run.services.deployments.current())
        return [
            *((account.dimension, account.spent, account.limit) for account in run.meter.accounts()),
            *((dimension, used[dimension], limit) for dimension, limit in own.items() if limit),
            *((dimension, used[dimension], used[dimension] + left) for dimension, left in shared),
        ]

    async def wait(self, key: str, waiting: Waiting) -> Answer:
        run, history = self._run, self._run.history
        if (earlier := history.deadlines.pop(key, None)) and waiting.deadline:
            for deadline, at in zip(waiting.deadline.chain(), earlier, strict=True):
                deadline.at = min(deadline.at, at - time.time() + self.now())
        if key not in history.open_waits:
            if key in history.answers:
                return history.answers[key]
            history.open_waits[key] = _terms(waiting, self.now())
            run.record(events.WAIT_STARTED, key, encode(history.open_waits[key]), encode(waiting.arguments))
            run.services.store.flush()
        answer = history.answers.get(key) or await self._park(key, history.open_waits[key])
        history.close_wait(key, answer)
        run.record(events.WAIT_FINISHED, key, encode({"decision": answer.decision}), encode(answer))
        await run.seat.take_again()
        return answer

    async def _park(self, key: str, terms: JsonObject) -> Answer:
        until, at_the_end = terms["until"], Answer("timeout" if terms["times_out"] else "expired")
        if until is not None and (
            until <= time.time() or (terms["kind"] == "sleep" and self._run.history.origin.rehearsal)
        ):
            return at_the_end
        return await self._run.branches.park(
            (self._run.history.id, key),
            None if until is None else (until, at_the_end),
            brief=terms["kind"] == "sleep" and until - time.time() <= BRIEF_SLEEP,
            firm=terms["kind"] == "unknown",
        )


def _terms(waiting: Waiting, now: float) -> JsonObject:
    seconds, times_out = waiting.seconds, False
    if waiting.deadline and seconds is not None and (left := waiting.deadline.nearest().at - now) < seconds:
        seconds, times_out = left, True
    until = None if seconds is None else time.time() + seconds
    return {
        "kind": waiting.kind,
        "tool": waiting.tool,
        "reason": waiting.reason,
        "until": until,
        "times_out": times_out,
        "deadlines": [it.at - now + time.time() for it in (waiting.deadline.chain() if waiting.deadline else ())],
    }
