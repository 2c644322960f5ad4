"""One connection of a worker, as the server has it. Its requests go to the store, or to the run that they are about."""

import asyncio
from collections.abc import Callable
from functools import partial

import msgspec

from agentsd.contracts.errors import StoreError
from agentsd.contracts.events import Row
from agentsd.engines.temporal.delegation import Delegation
from agentsd.engines.temporal.fleet import Member
from agentsd.store import wire
from agentsd.store.peers import Job, Listener
from agentsd.store.requests import Exclusive, Listen, StepDown
from agentsd.store.store import Store
from agentsd.store.workers import EnterLane, LeaveLane, Lines, OfRun, TakeRun


class Visit:
    def __init__(self, store: Store, member: Member, find: Callable[[str], Delegation | None]) -> None:
        self._store = store
        self._member = member
        self._find = find
        self._lines = Lines()
        self._listener = Listener(lambda rows: self._say(wire.Told(rows=rows)))
        self._outbox: list[bytes] = []
        self._said = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[None] = self._loop.create_future()
        member.hang_up = self.end

    def end(self) -> None:
        if not self.ended.done():
            self.ended.set_result(None)

    def tell(self, rows: list[Row]) -> None:
        self._listener.offer(rows)

    async def batch(self) -> list[bytes]:
        """All that there is to send."""
        await self._said.wait()
        self._said.clear()
        lines, self._outbox = self._outbox, []
        return lines

    def receive(self, frame: bytes) -> None:
        if self.ended.done():
            return
        self._member.silence = 0
        for line in self._lines.completed_by(frame):
            asked = msgspec.json.decode(line, type=wire.Asked)
            reply = partial(self._reply, asked.number)
            try:
                self._take(Job(wire.read_request(asked), reply, asked.receipt, asked.resent))
            except StoreError as error:
                reply(None, error)

    def _take(self, job: Job) -> None:
        match job.request:
            case Listen():
                self._listener.interest = job.request
                job.reply(None, None)
            case OfRun():
                self._steer(job, self._find(job.request.root))
            case Exclusive() | StepDown():
                raise StoreError("a worker may not ask for that")
            case _:
                self._store.relay(job)

    def _steer(self, job: Job, run: Delegation | None) -> None:
        request, worker = job.request, self._member
        if run and isinstance(request, TakeRun):
            verdict = run.lend(request.leg, worker.name, worker.places)
            self._store.committed().add_done_callback(lambda _: job.reply(verdict, None))
        elif not run or run.worker != worker.name:
            job.reply("gone", None)
        elif isinstance(request, EnterLane):
            entering = run.loan.ask(request.lane, request.width, request.party)
            entering.add_done_callback(lambda _: job.reply("yours", None))
        else:
            assert isinstance(request, LeaveLane)
            run.loan.leave(request.lane)
            job.reply("gone", None)

    def _reply(self, number: int, result: object, error: Exception | None) -> None:
        self._say(wire.write_reply(number, result, error))

    def _say(self, told: wire.Told) -> None:
        if not self.ended.done():
            self._outbox.append(wire.line(told))
            self._said.set()
