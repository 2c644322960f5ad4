import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentsd.policy.globs import covers, matcher
from tests.support.effort import cases

TEXTS = ["".join(letters) for length in range(6) for letters in itertools.product("ab/", repeat=length)]
globs = st.lists(st.sampled_from(["a", "b", "/", "*", "?", "**", "**/", "/**"]), min_size=1, max_size=6).map("".join)


def matched(glob, path):
    return set(filter(matcher(glob, path), TEXTS))


@pytest.mark.parametrize(
    ("glob", "path", "matches", "misses"),
    [
        ("acme/*", False, ["acme/", "acme/a/b", "acme/a\nb"], ["acme", "xacme/a", "Acme/a"]),
        ("v?", False, ["v1"], ["v", "v12", "v1\n"]),
        ("[a].*", False, ["[a].x"], ["a.x", "[a]x"]),
        ("docs/*", True, ["docs/a.md", "docs/.hidden"], ["docs/a/b.md", "docs"]),
        ("docs/**", True, ["docs", "docs/a", "docs/a/b"], ["docs2", "a/docs/b"]),
        ("**/*.md", True, ["a.md", "a/b/c.md", "a.md/b.md"], ["a.md/b", "a.mdx"]),
        ("a/**/z", True, ["a/z", "a/b/c/z", "a/z/z"], ["az", "a/bz"]),
    ],
)
def test_what_a_glob_matches(glob, path, matches, misses):
    assert [text for text in matches + misses if matcher(glob, path)(text)] == matches


@settings(max_examples=cases(150))
@given(globs)
def test_a_path_glob_matches_what_a_backtracking_matcher_does(glob):
    plain = {"*": "[^/]*", "?": "[^/]", "**": ".*", "**/": "(?:.*/)?", "/**": "(?:/.*)?"}
    pieces = re.findall(r"(?:^|(?<=/))\*\*/|/\*\*$|\*\*|.", re.sub(r"\*{3,}", "**", glob))
    expression = "".join(plain.get(piece, piece) for piece in pieces)
    assert matched(glob, True) == {text for text in TEXTS if re.fullmatch(expression, text)}


@pytest.mark.parametrize(("glob", "text"), [("*a" * 12 + "*b", "a" * 4000), ("**/a/" * 12 + "**/b", "a/" * 2000)])
def test_many_wildcards_do_not_make_matching_explode(glob, text):
    assert not matcher(glob, True)(text)
    assert matcher(glob, True)(text + "b")


@settings(max_examples=60)
@given(st.lists(globs, min_size=12, max_size=12), st.booleans())
def test_a_glob_that_covers_another_matches_all_that_it_does(some, path):
    matches = {glob: matched(glob, path) for glob in some}
    for wide, narrow in itertools.product(some, some):
        assert not covers(wide, narrow, path) or matches[narrow] <= matches[wide], (wide, narrow)


@pytest.mark.parametrize(
    ("wide", "narrow", "path"),
    [
        ("*", "acme/*", False),
        ("*.x.com", "*.api.x.com", False),
        ("docs/**", "docs/a/**", True),
        ("docs/**", "docs/*.md", True),
        ("**/*.md", "docs/*.md", True),
    ],
)
def test_everyday_narrowings_are_recognised(wide, narrow, path):
    assert covers(wide, narrow, path)
    assert not covers(narrow, wide, path)
