"""Finds, among many rules, the few that a call could match."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from agentsd.policy.globs import literal_prefix


class Test(NamedTuple):
    """What a rule asks of one argument. A rule has one for each argument that it names."""

    argument: str
    globs: Sequence[str]
    fold: Callable[[str], str] | None
    """Applied to a value before it is matched."""


def _anchor(glob: str) -> tuple[bool, str]:
    """The longer of the texts that a match must start and end with, and whether it is the end.

    In a path, `/**` and `**/` also match nothing at all, so their slash is left out.
    """
    start, end = literal_prefix(glob).removesuffix("/"), literal_prefix(glob[::-1])[::-1].removeprefix("/")
    return (True, end) if len(end) > len(start) else (False, start)


class _Shelf:
    """The rules that are filed under one argument."""

    def __init__(self) -> None:
        self.rules: list[int] = []
        self._anchored: dict[tuple[bool, int], dict[str, list[int]]] = {}

    def add(self, rule: int, globs: Iterable[str]) -> None:
        self.rules.append(rule)
        for at_end, text in map(_anchor, globs):
            self._anchored.setdefault((at_end, len(text)), {}).setdefault(text, []).append(rule)

    def near(self, text: str) -> list[int]:
        found: list[int] = []
        for (at_end, length), rules in self._anchored.items():
            found += rules.get(text[-length:] if at_end else text[:length], ())
        return found


class Sieve:
    """Each rule is filed under the test that the fewest others share. It may let too many through, never too few."""

    def __init__(self, rules: Sequence[Sequence[Test]]) -> None:
        shared: dict[tuple[str, tuple[bool, str]], int] = {}
        for key in ((test.argument, _anchor(glob)) for tests in rules for test in tests for glob in test.globs):
            shared[key] = shared.get(key, 0) + (1 if key[1][1] else len(rules))
        self._always = [index for index, tests in enumerate(rules) if not tests]
        self._shelves: dict[tuple[str, Callable[[str], str] | None], _Shelf] = {}
        for index, tests in enumerate(rules):
            if tests:
                best = min(tests, key=lambda test: max(shared[test.argument, _anchor(glob)] for glob in test.globs))
                self._shelves.setdefault((best.argument, best.fold), _Shelf()).add(index, best.globs)

    def candidates(self, values: Mapping[str, Sequence[str | None]]) -> list[int]:
        found = set(self._always)
        for (argument, fold), shelf in self._shelves.items():
            texts = values[argument]
            if not texts:  # every element of an empty list matches
                found.update(shelf.rules)
            for text in texts:
                found.update(shelf.rules if text is None else shelf.near(fold(text) if fold else text))
        return sorted(found)
