"""Files as people save them, and the limits on one."""

import os

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.yaml import parse
from agentsd.manifests.yaml_writing import write
from tests.compiler.checking import at_caret, compiled, only_problem, problems

CLEAN = "kind: Agent\nname: a\ninstructions: |\n  Grüße, 世界.\n  مرحبا\nbudget:\n  usd: 1\n"


def save(project, content):
    project.manifests("").write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("name: a", "name:\ta\t# aligned with tabs\t"),
        CLEAN + "# one comment\u2028grants: [{allow: fs.read}]\x85model: a/b\n",
        f"---\n---\n# nothing\n---\n{CLEAN}...\n---\n",
        f"%YAML 1.2\n---\n{CLEAN}",
        CLEAN.replace("  usd: 1", "  <<: [&first {usd: 1}, {usd: 2}, *first]"),
        CLEAN.replace("  usd: 1", "  usd: 1\n  <<: {usd: 2}"),
        '{"kind": "Agent",\n\t"name": "a", "instructions": "Grüße, 世界.\\nمرحبا\\n", "budget": {"usd": 1}}',
    ],
)
def test_a_file_loads_like_the_clean_one(project, text):
    clean = compiled(project, CLEAN).revision.digest
    save(project, text)
    project.write("agents.d/comments.yaml", "# only a comment")
    project.write("agents.d/empty.yml", "")
    assert compiled(project).revision.digest == clean


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (CLEAN.replace("  usd", "\tusd"), 7, "a tab"),
        (CLEAN.replace("  usd", "\xa0\xa0usd"), 7, "U+00A0"),
        (CLEAN.replace("name: a", "name:\xa0a"), 2, "U+00A0"),
        (CLEAN.replace("kind: Agent", "kind:\xa0Agent"), 1, "U+00A0"),
        (f"{CLEAN}---\n\ufeff{CLEAN}", 9, "U+FEFF"),
        (CLEAN.encode("utf-16"), 1, "not UTF-8"),
        (CLEAN.encode("cp1252", "replace"), 4, "not UTF-8"),
        (CLEAN + "\x1a", 8, "U+001A"),
        (CLEAN + "<<<<<<< HEAD\nmodel: a/b\n=======\n", 8, "merge conflict"),
        (CLEAN + "  grants:\n    - allow: fs.read", 8, "'grants' belongs at the top"),
        ("kind: Agent\nname: a\n  grants:\n    - allow: fs.read", 3, "'grants' is indented under a value"),
        ("kind: Skill\nname: s\nsteps:\n  a:\n    llm: one\n    llm: two", 6, "'llm' is given twice"),
        ("kind: Skill\nname: s\nsteps:\n  a:\n    llm: {{ inputs.text }}", 5, "must be quoted"),
        ("kind: Skill\nname: s\nsteps:\n  a:\n    llm: {{ inputs.text | trim }} and more", 5, "must be quoted"),
        (CLEAN + "description: Use when: needed", 8, "must be quoted"),
        (CLEAN + "description: 'open", 8, "quoted scalar"),
        (CLEAN + "grants: [{allow: *.read}]", 8, "quote it"),
        (CLEAN + "description: !!binary aGk=", 8, "JSON values only"),
        (CLEAN + "params: {a: .inf}", 8, "no such number"),
        (CLEAN + "params: &a {b: *a}", 8, "no anchor before it"),
    ],
)
def test_a_file_that_cannot_load_gets_its_line_and_the_cause(project, content, line, cause):
    save(project, content)
    found = only_problem(project)
    assert (found.file, found.line) == ("agents.d/main.yaml", line)
    assert cause in str(found)


