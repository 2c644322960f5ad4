import asyncio
import os
from pathlib import Path, PurePosixPath

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentsd.contracts.errors import Failure, Fault, ToolError
from agentsd.tools.builtin import fs_disk, fs_grep, fs_listing
from agentsd.tools.builtin.fs import TOOLS
from tests.support.effort import cases
from tests.tools.calling import Context, call

BY_VERB = {tool.spec.name.removeprefix("fs."): tool for tool in TOOLS}
EXTRAS = {
    "write": {"content": "x"},
    "edit": {"old": "a", "new": "b"},
    "glob": {"pattern": "*"},
    "grep": {"pattern": "."},
}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "agents" / "work"


@pytest.fixture
def context(root):
    return Context(root)


@pytest.fixture
def fs(context):
    return lambda verb, **arguments: call(BY_VERB[verb], context, **{**EXTRAS.get(verb, {}), **arguments})


def put(root, *paths, text="a\n"):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def paths(entries):
    return [entry["path"] for entry in entries]


async def fault(calling):
    with pytest.raises(Failure) as failure:
        await calling
    return failure.value.fault


async def test_written_text_reads_back_exactly(fs, root):
    assert await fs("write", path="a/b/c.txt", content="é\r\nx") == {"path": "a/b/c.txt", "size": 5}
    assert await fs("read", path=str(root / "a/./b/../b/c.txt")) == "é\r\nx"
    assert [path.name for path in (root / "a/b").iterdir()] == ["c.txt"]


async def test_a_replaced_file_keeps_its_mode_and_its_readers_see_the_old_text(fs, root):
    put(root, "run.sh")
    (root / "run.sh").chmod(0o750)
    with (root / "run.sh").open() as reader:
        await fs("write", path="run.sh")
        assert reader.read() == "a\n"
    assert (root / "run.sh").stat().st_mode & 0o777 == 0o750


async def test_a_workspace_that_does_not_exist_is_empty(fs, root):
    assert await fs("list") == await fs("glob", pattern="**") == (await fs("grep"))["matches"] == []
    assert await fs("exists", path="a") is False
    assert await fs("delete", path="a") == {"path": "a", "deleted": False}
    assert not root.exists()


@pytest.mark.parametrize("verb", ["read", "edit", "list", "glob", "grep"])
async def test_an_error_names_the_relative_path(fs, verb):
    with pytest.raises(ToolError, match=r"^no/such: No such file or directory$"):
        await fs(verb, path="no/such")


@pytest.mark.parametrize("verb", BY_VERB)
@pytest.mark.parametrize(
    "path", ["..", "../work2/a", "out/a", ".git/config", "a/.GIT", ".env", "a/.Env.local", "git/config", "state/db"]
)
async def test_paths_outside_or_protected_are_denied(fs, root, context, verb, path):
    put(root, "../work2/a", ".git/config", "state/db", "keys")
    for link, target in {"out": "../work2", "git": ".git", ".env": "keys"}.items():
        (root / link).symlink_to(target)
    context.unreachable = lambda path: Path(path).is_relative_to(root / "state")
    assert await fault(fs(verb, path=path)) is Fault.DENIED


async def test_read_only_paths_can_be_read_but_not_changed(fs, root, context):
    put(root, "agents.d/a.yaml")
    (root / "link").symlink_to("agents.d")
    context.read_only = lambda path: Path(path).is_relative_to(root / "agents.d")
    assert await fs("read", path="link/a.yaml") == "a\n"
    for verb in ("write", "edit", "delete"):
        assert await fault(fs(verb, path="link/a.yaml")) is Fault.DENIED


@pytest.mark.parametrize("verb", ["read", "write", "edit", "list", "grep"])
async def test_a_link_made_after_the_check_is_not_followed(root, context, verb):
    put(root, "../outside/a", "other")
    tool = BY_VERB[verb]
    checked = tool.resolve({"path": "d" if verb == "list" else "d/a", **EXTRAS.get(verb, {})}, context)
    (root / "d").symlink_to("../outside")
    with pytest.raises(ToolError):
        await tool.call({**checked, "glob": "*"} if verb == "grep" else checked, context)
    assert (root / "../outside/a").read_text() == "a\n"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=cases(150))
