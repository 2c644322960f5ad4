"""Whatever the real gate newly lets through, or on easier terms, the plan reported as widening for that agent."""

import copy
import random

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.revision import Resource, Revision
from agentsd.contracts.errors import Failure
from agentsd.contracts.tools import ToolSpec
from agentsd.policy.addresses import host_of
from agentsd.reconciler.plan import compare
from agentsd.tools.gate import Authority, Gate
from tests.support.effort import cases

AGENTS = ["a", "b", "c"]
URLS = ["https://x.com/", "https://a.x.com/", "https://b.x.com/", "https://y.org/"]
TOOLS = {
    "t.file": ("path", {"type": "string", "format": "path"}, ["d", "d/a", "d/A", "d/a.md", "d/e/a.md", "a.md", "../a"]),
    "t.fetch": ("url", {"type": "string"}, URLS),
    "t.batch": (
        "urls",
        {"type": "array", "items": {"type": "string", "format": "uri"}},
        [URLS[:1], URLS[1:2], URLS[1:3], URLS[:2]],
    ),
    "t.send": ("to", {}, ["ann", "al", "bob", [], ["ann", "bob"], ["ann", "al"], None]),
}
CALLS = {tool: [{name: value} for value in values] for tool, (name, _, values) in TOOLS.items()} | {
    f"agent.{name}": [{"message": "ann"}, {"message": "bob"}] for name in AGENTS
}
GLOBS = {
    "path": ["**", "*", "d/*", "d/**", "d/a", "d/A", "**/*.md", "d/?"],
    "host": ["*", "x.com", "*.x.com", "a.x.com", "b.x.com", "y.org"],
    "to": ["*", "a*", "ann", "al", "bob", "*b"],
    "message": ["a*", "bob"],
}
ARGUMENT = {"t.file": "path", "t.fetch": "host", "t.batch": "host", "t.send": "to"}
NAMES = [*CALLS, "t.*", "t.f*", "agent.*", "*"]


def some_where(rng, names):
    argument = "message" if names[0].startswith("agent.") else ARGUMENT.get(names[0]) or rng.choice(list(GLOBS))
    return {argument: rng.sample(GLOBS[argument], rng.randint(1, 2))} if rng.random() < 0.6 else {}


def some_terms(rng):
    terms = {"approval": "required", "expires": rng.choice(["1h", "7d"])} if rng.random() < 0.3 else {}
    return terms | ({"limit": rng.choice(["1/hour", "5/day", "24/day", "30/day"])} if rng.random() < 0.3 else {})


def some_rule(rng, favourites):
    names = rng.sample(favourites, rng.choice([1, 1, 2]))
    where = {"where": some_where(rng, names)}
    return {"deny": names} | where if rng.random() < 0.25 else {"allow": names} | where | some_terms(rng)


def versions(rng):
    favourites = rng.sample(NAMES, 4)
    before = {name: [some_rule(rng, favourites) for _ in range(rng.randint(1, 4))] for name in [*AGENTS, "shared"]}
    for name in AGENTS:
        before[name] += ["shared"] * rng.randint(0, 1) + [{"allow": [f"agent.{rng.choice(AGENTS)}"]}]
    after = copy.deepcopy(before)
    for _ in range(rng.randint(1, 2)):
        rules = after[rng.choice(list(after))] or after["a"]
        index, edit = rng.randrange(len(rules)), rng.choice(["add", "drop", "where", "terms", "split"])
        rule = rules[index]
        if edit == "add":
            rules.append(some_rule(rng, favourites))
        elif edit == "drop" or isinstance(rule, str):
            del rules[index]
        elif edit == "where" or "deny" in rule:
            rule["where"] = some_where(rng, rule.get("allow") or rule["deny"])
        elif edit == "terms":
            rules[index] = {"allow": rule["allow"], "where": rule.get("where", {})} | some_terms(rng)
        else:
            rules[index : index + 1] = [rule | {"allow": [name]} for name in rule["allow"]]
    return revision(before), revision(after)