def test_scalars_follow_yaml_1_2():
    [document] = parse("", "[off, NO, 19:00:00, 2026-01-02, 1_000, 0x1f, 010, 1e3, ~, True, '1', {url: http://x/y}]")
    expected = ["off", "NO", "19:00:00", "2026-01-02", "1_000", 31, 10, 1000.0, None, True, "1", {"url": "http://x/y"}]
    assert document.data == expected


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("[127.0.0.1, ::1, {emoji: :tada:}]", ["127.0.0.1", "::1", {"emoji": ":tada:"}]),
        ('"\\ud83d\\ude00"', "😀"),
        ("- &a:b 1\n- &c.d 2", [1, 2]),
        ("- &a:b 1", [1]),
        ("a: |\n  pasted\u2028text\u2029\nb: c\x85 d", {"a": "pasted\u2028text\u2029\n", "b": "c\x85 d"}),
        ("a: |\n  \n    indented", {"a": "\nindented"}),
    ],
)
def test_where_the_two_parsers_differ_yaml_1_2_holds(text, data):
    assert parse("", text)[0].data == data


def test_two_definitions_name_both_files(project):
    project.write("skills.d/again.yaml", "# again\nkind: Agent\nname: triage")
    found = only_problem(project, "kind: Agent\nname: triage")
    assert found.headline.startswith("skills.d/again.yaml:3:7: error:")
    assert "agents.d/main.yaml:2" in found.message


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("---\nname: pdf\ndescription: Use when: a PDF arrives\n---\nBody", 3, "not valid YAML"),
        ("# No front matter", 1, "must start with its name"),
        ("---\ndescription: d\nname: PDF Tools\n---\nBody", 3, "called 'pdf-tools'"),
    ],
)
def test_a_broken_skill_file_is_never_dropped_silently(project, text, line, cause):
    project.write("skills.d/pdf/SKILL.md", text)
    found = only_problem(project, CLEAN)
    assert (found.file, found.line) == ("skills.d/pdf/SKILL.md", line)
    assert cause in found.message


def test_a_skill_file_is_found_whatever_the_case_of_its_name(project):
    project.write("skills.d/pdf/skill.md", "\ufeff---\r\nname: pdf\r\n---\r\nRead it.\r\n")
    assert compiled(project).revision.skills["pdf"].guide == "Read it."


def test_a_column_counts_characters_and_the_caret_counts_their_width(project):
    save(project, "\ufeffkind: Agent\r\nname: a\r\ninstructions: 世界 {{ nope }}\r\n")
    found = only_problem(project)
    assert (found.line, found.column, at_caret(found)) == (3, 21, "nope }}")
    assert str(found).split("\n")[2] == "      | " + " " * 22 + "^"


def test_editors_leftovers_and_links_that_loop_do_no_harm(project):
    project.write("agents.d/main.yaml~", "[")
    (project.root / "agents.d/.#main.yaml").symlink_to("nowhere")
    (project.root / "agents.d/loop").symlink_to(".")
    (project.root / "agents.d/same.yaml").symlink_to("main.yaml")
    assert problems(project, CLEAN) == []
    (project.root / "agents.d/self.yaml").symlink_to("self.yaml")
    assert only_problem(project).file == "agents.d/self.yaml"


def test_a_file_may_be_one_mebibyte_and_no_more(project):
    text = CLEAN.encode().ljust(1 << 20, b"#")
    save(project, text)
    assert problems(project) == []
    save(project, text + b"#")
    assert "larger than 1 MiB" in only_problem(project).message
    os.truncate(next((project.root / "agents.d").iterdir()), 65 << 20)
    assert "larger than 1 MiB" in only_problem(project).message


def test_a_file_may_nest_64_levels_and_no_more():
    assert parse("", "[" * 64 + "1" + "]" * 64)
    for text in ("[" * 65 + "1" + "]" * 65, "[" * 500_000, f"a: &a {'[' * 40}{']' * 40}\nb: {'[' * 40}*a{']' * 40}"):
        with pytest.raises(ProjectError, match="more than 64 levels"):
            parse("", text)


@pytest.mark.parametrize(("first", "levels"), [("x", 9), ("x" * 100_000, 3)], ids=["many values", "long text"])
def test_aliases_may_not_expand_past_the_limit(first, levels):
    lines = [f"a0: &a0 {first}", *(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]" for n in range(levels))]
    with pytest.raises(ProjectError, match="more than 100,000 values"):
        parse("", "\n".join(lines))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(JSON)
@example({"\x85": None})
def test_what_is_written_reads_back_the_same(value):
    assert parse("", write([value]))[0].data == [value]