@given(st.lists(st.sampled_from(["..", ".", "d", "in", "out", "loop", "work", "a", "\0"]), min_size=1, max_size=5))
def test_no_path_reads_a_file_outside(fs, root, names):
    if not root.exists():
        put(root, "a", "d/a", text="inside")
        put(root, "../a", text="outside")
        for link, target in {"in": "d", "out": "..", "loop": "loop"}.items():
            (root / link).symlink_to(target)
    try:
        assert asyncio.run(fs("read", path="/".join(names))) == "inside"
    except Failure as failure:
        assert str(root) not in failure.message


@pytest.mark.parametrize("verb", ["read", "write", "edit", "grep", "list"])
async def test_a_fifo_is_refused_without_waiting(fs, root, verb):
    root.mkdir(parents=True)
    os.mkfifo(root / "pipe")
    with pytest.raises(ToolError, match=r"^pipe: "):
        await fs(verb, path="pipe")


async def test_a_file_past_the_limit_is_read_in_pages(fs, root, monkeypatch):
    monkeypatch.setattr(fs_disk, "MAX_FILE", 8)
    put(root, "long", text="one\ntwo\nthree\nfour")
    with pytest.raises(ToolError, match="`offset` and `limit`"):
        await fs("read", path="long")
    assert await fs("read", path="long", limit=2) == "one\ntwo\n"
    assert await fs("read", path="long", offset=2, limit=1) == "three\n"
    assert await fs("read", path="long", offset=3) == "four"


async def test_a_binary_file_is_not_text(fs, root):
    put(root, "a")
    (root / "b").write_bytes(b"a\xff")
    with pytest.raises(ToolError, match="b is not UTF-8"):
        await fs("read", path="b")
    assert (await fs("grep"))["skipped"] == 1


@pytest.mark.parametrize(("old", "problem"), [("z", "does not occur"), ("aa", "more than once")])
async def test_an_edit_needs_exactly_one_occurrence(fs, root, old, problem):
    put(root, "f", text="aaa")
    with pytest.raises(ToolError, match=problem):
        await fs("edit", path="f", old=old)
    assert (root / "f").read_text() == "aaa"


async def test_edits_made_at_once_all_land(fs, root):
    put(root, "f", text="".join(f"<{n}>" for n in range(20)))
    await asyncio.gather(*(fs("edit", path="f", old=f"<{n}>", new="x") for n in range(20)))
    assert (root / "f").read_text() == "x" * 20


async def test_a_listing_describes_each_entry(fs, root):
    put(root, "b", "a/c")
    (root / "c").symlink_to("a")
    os.utime(root / "b", (0, 86400))
    listed = await fs("list")
    assert [(entry["path"], entry["type"]) for entry in listed] == [("a", "directory"), ("b", "file"), ("c", "link")]
    assert listed[1] == {"path": "b", "type": "file", "size": 2, "modified": "1970-01-02T00:00:00Z"}


async def test_listings_leave_out_what_the_call_may_not_see(fs, root, context):
    put(root, "d/seen", "d/refused", "d/.env", ".git/config", "state/db", "../outside/a")
    (root / "out").symlink_to("../outside")
    (root / "file").symlink_to("../outside/a")
    context.unreachable = lambda path: Path(path).is_relative_to(root / "state")
    context.permits_path = lambda path: path != "d/refused"
    assert paths(await fs("glob", pattern="**")) == ["d", "d/seen"]
    assert paths(await fs("list", path="d")) == paths((await fs("grep"))["matches"]) == ["d/seen"]


