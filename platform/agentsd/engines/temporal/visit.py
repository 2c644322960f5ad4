"""One connection of a worker, as the server has it. Its requests go to the store, or to the run that they are about."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial

import msgspec

from agentsd.contracts.errors import StoreError
from agentsd.contracts.events import Row
from agentsd.engines.temporal.delegation import Delegation
from agentsd.engines.temporal.fleet import Member
from agentsd.engines.temporal.loan import Loan
from agentsd.store import wire
from agentsd.store.fingerprints import Fingerprints
from agentsd.store.peers import Job, Listener
from agentsd.store.requests import Exclusive, Listen, StepDown
from agentsd.store.store import Store
from agentsd.store.workers import SIGN_OF_LIFE, EnterLane, Framing, LeaveLane, Lent, TakeRun, TakingRuns, Verdict


class Visit:
    def __init__(
        self,
        store: Store,
        member: Member,
        fingerprints: Fingerprints,
        find: Callable[[str], Delegation | None],
        on_taking: Callable[[bool], None],
    ) -> None:
        self._store = store
        self._member = member
        self._find = find
        self._on_taking = on_taking
        self.framing = Framing(fingerprints)
        self._listener = Listener(lambda rows: self._say(wire.Told(rows=rows)))
        self._outbox: list[bytes] = []
        self._said = asyncio.Event()
        self.ended = asyncio.Event()
        member.hang_up = self.end

    def end(self) -> None:
        if not self.ended.is_set():
            self.ended.set()
            self._member.hang_up = None
            self._on_taking(False)

    def tell(self, rows: list[Row]) -> None:
        self._listener.offer(rows)

    def beat(self) -> None:
        self._put(SIGN_OF_LIFE)

    async def batch(self) -> Iterator[bytes]:
        """All that there is to send, in frames."""
        await self._said.wait()
        self._said.clear()
        lines, self._outbox = self._outbox, []
        return self.framing.frames(lines)

    def receive(self, frame: bytes) -> None:
        if self.ended.is_set():
            return
        self._member.silence = 0
        for line in self.framing.completed_by(frame):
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
            case TakingRuns(taking):
                self._on_taking(taking)
                job.reply(None, None)
            case TakeRun(root, leg) if run := self._find(root):
                verdict = run.lend(leg, self._member.name, self._member.places)
                self._store.committed().add_done_callback(lambda _: job.reply(_lent(run, verdict), None))
            case TakeRun():
                job.reply(Lent("gone"), None)
            case EnterLane(root, lane, width, party) if loan := self._loan(root):
                loan.ask(lane, width, party).add_done_callback(lambda _: job.reply(None, None))
            case LeaveLane(root, lane) if loan := self._loan(root):
                loan.leave(lane)
                job.reply(None, None)
            case EnterLane() | LeaveLane():
                job.reply(None, None)
            case Exclusive() | StepDown():
                raise StoreError("a worker may not ask for that")
            case _:
                self._store.relay(job)

    def _loan(self, root: str) -> Loan | None:
        run = self._find(root)
        return run.loan if run and run.worker == self._member.name else None

    def _reply(self, number: int, result: object, error: Exception | None) -> None:
        self._say(wire.write_reply(number, result, error))

    def _say(self, told: wire.Told) -> None:
        self._put(wire.line(told))

    def _put(self, line: bytes) -> None:
        if not self.ended.is_set():
            self._outbox.append(line)
            self._said.set()


def _lent(run: Delegation, verdict: Verdict) -> Lent:
    return Lent(verdict, run.loan.held, run.rows) if verdict == "yours" else Lent(verdict)
