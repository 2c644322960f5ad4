"""Decides whether an agent's rules allow a call."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, get_args

from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.manifests.grant import Rule, Sandbox
from agentsd.policy.arguments import HOST, ArgumentKind, Shape, typed
from agentsd.policy.globs import is_glob, matcher
from agentsd.policy.sieve import Sieve, Test

_FEW_RULES = 6


class Granted(NamedTuple):
    """A rule, and where the agent has it from: its own `grants`, its `skills`, or a Grant."""

    rule: Rule
    origin: str


class Verdict(NamedTuple):
    allows: tuple[Granted, ...] = ()
    """Every `allow` that matches. The approval and the limit of each one apply."""
    deny: Granted | None = None

    @property
    def allowed(self) -> bool:
        return bool(self.allows) and self.deny is None


def normal_globs(rule: Rule, argument: str, kind: ArgumentKind) -> list[str]:
    """A rule's globs for an argument, in the form that its values take."""
    globs = rule.where[argument]
    if kind == "host":
        return [glob.lower().strip("[]").removesuffix(".") for glob in globs]
    if kind == "path":
        globs = [posixpath.normpath(glob) for glob in globs]
    return list(map(_folded, globs)) if kind == "path" and rule.deny else globs


def _folded(path: str) -> str:
    """Some file systems ignore case and how accents are composed. A denied path stays denied however it is spelled."""
    if path.isascii():
        return path.lower()
    # A letter stays one letter, which a `?` matches.
    return "".join(letter.casefold()[0] for letter in unicodedata.normalize("NFC", path))


class _Condition(NamedTuple):
    argument: str
    matchers: list[Callable[[str], object]]
    folded: bool
    test: Test

    def holds(self, texts: list[str | None], denies: bool) -> bool:
        """A deny needs any text to match, and an allow needs all. An unclear one counts against the call."""
        for text in texts:
            if (denies if text is None else self._matches(text)) is denies:
                return denies
        return not denies

    def _matches(self, text: str) -> bool:
        text = _folded(text) if self.folded else text
        for matches in self.matchers:  # noqa: SIM110 (this is on every call's path, and `any` takes twice as long)
            if matches(text):
                return True
        return False


class ToolRules:
    """The rules that bear on one tool, ready to decide its calls."""

    def __init__(self, rules: Sequence[Granted], spec: ToolSpec | None) -> None:
        self.shape = Shape(spec)
        self.allows = [granted for granted in rules if granted.rule.allow]
        self.denies = [granted for granted in rules if granted.rule.deny]
        self._conditions = [(granted, bool(granted.rule.deny), self._compile(granted.rule)) for granted in rules]
        self._arguments = {argument for granted in rules for argument in granted.rule.where}
        self._sieve: Sieve | None = None
        self._always: Verdict | None = None
        if not self._arguments:
            self._always = self.decide({})

    @property
    def possible(self) -> bool:
        """Whether any call could be allowed. A model is offered the tool only then."""
        return bool(self.allows) and all(granted.rule.where for granted in self.denies)

    def possible_with(self, argument: str, text: str) -> bool:
        """Whether any call that gives the argument this value could be allowed."""

        def bears(rule: Rule) -> bool:
            return any(matcher(glob)(text) for glob in rule.where.get(argument, "*"))

        denied = any(bears(rule) and rule.where.keys() <= {argument} for rule, _ in self.denies)
        return not denied and any(bears(rule) for rule, _ in self.allows)

    def decide(self, arguments: JsonObject) -> Verdict:
        if self._always:
            return self._always
        values = {name: self.shape.values(name, arguments) for name in self._arguments}
        allows = []
        candidates = self._conditions
        if len(candidates) > _FEW_RULES:
            self._sieve = self._sieve or Sieve([[it.test for it in conditions] for *_, conditions in candidates])
            candidates = [candidates[index] for index in self._sieve.candidates(values)]
        for granted, denies, conditions in candidates:
            for condition in conditions:
                if not condition.holds(values[condition.argument], denies):
                    break
            else:
                if denies:
                    return Verdict(deny=granted)
                allows.append(granted)
        return Verdict(tuple(allows))

    def fixed(self, spec: ToolSpec) -> JsonObject:
        """The arguments to which every `allow` gives one and the same value."""
        fixed: JsonObject = {}
        for name, field in spec.input.get("properties", {}).items():
            globs = {glob for granted in self.allows for glob in granted.rule.where.get(name, "*")}
            single = len(globs) == 1 and not is_glob(min(globs)) and self.shape.kind(name) != "host"
            if single and (value := typed(min(globs), field)) is not None:
                fixed[name] = value
        return fixed

    def _compile(self, rule: Rule) -> list[_Condition]:
        conditions = []
        for argument in rule.where:
            kind = self.shape.kind(argument)
            globs, folded = normal_globs(rule, argument, kind), kind == "path" and bool(rule.deny)
            matchers = [matcher(glob, kind == "path") for glob in globs]
            conditions.append(
                _Condition(argument, matchers, folded, Test(argument, globs, _folded if folded else None))
            )
        return conditions


def named_hosts(allows: Iterable[Granted]) -> set[str]:
    """The hosts that rules name exactly, not by a glob. Only these may be private addresses."""
    return {
        host
        for granted in allows
        if HOST in granted.rule.where
        for host in normal_globs(granted.rule, HOST, "host")
        if not is_glob(host)
    }


def looseness(sandbox: Sandbox) -> int:
    return get_args(Sandbox).index(sandbox)


class Policy:
    """All the rules of one agent."""

    def __init__(self, rules: Iterable[Granted]) -> None:
        self.rules = list(rules)
        self._by_pattern: dict[str, list[int]] = defaultdict(list)
        for index, granted in enumerate(self.rules):
            for pattern in granted.rule.allow or granted.rule.deny:
                self._by_pattern[pattern].append(index)
        self._globs = [pattern for pattern in self._by_pattern if is_glob(pattern)]

    @property
    def allowed_patterns(self) -> set[str]:
        return {pattern for granted in self.rules for pattern in granted.rule.allow}

    def about(self, tool: str) -> list[Granted]:
        """The rules that name a tool, in the order that they were written."""
        patterns = [tool, *(glob for glob in self._globs if matcher(glob)(tool))]
        indexes = {index for pattern in patterns for index in self._by_pattern.get(pattern, ())}
        return [self.rules[index] for index in sorted(indexes)]
