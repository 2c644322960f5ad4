"""The workers of a server. Each holds a lease, and once that has run out nothing that it sends is taken."""

import asyncio
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

from agentsd.contracts.errors import StoreError
from agentsd.contracts.runs import ANY_WORKER
from agentsd.store.folder import WORKER
from agentsd.store.store import Store
from agentsd.store.timeline import LastSeq
from agentsd.store.workers import BEATS, Hello, Refusal

_log = logging.getLogger("agentsd.server")

_NAME = re.compile(rf"{WORKER}[A-Za-z0-9_.-]{{1,100}}")


class Member:
    def __init__(self, name: str) -> None:
        self.name = name
        self.places: frozenset[str] = frozenset()
        self.taking = False
        """Whether it is connected, and reaches Temporal."""
        self.silence = 0
        """In beats. A clock would blame every worker for a time in which the server itself stood still."""
        self.hang_up: Callable[[], None] | None = None
        """Ends its present connection. From then on nothing is read from that."""


class Fleet:
    def __init__(self, store: Store, takeover: float, on_dismissed: Callable[[str], None]) -> None:
        self._store = store
        self._takeover = takeover
        self._on_dismissed = on_dismissed
        self._version = version("agentsd")
        self.members: dict[str, Member] = {}
        self._leaving: set[str] = set()

    def recall(self) -> None:
        """The workers of the server before this one have a whole lease in which to come back."""
        self.members = {name: Member(name) for name in self._store.folder.workers()}
        for member in self.members.values():
            self.note(member, taking=False)

    def admit(self, hello: Hello) -> Member | Refusal:
        if hello.version != self._version or not _NAME.fullmatch(hello.name):
            return Refusal(f"the server runs agentsd {self._version}, and its workers must too, not {hello.version}")
        if hello.name not in self.members:
            if hello.heard is not None or hello.name in self._leaving:
                return Refusal("the server did not hear from this worker in time, and took its runs away", True)
            self._store.folder.enrol(hello.name)
            self.members[hello.name] = Member(hello.name)
        member = self.members[hello.name]
        if member.hang_up:
            member.hang_up()
        member.places, member.silence = frozenset((ANY_WORKER, *hello.labels)), 0
        _log.info("%s is connected%s", hello.name, "".join(f", labelled {label}" for label in hello.labels))
        return member

    def note(self, member: Member, *, taking: bool) -> None:
        member.taking = taking
        self._store.folder.mark(member.name, taking=taking)

    def lack(self, place: str) -> str | None:
        """Why no worker takes the runs for this place, if none does."""
        fitting = [member for member in self.members.values() if place in member.places]
        if any(member.taking for member in fitting):
            return None
        if connected := next((member for member in fitting if member.hang_up), None):
            return f"no worker that fits is polling Temporal; see the log of {connected.name}"
        if place == ANY_WORKER:
            return "no worker is connected; start `platform worker`"
        return f"no worker with the label `{place}` is connected; start `platform worker --label {place}`"

    def part(self, member: Member) -> None:
        if self.members.pop(member.name, None):
            self._leaving.add(member.name)
            if member.hang_up:
                member.hang_up()

    async def beat(self) -> None:
        """Let one beat pass, and dismiss those who have left or been silent for too long."""
        await asyncio.sleep(self._takeover / BEATS)
        for member in list(self.members.values()):
            member.silence += 1
            if member.silence > BEATS:
                _log.warning("%s is silent, so its runs go to other workers", member.name)
                self.part(member)
        if leaving := list(self._leaving):
            with suppress(StoreError, OSError):
                await self._store.ask(LastSeq())  # what they had sent is decided before anyone reads their runs
                for name in leaving:
                    self._store.folder.dismiss(name)
                    self._leaving.remove(name)
                    self._on_dismissed(name)
