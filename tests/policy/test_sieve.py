from hypothesis import given, settings
from hypothesis import strategies as st

from agentsd.contracts.schemas import object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.manifests.grant import Rule
from agentsd.policy.grants import Granted, ToolRules
from tests.support.effort import cases

SPEC = ToolSpec(name="t.x", effect="read", input=object_schema({"path": {"format": "path"}, "text": {}}))
GLOBS = st.lists(st.sampled_from(["a", "B", "/", "*", "**", "?", "/**", "**/"]), min_size=1, max_size=4).map("".join)
TEXTS = st.text("aBb/", max_size=4)
NAMES = st.sampled_from(["path", "text"])
RULES = st.builds(
    lambda verb, where: Granted(Rule(**{verb: "t.x"}, where=where), "grants"),
    st.sampled_from(["allow"] * 6 + ["deny"]),
    st.dictionaries(NAMES, st.lists(GLOBS, min_size=1, max_size=2), min_size=1),
)


@settings(max_examples=cases(40))
@given(
    st.lists(RULES, min_size=7, max_size=12),
    st.lists(st.dictionaries(NAMES, TEXTS | st.lists(TEXTS, max_size=2), min_size=1), min_size=10, max_size=10),
)
def test_many_rules_decide_as_they_would_one_by_one(rules, calls):
    together, apart = ToolRules(rules, SPEC), [ToolRules([rule], SPEC) for rule in rules]
    for arguments in calls:
        verdict, each = together.decide(arguments), [it.decide(arguments) for it in apart]
        assert verdict.deny == next((it.deny for it in each if it.deny), None)
        assert verdict.deny or verdict.allows == tuple(rule for it in each for rule in it.allows)
