import pytest

from agentsd.contracts.tools import ToolSpec
from agentsd.manifests.grant import Rule
from agentsd.policy.grants import Granted, Policy, ToolRules, named_hosts

FIELDS = {"path": {"type": "string", "format": "path"}, "url": {"type": "string"}, "to": {}, "mail": {"type": "object"}}
SPEC = ToolSpec(name="t.do", description="", effect="write", input={"type": "object", "properties": FIELDS})
ANYTHING = {"allow": "*"}


def rules(*written):
    policy = Policy(Granted(Rule.model_validate(rule), "grants") for rule in written)
    return ToolRules(policy.about(SPEC.name), SPEC)


def allowed(where, **arguments):
    return rules({"allow": "t.do", "where": where}).decide(arguments).allowed


def denied(where, **arguments):
    return not rules(ANYTHING, {"deny": "t.do", "where": where}).decide(arguments).allowed


@pytest.mark.parametrize("written", [[], [{"allow": "t.other"}], [{"allow": "t"}], [{"deny": "t.other"}]])
def test_nothing_is_allowed_until_a_rule_allows_it(written):
    assert not rules(*written).decide({}).allowed
    assert not rules(*written).possible


@pytest.mark.parametrize("name", ["t.do", "t.*", "*", "*.do", "t.d?", ["x.y", "t.do"]])
def test_a_rule_names_tools_by_name_glob_or_list(name):
    assert rules({"allow": name}).decide({}).allowed


@pytest.mark.parametrize("order", [1, -1])
def test_deny_wins_wherever_it_stands(order):
    both = rules(*[{"allow": "t.do"}, {"deny": "t.*"}][::order])
    assert str(both.decide({}).deny.rule) == "deny t.*"
    assert not both.possible


def test_a_tool_denied_only_for_some_arguments_is_still_offered():
    assert rules(ANYTHING, {"deny": "t.do", "where": {"to": "boss"}}).possible


def test_the_approval_and_limit_of_every_matching_rule_apply():
    both = rules({"allow": "*", "limit": "5/day"}, {"allow": "t.do", "where": {"to": "boss"}, "approval": "required"})
    terms = {to: [(it.rule.limit, it.rule.approval) for it in both.decide({"to": to}).allows] for to in ("boss", "me")}
    assert terms == {"boss": [("5/day", None), (None, "required")], "me": [("5/day", None)]}


def test_every_argument_must_match_one_of_its_globs():
    where = {"to": ["a*", "b"], "mail.kind": "note"}
    assert allowed(where, to="ann", mail={"kind": "note"})
    assert allowed(where, to="b", mail={"kind": "note"})
    assert not allowed(where, to="bob", mail={"kind": "note"})
    assert not allowed(where, to="ann", mail={"kind": "bill"})
    assert not denied(where, to="ann", mail={"kind": "bill"})


def test_of_a_list_an_allow_needs_every_element_and_a_deny_any():
    assert allowed({"to": "a*"}, to=["ann", "al"])
    assert not allowed({"to": "a*"}, to=["ann", "bob"])
    assert denied({"to": "b*"}, to=["ann", "bob"])
    assert not denied({"to": "b*"}, to=["ann", "al"])


@pytest.mark.parametrize("arguments", [{}, {"to": None}, {"to": {"a": 1}}, {"to": [["a"]]}])
def test_an_absent_or_unclear_argument_fails_an_allow_and_matches_a_deny(arguments):
    assert not allowed({"to": "*"}, **arguments)
    assert denied({"to": "nobody"}, **arguments)


@pytest.mark.parametrize(("glob", "value"), [(7, 7), (7, 7.0), (7, "7"), (True, True), ("1*", 15)])
def test_numbers_and_booleans_match_as_their_text(glob, value):
    assert allowed({"to": glob}, to=value)
    assert denied({"to": glob}, to=value)


def test_in_a_path_only_two_stars_cross_folders():
    assert allowed({"path": "docs/*"}, path="docs/a")
    assert not allowed({"path": "docs/*"}, path="docs/a/b")
    assert allowed({"path": "docs/**"}, path="docs/a/b")


@pytest.mark.parametrize("path", ["docs/../keys/a", "./keys//a", "KEYS/a", "keyſ/a", "../elsewhere"])
def test_no_spelling_of_a_path_slips_past_a_rule(path):
    assert not allowed({"path": "docs/**"}, path=path)
    assert denied({"path": "keys/**"}, path=path)


def test_a_denied_path_is_denied_however_its_letters_are_composed():
    assert denied({"path": "caf\u00e9/*"}, path="cafe\u0301/a")
    assert denied({"path": "key?"}, path="key\u0130")


@pytest.mark.parametrize(
    ("url", "matches"),
    [
        ("https://api.example.org/x", True),
        ("https://API.Example.org.:8443/", True),
        ("https://example.org/", False),
        ("https://api.example.org.other.test/", False),
        ("https://other.test/api.example.org", False),
        ("https://other.test/?a=.example.org", False),
    ],
)
def test_host_is_the_parsed_host_of_the_url(url, matches):
    assert allowed({"host": "*.Example.org"}, url=url) == matches
    assert denied({"host": "*.Example.org"}, url=url) == matches


def test_only_a_host_that_a_rule_names_exactly_may_be_private():
    both = rules(ANYTHING, {"allow": "t.do", "where": {"host": ["Wiki.test", "*.test", "[::1]"]}})
    assert named_hosts(both.allows) == {"wiki.test", "::1"}
