"""Runs a skill's steps, each as soon as those that it waits for have ended."""

from functools import partial

from agentsd.contracts import events
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import Json, JsonObject, type_name
from agentsd.runtime.calls import SKIPPED, Frame
from agentsd.runtime.failures import StepFailure, all_succeeded, redo_of, within
from agentsd.runtime.program import PreparedSkill, PreparedStep
from agentsd.runtime.steps import Steps, Tolerated


class SkillRun:
    """Once a step fails no other starts, but those that began are seen to their end: a call cut short would have
    an unknown outcome. Which had begun is a matter of timing, so each that is held back is recorded."""

    def __init__(self, steps: Steps, skill: PreparedSkill, inputs: JsonObject, prefix: str, frame: Frame) -> None:
        self._steps = steps
        self._effects = steps.calls.effects
        self._skill = skill
        self._prefix = prefix
        self._frame = frame
        self._results: JsonObject = {}
        self._errors = skill.no_errors.copy()
        self._scope = {
            "vars": skill.vars,
            "inputs": inputs,
            "steps": self._results,
            "errors": self._errors,
            "run": steps.run,
        }
        self._blockers = skill.blockers.copy()
        self._skipped: set[str] = set()
        self._failed = False
        self._halted: list[str] = []

    async def output(self) -> Json:
        if self._skill.guide is not None:
            return self._skill.guide
        try:
            await self._follow(self._skill.first)
        except Failure as failure:
            raise StepFailure(failure.message, failure.fault, [*redo_of(failure), *self._halted]) from None
        try:
            return self._skill.output(self._scope)
        except Failure as failure:
            raise within("output", failure) from None

    async def _follow(self, ready: list[PreparedStep]) -> None:
        """Run these steps, and then all that they were the last to block."""
        note, blockers = self._effects.note, self._blockers
        while len(ready) == 1:
            step = ready[0]
            position = self._prefix + step.name
            try:
                if self._skipped and not self._skipped.isdisjoint(step.skips_with):
                    outcome = SKIPPED
                elif step.each or not step.when or (outcome := self._verdict(step, self._scope)) is None:
                    if self._halts(position, events.STEP_STARTED, self._failed):
                        return
                    if step.each:
                        outcome = await self._each(step, position)
                    else:
                        note(events.STEP_STARTED, position)
                        outcome = await self._steps.outcome(step, position, self._scope, self._frame)
            except Failure as failure:
                self._failed = True
                note(events.STEP_FAILED, position, {"error": failure.message})
                raise within(f"step '{step.name}'", failure) from None
            self._keep(step, position, outcome)
            ready = []
            for follower in step.followers:
                blockers[follower.name] -= 1
                if not blockers[follower.name]:
                    ready.append(follower)
        if ready:
            all_succeeded(await self._effects.together([partial(self._follow, [step]) for step in ready]))

    def _halts(self, position: str, start: str, after_failure: bool) -> bool:
        """Whether to hold a step or an item back. Another attempt at the failure forgets that it was."""
        effects, mark = self._effects, f"{position}~halt"
        key = self._steps.calls.key(mark)
        if not effects.noted(events.STEP_HALTED, key):
            if not after_failure or effects.noted(start, position) or effects.noted(events.STEP_FAILED, position):
                return False
            effects.note(events.STEP_HALTED, key)
        self._halted.append(mark)
        return True

    def _verdict(self, step: PreparedStep, scope: JsonObject) -> Json:
        """None if the step's `when` lets it run, and otherwise its outcome."""
        try:
            return None if not step.when or step.when(scope) else SKIPPED
        except Failure as failure:
            return self._steps.tolerate(step, failure)

    def _keep(self, step: PreparedStep, position: str, outcome: Json) -> None:
        name = step.name
        if outcome is SKIPPED:
            cause = min(self._skipped.intersection(step.skips_with), default=None)
            why = {"reason": f"it reads '{cause}', which was skipped, and has no `if_skipped: run`"} if cause else None
            self._results[name] = None
            self._skipped.add(name)
            self._effects.note(events.STEP_SKIPPED, position, why)
        elif isinstance(outcome, Tolerated):
            self._results[name] = None
            self._errors[name] = [{"index": None, "item": None, "message": outcome.message}]
            self._effects.note(events.STEP_FAILED, position, {"error": outcome.message, "tolerated": True})
        else:
            self._results[name] = outcome
            self._effects.note(events.STEP_FINISHED, position)

    async def _each(self, step: PreparedStep, position: str) -> list[Json]:
        assert step.each
        items = step.each(self._scope)
        if not isinstance(items, list):
            raise Failure(f"`each` must give a list, not {type_name(items)}", Fault.INVALID)
        self._effects.note(events.STEP_STARTED, position, {"items": len(items)})
        outcomes: list[Json] = [None] * len(items)
        unclaimed = iter(enumerate(items))
        stopped = halted = False

        async def work() -> None:
            nonlocal stopped, halted
            for index, item in unclaimed:
                place, scope = f"{position}[{index}]", self._scope | {"item": item}
                try:
                    if halted:  # items start in order, so none after the first that was held back has started
                        return
                    if not step.when or (outcome := self._verdict(step, scope)) is None:
                        if halted := self._halts(place, events.ITEM_STARTED, stopped):
                            return
                        self._effects.note(events.ITEM_STARTED, place)
                        outcome = await self._steps.outcome(step, place, scope, self._frame)
                except Failure as failure:
                    stopped = self._failed = True
                    raise within(f"item {index}", failure) from None
                outcomes[index] = outcome

        if items:
            all_succeeded(await self._effects.together([work] * min(step.spec.concurrency, len(items))))
        self._errors[step.name] = [
            {"index": index, "item": items[index], "message": outcome.message}
            for index, outcome in enumerate(outcomes)
            if isinstance(outcome, Tolerated)
        ]
        return [None if outcome is SKIPPED or isinstance(outcome, Tolerated) else outcome for outcome in outcomes]
