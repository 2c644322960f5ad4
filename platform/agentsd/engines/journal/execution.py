"""A run and its descendants, from when this process takes them until they end, wait or are let go."""

import asyncio
import logging
import time
import weakref
from collections.abc import Callable
from contextlib import AsyncExitStack, nullcontext
from functools import partial
from typing import TypeAlias

import msgspec
from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import AgentsdError, Failure, Fault, StoreError
from agentsd.contracts.events import Row, instant
from agentsd.contracts.runs import ENDED, Answer, Origin, Standing, Task, new_run_id
from agentsd.contracts.values import Json, encode
from agentsd.engines.deployments import Deployment
from agentsd.engines.journal.branches import Branches
from agentsd.engines.journal.effects import JournalEffects
from agentsd.engines.journal.flow import Flow
from agentsd.engines.journal.history import History, histories
from agentsd.engines.journal.lanes import Turns
from agentsd.engines.journal.run import ActiveRun, Services
from agentsd.engines.journal.seats import Seat, Threads, seat_lane, thread_lane
from agentsd.runtime.calls import Frame
from agentsd.runtime.effects import ChildCall, Failed
from agentsd.runtime.interpreter import Interpreter
from agentsd.store.projections import STATUS_AFTER
from agentsd.store.timeline import RunEvents

_log = logging.getLogger("agentsd.engine")

Submit: TypeAlias = Callable[[Deployment, Origin, Task], str]


def queue(
    services: Services, identity: str, origin: Origin, task: Task, root: str | None = None, *, masked: str | None = None
) -> History:
    """Append a new run's first event. `masked` is the task as `Secrets.encode` gives it, if that is done already."""
    run_id, now, payload = new_run_id(), time.time(), masked or services.secrets.encode(task)
    services.store.append((now, root or run_id, run_id, identity, events.RUN_QUEUED, None, encode(origin), payload))
    return History(run_id, identity, origin, msgspec.json.decode(payload, type=Task), now)


