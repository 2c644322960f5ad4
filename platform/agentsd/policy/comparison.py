"""Tells whether one set of rules for a tool could let through a call that another would not.

It may see a widening where there is none. It never misses one.
"""

import math
from collections.abc import Callable, Iterator

from agentsd.contracts.durations import rate
from agentsd.manifests.grant import LOOSENINGS, Rule
from agentsd.policy.arguments import Shape
from agentsd.policy.globs import covers, is_glob, literal_prefix, matcher
from agentsd.policy.grants import Granted, ToolRules, looseness, named_hosts, normal_globs


def widenings(before: ToolRules, after: ToolRules, same_pool: Callable[[Rule, Rule], bool]) -> Iterator[str]:
    """Each way in which `after` permits more. `same_pool` says whether a new rule's limit spans an old one's tools."""
    shape = after.shape
    conditional = any(it.rule.where for it in (*before.allows, *before.denies, *after.allows, *after.denies))
    if conditional and (before.shape.paths, before.shape.urls) != (shape.paths, shape.urls):
        yield "its arguments are now matched differently"
    for old, _ in before.denies:
        if not any(_covers(new, old, shape) for new, _ in after.denies):
            yield "no longer denied" if not old.where else "denied for fewer arguments"
    if not after.possible:
        return
    if not before.possible:
        yield "newly allowed"
        return
    for granted in after.allows:
        covering = [old for old in before.allows if _covers(old.rule, granted.rule, shape)]
        if not covering:
            yield "allowed with more arguments"
        elif all(looseness(old.rule.sandbox) < looseness(granted.rule.sandbox) for old in covering):
            yield f"programs run {LOOSENINGS[granted.rule.sandbox]}"
        elif shape.urls and (hosts := _newly_named(granted, before, shape)):
            yield f"{', '.join(hosts)} may now be a private address"
    for old, _ in before.allows:
        touched = [new for new, _ in after.allows if not _disjoint(old, new, shape)]
        if old.approval and not _still_approved(old, touched, after, math.inf):
            yield "no longer needs approval"
        elif old.approval and not _still_approved(old, touched, after, old.expires):
            yield "an approval stays open for longer"
        if old.limit and touched:
            strict = (new for new, _ in after.allows if _as_strict(new.limit, old.limit) and same_pool(new, old))
            if not any(_covers(new, old, shape) or all(_covers(new, it, shape) for it in touched) for new in strict):
                yield f"no longer limited to {old.limit}"


def needs_approval(rule: Rule, rules: ToolRules, within: float = math.inf) -> bool:
    """Whether every call that a rule allows must be approved, within so many seconds."""
    return any(it.approval and it.expires <= within and _covers(it, rule, rules.shape) for it, _ in rules.allows)


def _still_approved(old: Rule, touched: list[Rule], after: ToolRules, within: float) -> bool:
    return needs_approval(old, after, within) or all(needs_approval(new, after, within) for new in touched)


def _newly_named(granted: Granted, before: ToolRules, shape: Shape) -> list[str]:
    one_host = len(shape.urls) == 1 and shape.urls[0] in shape.single

    def named_before(host: str) -> bool:
        rule = granted.rule
        only = rule.model_copy(update={"where": rule.where | {"host": [host]}}) if one_host else rule
        return any(host in named_hosts([old]) and _covers(old.rule, only, shape) for old in before.allows)

    return sorted(host for host in named_hosts([granted]) if not named_before(host))


def _covers(wide: Rule, narrow: Rule, shape: Shape) -> bool:
    """Whether `wide` matches every call that `narrow` does. Both allow, or both deny."""
    for argument in wide.where:
        if argument not in narrow.where:
            return False
        kind = shape.kind(argument)
        globs = normal_globs(wide, argument, kind)
        if not all(
            any(covers(glob, it, kind == "path") for glob in globs) for it in normal_globs(narrow, argument, kind)
        ):
            return False
    return True


def _disjoint(one: Rule, other: Rule, shape: Shape) -> bool:
    """Whether no call matches both. An empty list matches any allow, so only single values can tell."""
    for argument in one.where.keys() & other.where.keys() & shape.single:
        kind = shape.kind(argument)
        pairs = ((a, b) for a in normal_globs(one, argument, kind) for b in normal_globs(other, argument, kind))
        if all(_apart(a, b, kind == "path") for a, b in pairs):
            return True
    return False


def _apart(one: str, other: str, path: bool) -> bool:
    if not is_glob(one) or not is_glob(other):
        glob, text = (one, other) if is_glob(one) else (other, one)
        return not matcher(glob, path)(text)
    first, second = (literal_prefix(glob).removesuffix("/") for glob in (one, other))
    return not first.startswith(second) and not second.startswith(first)


def _as_strict(new: str | None, old: str) -> bool:
    if new is None:
        return False
    (count, period), (old_count, old_period) = rate(new), rate(old)
    return count * -(-old_period // period) <= old_count
