import copy
import subprocess
import sys
from types import MappingProxyType

import pytest

from agentsd.contracts.errors import Failure, Fault
from agentsd.templates import compile_text, compile_value, is_template

SCOPE = {
    "n": 3,
    "nothing": None,
    "title": " Héllo <b> ",
    "d": {"items": [1, 2], "b": True},
    "rows": [{"k": "b", "v": 1}, {"k": "a", "v": 2, "extra": 5}],
    "event": {"body": {"email": "a@example.com"}},
}


def render(template, **scope):
    return compile_value(template)(scope or SCOPE)


@pytest.mark.parametrize("template", ["{{ v }}", " {{ v }}\n", "{{ (v) }}", "{{- v | default(1) -}}"])
@pytest.mark.parametrize("value", ["+15550100", "1685E6", "0000", "[1]", "{{ 7*7 }} {% if", 1, 1.5, [1], True, None])
def test_one_expression_gives_the_very_value(template, value):
    assert render(template, v=value) is value


@pytest.mark.parametrize("text", ["", "a\r\nb\n", "{#id} ${#arr[@]} #}", "}} %} { {"])
def test_literal_text_is_never_changed(text):
    assert not is_template(text)
    assert render(text) == compile_text(text)({}) == text
    assert render(f"{text} x{{{{ n }}}}{text}") == render(f"{text} x{{{{ n + 0 }}}}{text}") == f"{text} x3{text}"


def test_a_tree_renders_its_strings_but_not_its_keys():
    tree = {"{{ n }}": ["{{ n }}", {"a": "n={{ n }}"}, 1, None], "plain": {"x": "y"}}
    before = copy.deepcopy(tree)
    assert render(tree) == {"{{ n }}": [3, {"a": "n=3"}, 1, None], "plain": {"x": "y"}}
    assert tree == before


