"""The one gate that every call passes. It denies whatever no rule allows."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from agentsd.contracts.durations import rate
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject, as_text, encode
from agentsd.manifests.grant import Rule, Sandbox
from agentsd.policy.file_denials import FileDenials
from agentsd.policy.grants import Granted, Policy, ToolRules, looseness, named_hosts
from agentsd.store.uses import Allowance

_MAX_CLEARANCES = 1024


class Authority(NamedTuple):
    """An agent's rules in one revision."""

    agent: str
    policy: Policy
    revision: int
    is_caller: bool = False
    """A caller lends its callee none of its rights, but binds it by its `deny` rules."""


class Clearance(NamedTuple):
    """The terms on which a call may be made."""

    approval_expires: float | None
    allowances: tuple[Allowance, ...]
    hosts: frozenset[str]
    """The hosts that may be private addresses."""
    sandbox: Sandbox
    record: str
    """The data of the call's event, as JSON: the tool, its effect, the revision and the rules that let it through."""


class Gate:
    """Decides one agent's calls of one tool. A call must satisfy every authority."""

    def __init__(self, spec: ToolSpec, identity: str, authorities: Sequence[Authority]) -> None:
        self.spec = spec
        self._identity = identity
        self._checks = [(it, ToolRules(it.policy.about(spec.name), spec)) for it in authorities]
        self.shape = self._checks[0][1].shape
        self.label = encode({"tool": spec.name})
        self.possible = all(
            all(granted.rule.where for granted in rules.denies) if authority.is_caller else rules.possible
            for authority, rules in self._checks
        )
        """Whether any call at all could pass."""
        self._clearances: dict[tuple[int, ...], Clearance] = {}
        self._always: Clearance | None = None
        if self.possible and not any(
            it.rule.where for _, rules in self._checks for it in (*rules.allows, *rules.denies)
        ):
            self._always = self.clear({})

    @cached_property
    def file_denials(self) -> FileDenials:
        return FileDenials(self.spec.name, ((it.agent, it.policy) for it, _ in self._checks))

    def clear(self, arguments: JsonObject) -> Clearance:
        """The terms of the call. Raises if it is denied."""
        if self._always:
            return self._always
        allowed = []
        key: tuple[int, ...] = ()
        for authority, rules in self._checks:
            verdict = rules.decide(arguments)
            if verdict.deny or not (verdict.allows or authority.is_caller):
                raise Failure(self._denial(authority, rules, verdict.deny, arguments), Fault.DENIED)
            if not authority.is_caller:
                allowed.append(verdict.allows)
                key += (0, *map(id, verdict.allows))
        if key not in self._clearances:
            if len(self._clearances) >= _MAX_CLEARANCES:
                self._clearances.clear()
            self._clearances[key] = self._terms(allowed)
        return self._clearances[key]

    def _terms(self, allowed: list[tuple[Granted, ...]]) -> Clearance:
        rules = {
            str(granted.rule): granted.rule for allows in allowed for granted in allows if granted.origin != "skills"
        }
        expiries = [granted.rule.expires for allows in allowed for granted in allows if granted.rule.approval]
        return Clearance(
            approval_expires=min(expiries, default=None),
            allowances=tuple(
                Allowance(self._counter(rule), *rate(rule.limit)) for rule in rules.values() if rule.limit
            ),
            hosts=frozenset(set.intersection(*map(named_hosts, allowed))),
            sandbox=min((max((it.rule.sandbox for it in allows), key=looseness) for allows in allowed), key=looseness),
            record=encode(
                {
                    "tool": self.spec.name,
                    "effect": self.spec.effect,
                    "revision": self._checks[0][0].revision,
                    "rules": list(rules),
                }
            ),
        )

    def _counter(self, rule: Rule) -> str:
        """Changing a limit's number keeps its count."""
        return f"{self._identity}: {rule.model_copy(update={'limit': None, 'approval': None})}"

    def _denial(self, authority: Authority, rules: ToolRules, deny: Granted | None, arguments: JsonObject) -> str:
        tool, agent = self.spec.name, f"the agent '{authority.agent}'"
        since = f" as of revision {authority.revision}" if authority.revision != self._checks[0][0].revision else ""
        if deny:
            return f"{tool} is denied to {agent}{since} by the rule `{deny.rule}`"
        if not rules.allows:
            return f"{tool} is denied: {agent} is not granted it{since}"
        names = sorted({name for granted in rules.allows for name in granted.rule.where})
        given = ", ".join(f"{name}={_brief(rules.shape.values(name, arguments))}" for name in names[:5])
        granted = "; ".join(f"`{granted.rule}`" for granted in rules.allows[:5])
        return f"{tool} is denied with {given}: {agent} is granted only {granted}{since}"


def _brief(values: list[str | None]) -> str:
    return as_text(values[0] if len(values) == 1 else values)[:200]
