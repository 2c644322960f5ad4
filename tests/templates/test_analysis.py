import msgspec
import pytest

from agentsd.templates import Analysis, analyze


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("no tags {#id}", []),
        ("{{ steps.a.items[0].x + steps['b'][-1] }}", [("steps", "a", "items", 0, "x"), ("steps", "b", -1)]),
        ("{{ steps[x].y }}", [("steps", None, "y"), ("x",)]),
        ("{{ inputs.t.strip().x }}{{ a.b[c:].d }}", [("inputs", "t"), ("a", "b"), ("c",)]),
        ("{{ a if b else range(c) }}", [("a",), ("b",), ("c",)]),
        ("{% for k, v in d | items if v %}{{ k }}{{ loop.index }}{% endfor %}{{ k }}", [("d",), ("k",)]),
        ("{% set a = a.b %}{{ a.c }}{% with w = 1 %}{{ w }}{% endwith %}{{ w.x }}", [("a", "b"), ("w", "x")]),
        ("{% if c %}{% set x = 1 %}{% endif %}{{ x }}", [("c",)]),
        ("{% raw %}{{ a }}{% endraw %}", []),
    ],
)
def test_finds_each_use_of_a_free_name(text, paths):
    analysis = analyze(text)
    assert [reference.path for reference in analysis.references] == paths
    assert not analysis.flaws


def test_offsets_count_the_characters_as_written():
    text = "é one\r\n\r\n  {{- one.x ~ 'two\r\n' -}} \n {% if two %}{{\n\tthree }}{% endif %}"
    offsets = [reference.offset for reference in analyze(text).references]
    assert offsets == [text.index("one.x"), text.index("two %}"), text.index("three")]


@pytest.mark.parametrize(
    ("text", "guarded"),
    [
        ("{{ a.b | default(1) }}{{ a.b }}", [True, False]),
        ("{{ a[k] | default(1) }}", [True, False]),
        ("{{ a.b | upper | default(1) }}", [False]),
        ("{{ a.b is defined and a.b.c and a.z }}", [True, True, False]),
        ("{{ a.b is not defined or a.b }}", [True, True]),
        ("{{ a.b if 'b' in a else a.z }}", [True, False, False]),
        ("{% if a.b is undefined %}{% elif a.b %}{% else %}{{ a.b }}{% endif %}{{ a.b }}", [True, True, True, False]),
        ("{% if a.b | default(false) %}{{ a.b }}{% endif %}", [True, True]),
        ("{% set has = a.b is defined %}{{ a.b if has }}", [True, True]),
    ],
)
def test_knows_where_a_missing_name_is_no_error(text, guarded):
    assert [reference.guarded for reference in analyze(text).references] == guarded


@pytest.mark.parametrize(
    ("text", "at", "words"),
    [
        ("{{ a | uper }}", "uper", "did you mean 'upper'?"),
        ("{{ a is defind }}", "defind", "did you mean 'defined'?"),
        ("{{ a | map('uper') }}", "'uper", "did you mean 'upper'?"),
        ("{{ a | selectattr('x', 'equalt', 1) }}", "'equalt", "did you mean 'equalto'?"),
        ("{{ a.items() }}", "items", "| items"),
        ("{{ lipsum() }}", "lipsum", "unknown function"),
        ("x\r\n{{ a ? b }}", "?", "unexpected char '?'"),
        ("{{ a + }} b", "}}", "unexpected '}}'"),
        ("{% fro x in y %}", "fro", "did you mean 'for'?"),
        ("{{ a | sort(reverse=1, reverse=2) }}", "2", "given twice"),
        ("{{ 1e999 }}", "1e999", "too large"),
        *[(f"{{% {tag} x %}}", tag, "not allowed") for tag in ("include", "import", "extends", "macro")],
    ],
)
def test_points_at_a_flaw(text, at, words):
    (flaw,) = analyze(text).flaws
    assert flaw.offset == text.index(at)
    assert words in f"{flaw.message} {flaw.hint}"


@pytest.mark.parametrize(
    ("text", "expression", "path_only"),
    [
        (" {{ a.b }}\n", True, True),
        ("{{- (a).b -}}", True, True),
        ("{{ a[b] }}", True, False),
        ("{{ a.b.strip() }}", True, False),
        ("{{ true }}", True, False),
        ("{{ a }}{{ b }}", False, False),
        ("x {{ a + 1 }}", False, False),
        ("{% raw %}a{% endraw %}", False, False),
        ("", False, False),
    ],
)
def test_tells_an_expression_from_text(text, expression, path_only):
    analysis = analyze(text)
    assert (analysis.expression, analysis.path_only) == (expression, path_only)


def test_an_analysis_survives_json():
    analysis = analyze("{{ a[b][0] | nope }}")
    assert msgspec.json.decode(msgspec.json.encode(analysis), type=Analysis) == analysis