def revision(rules):
    specs = {
        tool: ToolSpec(name=tool, description="", effect="write", input={"properties": {name: schema}})
        for tool, (name, schema, _) in TOOLS.items()
    }
    return Revision(
        {f"Agent/{name}": Resource({"kind": "Agent", "name": name, "grants": rules[name]}) for name in AGENTS}
        | {"Grant/shared": Resource({"kind": "Grant", "name": "shared", "rules": rules["shared"]})}
        | {"Toolset/t": Resource({"kind": "Toolset", "name": "t", "python": "t.py"}, tools=specs)}
    )


def clearances(revision):
    """The terms of each call that passes, by the chain of agents that leads to it."""
    catalog, found, chains = Catalog(revision, ()), {}, [(name,) for name in AGENTS]
    for chain in chains:
        authorities = [Authority(it, revision.policy(it), 1, rank > 0) for rank, it in enumerate(reversed(chain))]
        for tool, calls in CALLS.items():
            gate = Gate(catalog[tool], chain[-1], authorities)
            for index, arguments in enumerate(calls):
                try:
                    found[chain, tool, index] = gate.clear(arguments)
                except Failure:
                    continue
                longer = (*chain, tool.removeprefix("agent."))
                if longer[-1] in set(AGENTS) - set(chain) and longer not in chains:
                    chains.append(longer)
    return found


def easier(old, new, arguments):
    if old.approval_expires and (new.approval_expires or float("inf")) > old.approval_expires:
        return True
    hosts = {host_of(url) for url in arguments.get("urls") or [arguments.get("url")] if url}
    return bool(hosts & new.hosts - old.hosts) or any(not keeps(new.allowances, it) for it in old.allowances)


def keeps(allowances, old):
    return {it.counter for it in allowances if it.most * -(-old.period // it.period) <= old.most}


def gains(before, after):
    """The agents and tools for which some call is new or easier, or no longer shares its limit with other calls."""
    was, now = clearances(before), clearances(after)
    pools = {}
    for call, terms in now.items():
        chain, tool, index = call
        if call not in was or easier(was[call], terms, CALLS[tool][index]):
            yield chain, {tool}
        else:
            for allowance in was[call].allowances:
                pools.setdefault((chain, allowance), []).append((tool, keeps(terms.allowances, allowance)))
    for (chain, _), calls in pools.items():
        if not set.intersection(*(counters for _, counters in calls)):
            yield chain, {tool for tool, _ in calls}


def checked(before, after, case):
    plan = compare(before, after, {}, "default", None)
    reported = {(it.agent, it.tool) for it in plan.permissions if it.change == "widened"}
    found = list(gains(before, after))
    for chain, tools in found:
        assert any((chain[0], tool) in reported for tool in tools), (case, chain, tools)
    return plan, found


def test_no_gain_goes_unreported():
    with_gains = not_widening = 0
    for seed in range(cases(150)):
        plan, found = checked(*versions(random.Random(seed)), seed)
        with_gains += bool(found)
        not_widening += bool(plan.changes) and not plan.widens
    assert min(with_gains, not_widening) >= 20, "the cases must hold both outcomes"


def test_nor_does_one_that_chance_seldom_makes():
    nothing = {name: [] for name in [*AGENTS, "shared"]}
    for case, (before, edit) in {
        "a shared limit is split": (
            {"a": [{"allow": ["t.file", "t.send"], "limit": "5/day"}]},
            {"a": [{"allow": [tool], "limit": "5/day"} for tool in ("t.file", "t.send")]},
        ),
        "the callee of a glob gains a tool": ({"a": [{"allow": ["*"]}]}, {"b": [{"allow": ["t.send"]}]}),
    }.items():
        _, found = checked(revision(nothing | before), revision(nothing | before | edit), case)
        assert "a" in {chain[0] for chain, _ in found}, case