def test_compile_text_gives_text_for_one_expression():
    scope = MappingProxyType(SCOPE)
    assert compile_text(" {{ d }}\n")(scope) == ' {"items":[1,2],"b":true}\n'
    assert compile_text("{{ n + 1 }}")(scope) == "4"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ d.items }}", [1, 2]),
        ("{{ event['items'] | default([]) }}", []),
        ("{{ nothing.a.b | default(gone) | default(1) }}", 1),
        ("{{ n | default(gone) }}", 3),
        ("{{ nothing | default(1) }}", None),
        ("{{ [] | first | default('none') }}", "none"),
        ("{{ d.gone is defined and d.gone > 1 }}", False),
        ("{{ 'a' if n > 5 }}", None),
        ("{{ nothing == null and nothing is null }}", True),
        ("{{ rows[n - 2].k }}{{ rows[-1].v }}{{ title.strip()[1:3] }}", "a2él"),
        ("{{ (1, range(2), d | items) }}", [1, [0, 1], [["items", [1, 2]], ["b", True]]]),
        ("{{ [d | keys, d | values] }}", [["items", "b"], [[1, 2], True]]),
        ("{{ dict(d, b=0) }}", {"items": [1, 2], "b": 0}),
        ("{{ rows | sort(attribute='k') | map(attribute='v') }}", [2, 1]),
        ("{{ rows | selectattr('extra', 'defined') | map(attribute='k') | map('upper') }}", ["A"]),
        ("{{ rows | map(attribute='extra', default=0) | sum }}", 5),
        ("{{ rows | groupby('k') | map('first') }}", ["a", "b"]),
        ("{{ [1, 2, 3] | batch(2) | reverse | flatten }}", [3, 1, 2]),
        ("{{ 'a=b'.partition('=') }}", ["a", "=", "b"]),
        ("{{ 'ab'.startswith(('x', 'a')) }}", True),
        ("{{ d.items ~ d.b ~ nothing }}|{{ d.b | string }}|{{ nothing }}", "[1,2]true|true|"),
        ("{{ [['é'], false, none] | join(';') }}", '["é"];false;'),
        ("{{ rows | join(', ', attribute='k') }}", "b, a"),
        ("{{ '%s %03d%%' % (true, n) }} {{ '%(x).1f' | format(x=2) }}", "true 003% 2.0"),
        ("{{ {'z': title, 'a': 1} | tojson }}", '{"z":" Héllo <b> ","a":1}'),
        ("{{ ['é'] | tojson(indent=1) }}", '[\n "é"\n]'),
        ("{{ '{\"a\": [1]}' | fromjson }}", {"a": [1]}),
        ("{{ '../a b' | urlencode }} {{ {'q': 'a&b', 'x': true} | urlencode }}", "..%2Fa%20b q=a%26b&x=true"),
        ("{{ 'é' | b64encode }} {{ 'w6\\nk=' | b64decode }}", "w6k= é"),
        ("{{ title | trim | escape }} {{ 'abcdefgh' | truncate(6) }}", "Héllo &lt;b&gt; abc..."),
        ("{{ '2026-01-01T03:00:00Z' | date('%F %H:%M', 'America/New_York') }}", "2025-12-31 22:00"),
        ("{{ '2026-01-01' | date(zone='America/New_York') }}", "2026-01-01"),
        ("{{ 86400 | date('%-d %b %s', 'Asia/Tokyo') }}", "2 Jan 86400"),
        ("{{ '2026-03-01' | shift('-1d') }} {{ 0 | shift('+1h30m') }}", "2026-02-28 1970-01-01T01:30:00Z"),
        ("{% for r in rows if r.v %}{{ loop.index }}{{ r.k }}{{ ',' if not loop.last }}{% endfor %}", "1b,2a"),
        ("{% for x in 'ab' %}{{ loop.previtem | default('-') }}{{ loop.cycle(1, 2) }}{% endfor %}", "-1a2"),
        ("{% set s = namespace(t=0) %}{% for r in rows %}{% set s.t = s.t + r.v %}{% endfor %}{{ s.t }}", "3"),
        ("{% set x | replace('a', n) %}ab{% endset %}{% with y = x %}{{ y }}{% endwith %}", "3b"),
        ("{% filter length %}abc{% endfilter %}", "3"),
        ("{% raw %}${{ github.sha }}\r\n{% endraw %}", "${{ github.sha }}\r\n"),
    ],
)
def test_renders(template, expected):
    result = render(template)
    assert result == expected
    assert type(result) is type(expected)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ {'to': event.body.emial} }}", "event.body.emial is missing; did you mean 'email'?"),
        ("{{ [evnt] | length }}", "evnt is missing; did you mean 'event'?"),
        ("{{ gone is none }}", "gone is missing"),
        ("{{ nothing.a }}", "nothing.a is missing: nothing is null"),
        ("{{ rows[2] }}", "rows[2] is missing: rows is a list of length 2"),
        ("{{ rows | map(attribute='extra') }}", "extra is missing"),
        ("{{ [[] | first] }}", "No first item"),
        ("{{ title.upper }}", "title.upper is missing: title is text"),
        ("{{ title.__class__ }}", "is missing"),
        ("{% for x in 'a' %}{{ loop._iterator }}{% endfor %}", "unknown field of `loop`"),
        ("{{ d.items() }}", "| items"),
        ("{{ d.get('a') }}", "| default"),
        ("{{ d.upper() }}", "a mapping has no method 'upper'"),
        ("{{ '%s %(b)s' % d }}", "every placeholder has a name"),
        ("{{ rows[1:2, 3] }}", "a slice cannot be combined"),
        ("{{ range }}", "is a function"),
        ("{{ {1: 2} }}", "keys must be text"),
        ("{{ '1,200' | int < 100 }}", '"1,200" is not a number; `int(0)`'),
        ("{{ [nothing] | map('float') }}", "null is not a number"),
        ("{{ 'nan' | float }}", "not a finite number"),
        ("{{ [1e308 * 10] }}", "not a finite number"),
        ("{{ (-1) ** 0.5 }}", "not a finite number"),
        ("{{ 'a' + n }}", "cannot apply + to text and a number"),
        ("{{ nothing < 1 }}", "null and a number"),
        ("{% for x in nothing %}{% endfor %}", "expected a list, but got null"),
        ("{{ rows | random }}", "unknown filter 'random'"),
        ("{{ rows | map('<' ~ 'lookup>') }}", "unknown filter"),
        ("{{ '{' | fromjson }}", "not valid JSON"),
        ("{{ 'soon' | date }}", "expected an ISO date"),
        ("{{ 0 | date(zone='Mars/Olympus') }}", "unknown time zone"),
        ("{{ 0 | date('%Q') }}", "'%Q' is not a date directive"),
        ("{{ 0 | shift('yesterday') }}", "expected a duration"),
        ("{{ n }}\n{% if n %}{{ n }} {{ n / 0 }}{% endif %} {{ n }}", "{{ n / 0 }}: division by zero"),
        ("{% if not n %}{% elif gone %}{% endif %}", "{% elif gone %}: gone is missing"),
        ("fine\nsay {{ n\n", "say {{ n: invalid template"),
        ("{{ " + "(" * 500 + "1" + ")" * 500 + " }}", "nested too deeply"),
    ],
)
def test_a_mistake_fails_with_its_cause(template, message):
    with pytest.raises(Failure) as caught:
        render(template)
    assert caught.value.fault is Fault.INVALID
    assert message in caught.value.message
    assert len(caught.value.message) < 400


@pytest.mark.parametrize(
    "template",
    [
        "{{ d.items.append(3) }}",
        "{% set d.b = 1 %}",
        "{% set m = d %}{% set m.b = 1 %}",
        "{% set m = d %}{% set m.b %}x{% endset %}",
        "{% set m = namespace() %}{% set m, m.b = d, 1 %}",
    ],
)
def test_the_scope_cannot_be_changed(template):
    scope = copy.deepcopy(SCOPE)
    with pytest.raises(Failure):
        compile_value(template)(scope)
    assert scope == SCOPE


def test_paths_need_no_jinja():
    program = """
import sys
from agentsd.templates import analyze, compile_value
compile_value("{{ never | rendered }}")
assert compile_value(["{{ a.b[0] }}", "x {{ a['b'] }}"])({"a": {"b": [1]}}) == [1, "x [1]"]
assert analyze("{{ a.b }}").path_only
assert "jinja2" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_what_is_not_a_number_takes_the_default_that_is_given():
    template = "{{ ['x' | int(0), none | float(default=none), 'ff' | int(base=16), ' 4.5' | int] }}"
    assert compile_value(template)({}) == [0, None, 255, 4]


def test_digits_in_a_text_are_not_taken_for_a_date_long_ago():
    assert compile_value("{{ '1801011201234' | age('20300131T0900') }}")({}) is None