class Execution:
    def __init__(self, root: str, services: Services, lanes: Turns, submit: Submit) -> None:
        self.root = root
        self.histories: dict[str, History] = {}
        self.steered_to = 0
        """The last event from outside that has been acted on."""
        self.changed_at = 0.0
        self.failed_here = False
        self.done = False
        self._held: list[Row] | None = None
        self._services = services
        this = weakref.ref(self)  # a cycle would leave every run for the garbage collector
        self._seat = Seat(lanes)
        self._branches = Branches(
            services.store.clock, on_rest=self._seat.give_up, on_idle=partial(_stop, this, events.RUN_WAITING)
        )
        self._threads = Threads(lanes, self._branches, self._seat)
        self.flow = Flow(on_still=partial(_stop, this, events.RUN_RELEASED))
        self._submit = submit
        self._task: asyncio.Task[object] | None = None
        self._ending: str | None = None
        self._still_waiting: set[object] = set()

    def hold_steering(self) -> None:
        """Keep answers and cancellations until it is loaded."""
        self._held = self._held or []

    async def load(self, rows: list[Row] | None = None) -> list[Row]:
        """`rows` are its events, if they have been read since its steering was held."""
        while rows is None:
            try:
                rows = await self._services.store.ask(RunEvents(self.root))
            except StoreError as error:
                _log.error("the run %s cannot be loaded yet: %s", self.root, error)
                await asyncio.sleep(1)
        self.histories, self.steered_to = histories(rows), rows[-1][0]
        held, self._held = self._held, None
        if self.histories[self.root].cancelled_by is not None:
            self.stop(events.RUN_CANCELLED)
        for row in held or ():
            self.steer(row)
        return rows

    def wind_down(self) -> None:
        """Start no more calls, and let go of it when those under way have ended."""
        self.flow.close()

    def stop(self, ending: str) -> None:
        """Interrupt it. Each of its runs then records this event."""
        if ending == events.RUN_WAITING and self._branches.bound_for is not None:
            ending = events.RUN_RELEASED
        if self._ending is None or ending == events.RUN_CANCELLED:
            first, self._ending = self._ending is None, ending
            if first:
                self._still_waiting = set(self._branches.freeze())
                if self._task:
                    self._task.cancel()

    def steer(self, row: Row) -> None:
        """Act on an answer or a cancellation."""
        if self._held is not None:
            self._held.append(row)
            return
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

    async def run(self, deployment: Deployment) -> None:
        """Execute it once its turn has come."""
        self._services.store.patient.set(True)
        self._task = asyncio.current_task()
        try:
            await self._in_turn(self.histories[self.root], deployment)
        except asyncio.CancelledError:
            assert self._task
            self._task.uncancel()
        finally:
            self._task, self.done = None, True
            self._seat.give_up()
        for unfinished in reversed(self.histories.values()):
            if unfinished.status not in ENDED:
                self._let_go(unfinished)

    async def _in_turn(self, history: History, deployment: Deployment) -> None:
        if self._ending is None:
            if history.origin.key:
                await self._services.overlaps.turn(self.root, replacing=history.origin.replaces)
            async with self._threads.turn(lane) if (lane := thread_lane(history)) else nullcontext():
                if await self._take_seat(history, deployment):
                    await self._carry_out(history, deployment)

    async def _carry_out(self, history: History, deployment: Deployment) -> None:
        await self._execute(self._activate(history, deployment, None), Frame(depth=history.origin.depth))
        self.failed_here = history.status == "failed"

    async def _take_seat(self, history: History, deployment: Deployment) -> bool:
        """False if its agent is stopped."""
        deployments = self._services.deployments
        authority = deployment.authority(deployments)
        if seat := seat_lane(history, deployment, authority.known or await authority.current()):
            await self._seat.take(*seat)
        return history.identity not in deployments.stopped or bool(history.origin.hook)

    def _activate(self, history: History, deployment: Deployment, caller: ActiveRun | None) -> ActiveRun:
        services = self._services
        if (authority := deployment.authority(services.deployments)) is not services.deployments:
            services = services._replace(deployments=authority)
        return ActiveRun(history, deployment, services, self._branches, self.flow, self._seat, caller)

    async def _execute(self, run: ActiveRun, frame: Frame) -> None:
        history = run.history
        started_at = instant(history.created_at).isoformat()
        effects = JournalEffects(run, self._run_child)
        interpreter = Interpreter(effects, run.deployment.program, history.origin, history.task, history.id, started_at)

        def standing(owner: str | None = None) -> Standing:
            history.usage = run.meter.usage  # a retry may resume it
            worked = round(run.worked, 3)
            return Standing(owner=owner, usage=history.usage, worked=worked, tolerated=interpreter.tolerated)

        self._set(history, events.RUN_STARTED, standing(self._services.store.folder.owner))
        try:
            output = await interpreter.run(frame)
            history.output, payload = output, encode(output)
        except asyncio.CancelledError:
            history.standing = standing()
            raise
        except Exception as error:
            failure = error if isinstance(error, Failure) else _unexpected(history.id, error)
            message, redo = self._services.secrets.mask(failure.message), interpreter.keys_to_redo(failure)
            history.open_waits.clear()
            ending = events.RUN_CANCELLED if failure.fault is Fault.ABANDONED else events.RUN_FAILED
            self._set(history, ending, replace(standing(), error=message, fault=failure.fault, redo=redo))
            del failure  # its traceback holds this frame, and that cycle would keep the revision's Toolsets open
        else:
            self._set(history, events.RUN_SUCCEEDED, standing(), payload)

    async def _run_child(self, parent: ActiveRun, call: ChildCall) -> Json | Failed:
        if call.position not in parent.history.children:
            identity = parent.deployment.identity(call.agent) if call.agent else parent.history.identity
            if identity in self._services.deployments.stopped:
                return Failed("it is stopped", Fault.ERROR)
            self._start_child(parent, identity, call)
        if call.background:
            return parent.history.children[call.position]
        child = self.histories[parent.history.children[call.position]]
        if child.status in ("failed", "cancelled"):
            child.reopen()
            raised = encode(parent.history.raised_budget)
            child.raised_budget |= parent.history.raised_budget
            self._set(child, events.RUN_REOPENED, replace(child.standing, error=None, fault=None), raised)
        if child.status != "succeeded":
            async with AsyncExitStack() as turns:
                if (lane := thread_lane(child)) and lane not in parent.threads:
                    try:
                        await parent.in_time(call.deadline, turns.enter_async_context(self._threads.turn(lane)))
                    except Failure as late:
                        return Failed(late.message, late.fault)
                await self._execute(
                    self._activate(child, parent.deployment.callees, parent), Frame(call.deadline, None, call.depth)
                )
        if child.status == "succeeded":
            return child.output
        return Failed(child.standing.error or "", child.standing.fault or Fault.ERROR)

    def _start_child(self, parent: ActiveRun, identity: str, call: ChildCall) -> None:
        """One that is waited for joins this execution. One in the background is a run of its own."""
        inherited, task = parent.history.origin, Task(message=call.message, instructions=call.instructions)
        origin = Origin(
            agent=call.agent or inherited.agent,
            revision=inherited.revision,
            thread=call.thread,
            user=inherited.user,
            parent=parent.history.id,
            hook=inherited.hook,
            trace=inherited.trace,
            hops=inherited.hops,
            told=inherited.told,
            rehearsal=inherited.rehearsal,
            tools=call.tools,
            stream=inherited.stream and not call.background,
        )
        if call.background:
            origin = replace(origin, callers=parent.lineage, budgets=tuple(parent.spending.share()), depth=call.depth)
            run_id = self._submit(parent.deployment.callees, origin, task)
        else:
            child = queue(self._services, identity, origin, task, self.root)
            run_id, self.histories[child.id] = child.id, child
        parent.history.children[call.position] = run_id
        parent.record(events.CHILD_STARTED, call.position, encode({"run": run_id, "agent": call.agent or "spawn"}))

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
        self._set(
            history,
            ending,
            replace(
                history.standing,
                owner=None,
                error=error,
                bound_for=self._branches.bound_for or history.standing.bound_for,
            ),
        )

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


def _stop(execution: weakref.ref[Execution], ending: str) -> None:
    if living := execution():
        living.stop(ending)


def _unexpected(run_id: str, error: Exception) -> Failure:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, AgentsdError):
        return Failure(str(error))
    _log.error("the run %s hit a bug in agentsd", run_id, exc_info=error)
    return Failure(f"internal error: {type(error).__name__}: {error}")
