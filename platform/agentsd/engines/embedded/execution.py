"""A run and its descendants, from when this process takes them until they end, wait or are let go."""

import asyncio
import logging
import time
from contextlib import AbstractAsyncContextManager

import msgspec
from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import AgentsdError, Failure, Fault
from agentsd.contracts.events import Row, instant
from agentsd.contracts.runs import ENDED, Answer, Origin, Standing, Task, new_run_id
from agentsd.contracts.values import Json, encode
from agentsd.engines.deployments import Deployment
from agentsd.engines.embedded.branches import Branches
from agentsd.engines.embedded.effects import JournalEffects
from agentsd.engines.embedded.history import History
from agentsd.engines.embedded.run import ActiveRun, Services
from agentsd.runtime.calls import Frame
from agentsd.runtime.effects import ChildCall, Failed
from agentsd.runtime.failures import Abandoned
from agentsd.runtime.interpreter import Interpreter
from agentsd.store.projections import STATUS_AFTER

_log = logging.getLogger("agentsd.engine")


def queue(services: Services, identity: str, origin: Origin, task: Task, root: str | None = None) -> History:
    """Append a new run's first event."""
    run_id, now, payload = new_run_id(), time.time(), services.secrets.encode(task)
    services.store.append((now, root or run_id, run_id, identity, events.RUN_QUEUED, None, encode(origin), payload))
    return History(run_id, identity, origin, msgspec.json.decode(payload, type=Task), now)


class Execution:
    def __init__(self, root: str, services: Services) -> None:
        self.root = root
        self.histories: dict[str, History] = {}
        self.steered_to = 0
        """The last event from outside that has been acted on."""
        self.changed_at = 0.0
        self._services = services
        self._branches = Branches(on_idle=lambda: self.stop(events.RUN_WAITING))
        self._task: asyncio.Task[object] | None = None
        self._ending: str | None = None
        self._still_waiting: set[object] = set()

    def stop(self, ending: str) -> None:
        """Interrupt it. Each of its runs then records this event."""
        if self._ending is None or ending == events.RUN_CANCELLED:
            first, self._ending = self._ending is None, ending
            if first:
                self._still_waiting = set(self._branches.freeze())
                if self._task:
                    self._task.cancel()

    def steer(self, row: Row) -> None:
        """Act on an answer or a cancellation."""
        seq, _, _, run, _, event_type, key, data, payload = row
        if seq <= self.steered_to or run not in self.histories:
            return
        self.steered_to = seq
        history = self.histories[run]
        history.apply(event_type, key or "", data or "{}", payload or "null")
        if history.cancelled_by is not None:
            self.stop(events.RUN_CANCELLED)
        elif key in history.answers:
            self._branches.wake((run, key), history.answers[key])

    async def run(self, deployment: Deployment, turn: AbstractAsyncContextManager[object]) -> None:
        """Execute it once its turn has come."""
        history = self.histories[self.root]
        if history.cancelled_by is not None:
            self._ending = events.RUN_CANCELLED
        self._task = asyncio.current_task()
        try:
            if self._ending is None:
                async with turn:
                    await self._execute(ActiveRun(history, deployment, self._services, self._branches, None), Frame())
        except asyncio.CancelledError:
            assert self._task
            self._task.uncancel()
        finally:
            self._task = None
        for unfinished in reversed(self.histories.values()):
            if unfinished.status not in ENDED:
                self._let_go(unfinished)

    async def _execute(self, run: ActiveRun, frame: Frame) -> None:
        history = run.history
        started_at = instant(history.created_at).isoformat()
        effects = JournalEffects(run, self._run_child)
        interpreter = Interpreter(effects, run.deployment.program, history.origin, history.id, started_at)

        def standing() -> Standing:
            return Standing(usage=run.meter.usage, worked=round(run.worked, 3), tolerated=interpreter.tolerated)

        self._set(history, events.RUN_STARTED, replace(standing(), owner=self._services.store.folder.owner))
        try:
            output = await interpreter.run(history.task, frame)
            history.output, payload = output, encode(output)
        except (Abandoned, asyncio.CancelledError):
            history.standing = standing()
            history.usage = history.standing.usage
            raise
        except Exception as error:
            failure = error if isinstance(error, Failure) else _unexpected(history.id, error)
            message, redo = self._services.secrets.mask(failure.message), interpreter.keys_to_redo(failure)
            history.usage = run.meter.usage
            history.open_waits.clear()
            self._set(history, events.RUN_FAILED, replace(standing(), error=message, fault=failure.fault, redo=redo))
        else:
            self._set(history, events.RUN_SUCCEEDED, standing(), payload)

    async def _run_child(self, parent: ActiveRun, call: ChildCall) -> Json | Failed:
        if call.position not in parent.history.children:
            origin = replace(
                parent.history.origin, agent=call.agent, skill=None, thread=call.thread, parent=parent.history.id
            )
            new = queue(
                self._services, parent.deployment.identity(call.agent), origin, Task(message=call.message), self.root
            )
            self.histories[new.id], parent.history.children[call.position] = new, new.id
            parent.record(events.CHILD_STARTED, call.position, encode({"run": new.id, "agent": call.agent}))
        child = self.histories[parent.history.children[call.position]]
        if child.status in ("failed", "cancelled"):
            child.reopen()
            raised = encode(parent.history.raised_budget)
            child.raised_budget |= parent.history.raised_budget
            self._set(child, events.RUN_REOPENED, replace(child.standing, error=None, fault=None), raised)
        if child.status != "succeeded":
            run = ActiveRun(child, parent.deployment, self._services, self._branches, parent)
            try:
                await self._execute(run, Frame(call.deadline, None, call.depth))
            except Abandoned as abandoned:
                self._set(child, events.RUN_CANCELLED, replace(child.standing, error=abandoned.message))
                raise
        if child.status == "succeeded":
            return child.output
        return Failed(child.standing.error or "", child.standing.fault or Fault.ERROR)

    def _let_go(self, history: History) -> None:
        ending = self._ending or events.RUN_RELEASED
        if self.histories[self.root].status in ENDED:
            ending = events.RUN_CANCELLED
        if ending == events.RUN_WAITING:
            # A wait that this replay did not reach would otherwise wake the run again and again.
            for key in [key for key in history.open_waits if (history.id, key) not in self._still_waiting]:
                self._append(history, events.WAIT_FINISHED, key, None, encode(Answer("abandoned")))
        by = self.histories[self.root].cancelled_by
        error = f"cancelled by {by or 'the end of its caller'}" if ending == events.RUN_CANCELLED else None
        self._set(history, ending, replace(history.standing, owner=None, error=error))

    def _set(self, history: History, event_type: str, standing: Standing, payload: str | None = None) -> None:
        history.status, history.standing = STATUS_AFTER[event_type], standing
        self._append(history, event_type, None, encode(standing), payload)

    def _append(
        self, history: History, event_type: str, key: str | None, data: str | None, payload: str | None
    ) -> None:
        self.changed_at = time.time()
        self._services.store.append(
            (self.changed_at, self.root, history.id, history.identity, event_type, key, data, payload)
        )


def _unexpected(run_id: str, error: Exception) -> Failure:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, AgentsdError):
        return Failure(str(error))
    _log.error("the run %s hit a bug in agentsd", run_id, exc_info=error)
    return Failure(f"internal error: {type(error).__name__}: {error}")
