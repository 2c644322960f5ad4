import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from agentsd.contracts.errors import Failure
from agentsd.templates import analyze, compile_text, compile_value
from agentsd.templates.checker import check
from agentsd.templates.filters import FILTERS
from agentsd.templates.methods import METHODS
from agentsd.templates.paths import outline
from agentsd.templates.predicates import TESTS
from agentsd.templates.sandbox import compile_template
from agentsd.templates.syntax import parse
from tests.support.effort import cases

quick = settings(max_examples=cases(100))


def one_of(words):
    return st.sampled_from(words.split())


def strung(pieces, most):
    return st.lists(pieces, max_size=most).map("".join)


def outcome(render, scope):
    try:
        return repr(render(scope))
    except Failure as failure:
        return f"failed: {failure.message}"


SCOPE = {"a": {"a": [{"a": None}, "é"], "items": {"a": 1.5}, "x-y": True, "null": 0}, "b": [[1], [2]], "if": "text"}

literals = strung(st.sampled_from([" ", "\n", "\r", "\r\n", "\x1c", "x", "{#", "#}", "}}", "%}", "'"]), 3)
spaces = st.sampled_from(["", " ", "\r\n", "\xa0"])
keys = one_of(""".a .a .items .null .0 .1 [0] [-1] [7] ['a'] ["x-y"] [''] .__class__""")
slots = st.builds("{}{{{{{}{}{}{}}}}}".format, literals, spaces, one_of("a a b if gone loop"), strung(keys, 3), spaces)


@quick
@given(st.builds("{}{}{}".format, slots, strung(slots, 1), literals))
def test_the_shortcut_for_paths_agrees_with_jinja(text):
    assert outline(text)
    assert analyze(text) == check(parse(text))
    assert outcome(compile_value(text), SCOPE) == outcome(compile_template(text, typed=True), SCOPE)
    assert outcome(compile_text(text), SCOPE) == outcome(compile_template(text, typed=False), SCOPE)


atoms = one_of("a a.a a.items b b[0] gone 0 2 -1 1.5 1e308 'a' '%s' '' true null [] {} range(3)")
arguments = st.lists(atoms, max_size=2).map(", ".join)
expressions = st.recursive(
    atoms,
    lambda inner: st.one_of(
        st.builds("({} | {}({}))".format, inner, st.sampled_from(sorted(FILTERS)), arguments),
        st.builds("({} | map('{}'))".format, inner, st.sampled_from(sorted(FILTERS))),
        st.builds("({} | select('{}'))".format, inner, st.sampled_from(sorted(TESTS))),
        st.builds("({}).{}({})".format, inner, st.sampled_from(sorted(METHODS)), arguments),
        st.builds("({} {} {})".format, inner, one_of("+ - * / // % ** ~ and or if in == < ,"), inner),
        st.builds("{{{}: {}}}".format, inner, inner),
        st.builds("({})[{}]".format, inner, inner),
    ),
    max_leaves=3,
)


@settings(quick, max_examples=cases(250))
@given(expressions)
def test_an_expression_gives_json_or_a_failure(expression):
    scope = copy.deepcopy(SCOPE)
    try:
        value = compile_value(f"{{{{ {expression} }}}}")(scope)
    except Failure as failure:
        assert failure.message
    else:
        assert repr(json.loads(json.dumps(value, allow_nan=False))) == repr(value)
    assert scope == SCOPE


fragments = one_of("{{ }} {% %} {{- -%} {# a . | ( ) [ ] ' \\ 1 if for in set = raw endraw endif endfor is é")


@quick
@given(st.builds("{}{}".format, one_of("{{ {%"), strung(fragments | spaces, 10)))
def test_any_text_can_be_analyzed_and_a_flaw_stops_its_render(text):
    analysis = analyze(text)
    assert all(0 <= flaw.offset < len(text) for flaw in analysis.flaws)
    assert all(text.startswith(reference.path[0], reference.offset) for reference in analysis.references)
    result = outcome(compile_value(text), SCOPE)
    if analysis.flaws:
        assert analysis.flaws[0].message in result
