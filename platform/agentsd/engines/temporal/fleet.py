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

    def serves(self, place: str) -> bool:
        return any(place in member.places for member in self.members.values())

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
