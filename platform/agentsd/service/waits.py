"""Answering what runs wait for, and resuming those that stopped."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from msgspec.structs import replace

from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.contracts.events import Event
from agentsd.contracts.runs import Answer, Run, Wait
from agentsd.contracts.values import JsonObject, well_formed
from agentsd.manifests.agent import Budget
from agentsd.manifests.kinds import validate
from agentsd.service.core import Core
from agentsd.service.repeats import Repeats
from agentsd.service.run_following import already_ended
from agentsd.service.runs import Runs
from agentsd.service.who import whoami
from agentsd.store.runs import Reopen
from agentsd.store.timeline import LastSeq
from agentsd.store.waits import AnswerWaits, CountOpenWaits, OpenWaits

OnEvent: TypeAlias = Callable[[Event], None] | None
Choice: TypeAlias = Literal["approve", "reject", "answer", "retry", "skip"]
"""The decisions that a person makes."""

_DECIDES: dict[Choice, tuple[tuple[str, ...], str]] = {
    "approve": (("approval",), "an approval"),
    "reject": (("approval", "question"), "an approval or an answer"),
    "answer": (("question",), "an answer"),
    "retry": (("unknown",), "a decision on an unknown outcome"),
    "skip": (("unknown",), "a decision on an unknown outcome"),
}
_WAITS_FOR = {
    "approval": "an approval (`platform approve`)",
    "question": "an answer (`platform answer`)",
    "unknown": "a decision on an unknown outcome (`platform resume --retry` or `--skip`)",
    "sleep": "a sleep to end",
}


def is_open(wait: Wait) -> bool:
    """Whether a person can still answer it."""
    return wait.kind != "sleep" and not wait.answer and (wait.until is None or wait.until > datetime.now(UTC))


class Waits:
    def __init__(self, core: Core, runs: Runs) -> None:
        self._core = core
        self._runs = runs

    async def list(self, agent: str | None = None, *, limit: int | None = None, after: int = 0) -> Sequence[Wait]:
        """What waits for a person, oldest first. `after` is the id of the last of the page before."""
        identity = await self._core.identity(agent) if agent else None
        live = await self._core.visible()
        if live is None:
            return []
        waits = await self._core.store.ask(OpenWaits(identity, after, limit))
        return [replace(wait, agent=live.name(wait.agent)) for wait in waits]

    async def count(self) -> int:
        """How many calls and questions wait for a person."""
        return await self._core.store.ask(CountOpenWaits()) if await self._core.visible() else 0

    async def decide(
        self,
        run_id: str,
        decision: Choice,
        *,
        text: str | None = None,
        call: str | None = None,
        every: bool = False,
        wait: bool = True,
        by: str | None = None,
        on_event: OnEvent = None,
    ) -> Run:
        """Approve, reject, answer, retry or skip what a run waits for, and with `wait` see the run through.

        If it waits on several calls, name one with `call`, or choose them all with `every`.
        """
        repeats = self._core.shared(Repeats)
        if earlier := repeats.earlier_run():
            return await self._go_on(earlier, wait)
        if decision not in _DECIDES:
            raise InvalidInput(f"a decision is one of: {', '.join(_DECIDES)}")
        run = await self._runs.get(run_id)
        chosen = _choose(run, decision, call, every)
        for choices in [it.arguments["choices"] for it in chosen if decision == "answer"]:
            if not text or (choices and text not in choices):
                raise InvalidInput(f"the answer must be {' or '.join(map(repr, choices)) or 'some text'}")
        answer = Answer(decision, text and self._core.secrets.mask(well_formed(text)), by or whoami())
        after = await self._core.store.ask(LastSeq())
        await self._core.store.ask(AnswerWaits([int(it.id) for it in chosen], answer, repeats.request))
        repeats.note_run(run.root)
        return await self._go_on(run.root, wait, on_event, after)

    async def resume(
        self,
        run_id: str,
        *,
        retry: bool = False,
        skip: bool = False,
        call: str | None = None,
        every: bool = False,
        budget: JsonObject | None = None,
        wait: bool = True,
        on_event: OnEvent = None,
    ) -> Run:
        """Go on with a run that was interrupted or failed. No call that has finished is made again."""
        repeats = self._core.shared(Repeats)
        if earlier := repeats.earlier_run():
            return await self._go_on(earlier, wait)
        if retry and skip:
            raise InvalidInput("choose either retry or skip")
        run = await self._runs.get(run_id)
        after = await self._core.store.ask(LastSeq())
        if run.status in ("succeeded", "cancelled"):
            raise already_ended(run)
        if budget and run.status != "failed":
            raise Conflict(f"only a failed run can be given more budget, and the run {run.id} is {run.status}")
        if await self._core.identity(run.agent) in self._core.deployments.stopped:
            raise Conflict(f"the agent '{run.agent}' is stopped; `platform start {run.agent}` starts it")
        if run.status == "failed":
            if skip:
                raise InvalidInput("only a call whose outcome is unknown can be skipped, while its run waits")
            await self._core.store.ask(Reopen(run.id, retry, whoami(), _checked(budget), repeats.request))
            repeats.note_run(run.root)
            return await self._go_on(run.root, wait, on_event, after)
        if not _in_doubt(run):  # recovery may only now find that a write was under way
            run = await self._go_on(run.root, wait or retry or skip, on_event, after)
        if (retry or skip) and _in_doubt(run):
            decision: Choice = "retry" if retry else "skip"
            return await self.decide(run.id, decision, call=call, every=every, wait=wait, on_event=on_event)
        return run

    async def _go_on(self, root: str, wait: bool, on_event: OnEvent = None, after: int = 0) -> Run:
        return await (self._runs.finish(root, on_event, after) if wait else self._runs.get(root))


def _in_doubt(run: Run) -> bool:
    return any(wait.kind == "unknown" and is_open(wait) for wait in run.waits)


def _checked(budget: JsonObject | None) -> JsonObject | None:
    if budget and isinstance(problems := validate(Budget, budget), list):
        raise InvalidInput("; ".join(filter(None, (text for it in problems for text in (it.message, it.hint)))))
    return budget


def _choose(run: Run, decision: Choice, call: str | None, every: bool) -> list[Wait]:
    kinds, wanted = _DECIDES[decision]
    fitting = [wait for wait in run.waits if wait.kind in kinds and is_open(wait)]
    chosen = [wait for wait in fitting if call in (None, wait.id)]
    listed = ", ".join(f"{wait.id} ({wait.tool})" for wait in fitting)
    if not fitting:
        others = " and ".join(sorted({_WAITS_FOR[wait.kind] for wait in run.waits if not wait.answer}))
        raise Conflict(
            f"the run {run.id} is not waiting for {wanted}; "
            + (f"it waits for {others}" if others else f"its status is {run.status}")
        )
    if not chosen:
        raise Conflict(f"the run {run.id} is not waiting on a call '{call}', but on: {listed}")
    if len(chosen) > 1 and not every:
        raise InvalidInput(f"the run {run.id} waits on several calls: {listed}; choose with --call ID, or use --all")
    return chosen
