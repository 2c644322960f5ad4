"""An edit gives the value that was meant, and leaves the rest of the file as it was written."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import plain
from agentsd.manifests.editing.document import EditedDocument, as_read, same
from agentsd.manifests.places import value_at
from agentsd.manifests.yaml import parse
from tests.support.effort import cases

# Each comment names the place that it is a part of, or `-` if it belongs to none.
FILE = """\
# - 1
kind: Agent  # - 2
---
# - 3
name: 'x'  # name 4
empty:  # empty 5
steps:  # steps 6
    # steps 7
    a:
        llm: |  # steps.a.llm 8
            One {{ x }}

            Two
        after: [b, "c"]  # steps.a.after 9

    b: {value: 1, with: {}}  # steps.b 10
    c:
        llm: >-
            Folded over
            two lines
        each:
        - 1  # steps.c.each.0 11
        # steps.c.each 12
        - k: v  # steps.c.each.1.k 13
          l: [
            m,  # steps.c.each.1.l 14
            n
          ]
        - - p
          - q
# - 15
last: |
    text
"""
FORMS = [FILE, FILE[:-1], "\ufeff" + FILE.replace("\n", "\r\n") + "---\r\nkind: Model  # - 16\n"]
TEXTS = st.text("ab \n:#'\"-{[,é\t\u2028", max_size=8) | st.sampled_from(
    ["true", "1", "30s", "1e3", "{{ a }}", "a\nb\n"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.just(1.5) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=5,
)


def places(value, place=()):
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*place, key)
            yield from places(value[key], (*place, key))


@settings(max_examples=cases(70))
@given(st.sampled_from(FORMS), st.sampled_from(["set", "add", "remove"]), VALUES, st.data())
def test_the_edited_text_parses_to_the_edited_value_and_keeps_other_comments(text, action, value, data):
    document = EditedDocument("f", text, 1)
    meant = [plain(it.data) for it in parse("f", as_read(text))]
    place = data.draw(st.sampled_from(list(places(meant[1]))))
    holder, touched = value_at(meant[1], place[:-1]), ".".join(map(str, place)) + "."

    if action == "remove":
        del holder[place[-1]]
        document.remove(place)
    elif action == "set":
        holder[place[-1]] = value
        document.set(place, value)
    elif isinstance(holder, list):
        holder.insert(place[-1], value)
        document.set(place[:-1], holder)
    else:
        holder["new"] = value
        document.set((*place[:-1], "new"), value)

    assert same([it.data for it in parse("f", as_read(document.saved))], meant)
    for comment in re.finditer(r"# (\S+) \d+", text):
        assert comment[0] in document.saved or (action != "add" and f"{comment[1]}.".startswith(touched))
    assert document.saved.startswith(text[: text.index("name")])
    assert document.saved.count("\n") - document.saved.count("\r\n") == 1 or "\r" not in text


@pytest.mark.parametrize("text", FORMS)
def test_setting_what_is_there_changes_no_byte(text):
    document = EditedDocument("f", text, 1)
    for place in places(document.data):
        document.set(place, plain(value_at(document.data, place)))
    assert document.saved == text


@pytest.mark.parametrize(
    ("place", "value", "old", "new"),
    [
        (("name",), "y", "'x'", "'y'"),
        (("steps", "a", "llm"), "One {{ x }}\n\nThree\n", "Two", "Three"),
        (("steps", "a", "after"), ["b", "c", "d"], '"c"]', '"c", d]'),
        (("steps", "a", "after"), ["c"], '[b, "c"]', '["c"]'),
        (("steps", "c", "llm"), "Folded across two lines", "over", "across"),
        (("steps", "b", "with", "n"), "{{ x }}", "with: {}", 'with: {n: "{{ x }}"}'),
        (("steps", "d"), {"tool": "a.b"}, "- q\n", "- q\n    d:\n        tool: a.b\n"),
    ],
)
def test_an_edit_changes_only_what_it_must(place, value, old, new):
    document = EditedDocument("f", FILE, 1)
    document.set(place, value)
    assert document.saved == FILE.replace(old, new)


def test_shared_text_is_reworded_where_it_is_written():
    text = "same: old\na:\n  <<: &both\n    when: old\nb: {<<: *both}\n"
    document = EditedDocument("f", text, 0)
    document.reword(("b", "when"), "new")
    assert document.saved == text.replace("when: old", "when: new")


def test_anchors_survive_and_what_would_reach_through_one_is_refused():
    text = "a: &base\n  n: 1\nb: *base\nc:\n  <<: *base\nd: &unused 1\n"
    document = EditedDocument("f", text, 0)
    for refused in (("a", "n"), ("b", "n")):
        with pytest.raises(InvalidInput, match="anchor"):
            document.set(refused, 2)
    for refused in (("a",), ("c", "n")):
        with pytest.raises(InvalidInput, match="anchor"):
            document.remove(refused)
    document.set(("c", "n"), 2)
    document.set(("d",), 2)
    assert document.saved == "a: &base\n  n: 1\nb: *base\nc:\n  <<: *base\n  n: 2\nd: &unused 2\n"