@pytest.mark.parametrize(
    ("pattern", "path", "found"),
    [
        ("*.md", ".", ["a.md"]),
        ("**/*.md", ".", ["a.md", "d/b.md", "d/e/c.md"]),
        ("./d/**", ".", ["d/b.md", "d/e", "d/e/c.md"]),
        ("*/[a-c].m?", "d", ["d/e/c.md"]),
        ("**/" * 100 + "*a" * 100, ".", []),
    ],
)
async def test_globs(fs, root, pattern, path, found):
    put(root, "a.md", "d/b.md", "d/e/c.md", "a" * 200 + "b")
    assert paths(await fs("glob", pattern=pattern, path=path)) == found


@pytest.mark.parametrize("pattern", ["../*", "/*"])
async def test_a_pattern_cannot_leave_its_folder(fs, pattern):
    assert await fault(fs("glob", pattern=pattern)) is Fault.INVALID


@pytest.mark.parametrize("limit", ["MAX_ENTRIES", "MAX_VISITED"])
async def test_too_many_entries_is_an_error(fs, root, monkeypatch, limit):
    monkeypatch.setattr(fs_listing, limit, 2)
    put(root, "a", "b")
    assert len(await fs("list")) == 2
    put(root, "c")
    with pytest.raises(ToolError, match="more than 2 entries"):
        await fs("list")


async def test_grep_pages_through_its_matches(fs, root):
    put(root, "a.md", "d/b.md", "c.txt", text="Todo\r\nno\ntodo\n")
    search = {"pattern": "^todo$", "glob": "*.md", "ignore_case": True, "limit": 3}
    first, second = await fs("grep", **search), await fs("grep", **search, offset=3)
    assert (paths(first["matches"]), first["more"]) == (["a.md", "a.md", "d/b.md"], True)
    assert second == {"matches": [{"path": "d/b.md", "line": 3, "text": "todo"}], "more": False, "skipped": 0}


async def test_grep_shows_where_it_cut_a_long_line(fs, root):
    put(root, "f", text="x" * 5000 + "needle" + "y" * 5000)
    [match] = (await fs("grep", pattern="needle", path="f"))["matches"]
    assert match["text"] == "…" + "x" * 100 + "needle" + "y" * 394 + "…"


async def test_grep_refuses_a_broken_or_endless_pattern(fs, root, monkeypatch):
    put(root, "f", text="a" * 100 + "!")
    with pytest.raises(ToolError, match="not a valid regular expression"):
        await fs("grep", pattern="(")
    monkeypatch.setattr(fs_grep, "MAX_SECONDS", 0.1)
    with pytest.raises(ToolError, match="simplify the pattern"):
        await fs("grep", pattern="(a+)+$")


async def test_deleting_a_folder_needs_recursive_and_follows_no_link(fs, root):
    put(root, "d/e/a", "kept/a")
    (root / "d/link").symlink_to("../kept")
    (root / "link").symlink_to("kept")
    with pytest.raises(ToolError, match="not empty"):
        await fs("delete", path="d")
    for path in ("d", "link"):
        assert await fs("delete", path=path, recursive=True) == {"path": path, "deleted": True}
    assert paths(await fs("glob", pattern="**")) == ["kept", "kept/a"]
    assert await fault(fs("delete", path=".", recursive=True)) is Fault.DENIED


@pytest.mark.parametrize("name", [".git", "unreachable", "read-only", "refused"])
async def test_a_folder_that_holds_something_protected_stays_whole(fs, root, context, name):
    put(root, "d/a", f"d/e/{name}", "d/z")
    context.unreachable = lambda path: Path(path).name == "unreachable"
    context.read_only = lambda path: Path(path).name == "read-only"
    context.permits_path = lambda path: PurePosixPath(path).name != "refused"
    assert await fault(fs("delete", path="d", recursive=True)) is Fault.DENIED
    assert len(list(root.rglob("*"))) == 5


async def test_a_bom_is_no_part_of_the_text_and_outlasts_an_edit(fs, root):
    put(root, "notes", text="\ufeffalpha\n")
    assert await fs("read", path="notes") == "alpha\n"
    assert [it["text"] for it in (await fs("grep", pattern="^alpha"))["matches"]] == ["alpha"]
    await fs("edit", path="notes", old="alpha", new="beta")
    assert (root / "notes").read_text() == "\ufeffbeta\n"
