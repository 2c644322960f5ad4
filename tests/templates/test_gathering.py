"""The filters for what tools gather: rows, URLs, links, XML and texts that are alike."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsd.contracts.errors import Failure
from agentsd.templates import analyze, compile_value

KEPT = ["https://ok.example/a_(b)", "https://ok.example/odd)", "https://ok.example/page"]


def render(expression, **scope):
    return compile_value(f"{{{{ {expression} }}}}")(scope)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[1, 2] | zip(['a', 'b'])", [[1, "a"], [2, "b"]]),
        ("[[1, 2], ['a', 'b']] | zip", [[1, "a"], [2, "b"]]),
        ("{'n': [1, 2], 'c': ['a', none]} | zip", [{"n": 1, "c": "a"}, {"n": 2, "c": None}]),
        ("[{'a': 1, 'b': 1}] | map('merge', {'b': 2}, c=3)", [{"a": 1, "b": 2, "c": 3}]),
        ("{'a': 1, 'b': 2} | pick('b', 'c')", {"b": 2}),
        ("[{'t': [1, 2]}, {'t': [3]}] | selectattr('t', 'contains', 3)", [{"t": [3]}]),
        ("'2030-01-01' | age('2030-01-03T12:00:00Z')", 2.5),
        ("['2 days ago', '', none] | map('age', '2030-01-03')", [None, None, None]),
        ("'Größe, snake_case: 東京 3.5' | words", ["grösse", "snake", "case", "東", "京", "3", "5"]),
        ("['Tower height', 'tower, age', '?'] | map('overlap', 'The HEIGHT of a tower')", [1, 0.5, 0]),
        ("['A b c d!', 'a b c e', 'x'] | map('similarity', 'a b c d')", [1, 1 / 3, 0]),
        ("[{'t': 'a b c d'}, {'t': 'A b c d.'}, {'t': 'a b c e'}] | distinct('t') | length", 2),
        ("['a b c d', 'a b c e'] | distinct(threshold=0.3)", ["a b c d"]),
    ],
)
def test_rows_dates_and_words(expression, expected):
    assert render(expression) == expected


def test_a_url_is_taken_apart():
    assert render("u | urlparts", u="HTTPS://me@WWW.Example.org.:8443/a%20b?q=x+y&e=#top") == {
        "scheme": "https",
        "host": "www.example.org",
        "site": "example.org:8443",
        "port": 8443,
        "path": "/a%20b",
        "query": {"q": "x y", "e": ""},
        "fragment": "top",
        "domains": ["www.example.org", "example.org", "org"],
    }


def test_spellings_of_one_address_share_a_key_and_other_addresses_do_not():
    same = ["https://example.org/é(1)?a=1&b=2", "http://WWW.example.org:80/%c3%a9%281%29/?b=2&utm_source=x&a=1#top"]
    paths = ["/a/b", "/a%2Fb", "/A/b", "/%E9", "/%E8", "/?q=%E9", "/?q=%E8", ":81/", "/"]
    assert len(set(render("urls | map('urlkey')", urls=same))) == 1
    assert len(set(render("urls | map('urlkey')", urls=[f"http://example.org{it}" for it in paths]))) == len(paths)


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("[a [1]](https://ok.example/a_(b)).", None),
        ("<https://ok.example/odd)> (https://ok.example/page). handlers[0](event) // a note", None),
        ("[1]: https://ok.example/page\n[2]: Smith", None),
        ('![a](http://www.ok.example/page/?utm_x=secret "title")', "[a](https://ok.example/page)"),
        ("[a](https://ok.example/page?secret=1), [b](/elsewhere), [c](mailto:a@b)", "a, b, c"),
        ("See https://no.example/a, _www.no.example_.", "See (link removed), _(link removed)_."),
        ("https://ok.example/page.no.example https://ok.example@no.example/page", "(link removed) (link removed)"),
        ('<img src="//no.example/a">', '<img src="(link removed)">'),
        ("[1]:\n  https:no.example", "[1]:\n  (link removed)"),
        ("[![a](https:no.example)](https://ok.example/page)", "[![a]((link removed))](https://ok.example/page)"),
        ("ht[tps](a.b)://no.example", "(link removed)"),
    ],
)
def test_only_the_given_links_are_kept(markdown, expected):
    assert render("text | keeplinks(urls)", text=markdown, urls=KEPT) == (expected or markdown)


@given(st.lists(st.sampled_from(["https://no.example", KEPT[2], *'[]()<>!:_ \n"', "](", "[a]"]), max_size=12))
def test_no_markup_hides_a_link(pieces):
    assert "no.example" not in render("text | keeplinks(urls)", text="".join(pieces), urls=KEPT)


def test_xml_becomes_data():
    xml = """\ufeff<?xml version="1.0" encoding="ISO-8859-1"?>
    <feed xmlns="urn:a" xmlns:x="urn:x"><x:n>1</x:n><x:n>2</x:n><x:n/>
      <entry><title type="html"> é &amp; <![CDATA[<b>]]></title><link x:href="/a"/></entry>
    </feed>"""
    entry = {"title": {"@type": "html", "#text": "é & <b>"}, "link": {"@href": "/a"}}
    assert render("xml | fromxml", xml=xml) == {"feed": {"n": ["1", "2", ""], "entry": entry}}
    assert render("(xml | fromxml(['entry'])).feed.entry", xml=xml) == [entry]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("[[1], [1, 2]] | zip", "lists of one length"),
        ("[1] | merge(a=1)", "expected a mapping"),
        ("'example.org/a' | urlkey", "expected a URL"),
        ("'http://a:port/' | urlparts", "expected a URL"),
        ("'a' | keeplinks('http://a/')", "a list of the URLs"),
        ("'2030-01-01' | age('soon')", "expected an ISO date"),
        ("'<a>' | fromxml", "not XML"),
        ("""'<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>' | fromxml""", "DOCTYPE"),
        ("('<a>' * 65) | fromxml", "nested more than 64"),
        ("[{}] | distinct('text')", "text is missing"),
        ("('a' * 21000000) | words", "too much work"),
        ("range(3000) | distinct", "too much work"),
    ],
)
def test_bad_input_fails_with_its_cause(expression, message):
    with pytest.raises(Failure, match=message):
        render(expression)


def test_a_missing_argument_is_found_before_any_run():
    assert "needs an argument" in analyze("{{ text | keeplinks }}").flaws[0].message
