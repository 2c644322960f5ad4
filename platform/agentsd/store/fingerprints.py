"""Lets the processes that share a store recognise each other's secrets without being given them."""

import hashlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from agentsd.contracts.values import decode, encode

_SHOWN = 4
_LONG = 256
_RULE = re.compile(r"\A(.)\1{3,}+(?=.{32})", re.DOTALL)
"""As at the start of a PEM key. Any text may be full of such runs, and each place in one would have to be hashed.
One is left out only if enough follows to tell the secret by."""


class Fingerprint(NamedTuple):
    """Of one form of a secret. Only where a text has its start is there anything to hash."""

    start: str
    length: int
    middle: str
    """Empty unless it is long. Each repetition of a key's well-known start would otherwise cost a long hash."""
    digest: str

    @classmethod
    def of(cls, form: str) -> "Fingerprint":
        middle = form[len(form) // 2 :][:_SHOWN] if len(form) > _LONG else ""
        return cls(form[: min(len(form) // 4, _SHOWN)], len(form), middle, _digest(form))


class Fingerprints:
    def __init__(self) -> None:
        self.known: list[Fingerprint] = []
        """This process's and the others'. It only grows, so a reader may keep its place in it."""
        self._own: set[Fingerprint] = set()
        self._foreign: set[Fingerprint] = set()
        self._sought: dict[str, list[Fingerprint]] = {}
        """The foreign ones, by their start. It is replaced whole, since other threads read it."""
        self._followers: list[Callable[[list[Fingerprint]], None]] = []
        self._lock = threading.Lock()

    def take(self, forms: Iterable[str]) -> None:
        """Of a secret that this process has, as text and as JSON hold it."""
        plain = [_RULE.sub(r"\1", form) for form in forms]
        self._add(map(Fingerprint.of, {*plain, *(encode(form)[1:-1] for form in plain)}), ())

    def learn(self, foreign: Iterable[Fingerprint]) -> None:
        self._add((), foreign)

    @contextmanager
    def following(self, tell: Callable[[list[Fingerprint]], None]) -> Iterator[None]:
        """`tell` gets those that are known at once, even if none are, and then each addition. It must not block."""
        with self._lock:
            tell(self.known.copy())
            self._followers.append(tell)
        try:
            yield
        finally:
            with self._lock:
                self._followers.remove(tell)

    def found_in(self, text: str) -> set[str]:
        """The forms of other processes' secrets that it holds."""
        found = set()
        for start, sought in self._sought.items():
            at = -1
            while (at := text.find(start, at + 1)) >= 0:
                for _, length, middle, digest in sought:
                    if text.startswith(middle, at + length // 2) and _digest(part := text[at : at + length]) == digest:
                        found.add(part)
        return found

    def found_in_json(self, text: str) -> set[str]:
        found = set()
        for part in self.found_in(text):
            with suppress(ValueError):  # it reaches across the end of a string
                found.add(decode(f'"{part}"'))
        return found

    def possible_start(self, text: str) -> int:
        """The first place at which one may begin that the text does not hold to its end."""
        places = (
            at
            for start, sought in self._sought.items()
            for at in range(max(0, len(text) - max(it.length for it in sought)), len(text))
            if start.startswith(text[at : at + len(start)])
        )
        return min(places, default=len(text))

    def _add(self, own: Iterable[Fingerprint], foreign: Iterable[Fingerprint]) -> None:
        with self._lock:
            self._own.update(own)
            self._foreign = self._foreign.union(foreign) - self._own
            if news := list((self._own | self._foreign).difference(self.known)):
                self.known += news
                for tell in self._followers:
                    tell(news)
            sought: dict[str, list[Fingerprint]] = {}
            for each in self._foreign:
                sought.setdefault(each.start, []).append(each)
            self._sought = sought


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()
