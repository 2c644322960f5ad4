import sys
from pathlib import PurePosixPath

from hypothesis import example, given
from hypothesis import strategies as st

from agentsd.store.vault_key import key_file, make_key
from agentsd.tools.territory import Borders, Territory
from tests.support.skills import one_skill

_PATHS = st.lists(st.sampled_from(["a", "a.b", "a0", "b"]), min_size=1, max_size=3).map(lambda it: "/" + "/".join(it))
_STEPS = """
    read: {tool: fs.read, each: "{{ inputs.hidden }}", with: {path: "{{ item }}"}, on_error: continue}
    write: {tool: fs.write, each: "{{ inputs.frozen }}", with: {path: "{{ item }}", content: x}, on_error: continue}
    delete: {tool: fs.delete, each: "{{ inputs.frozen }}", with: {path: "{{ item }}"}, on_error: continue}
    free: {tool: fs.write, with: {path: project/tools/notes.md, content: x}}
"""


async def test_an_agent_whose_workspace_holds_everything_still_cannot_get_at_the_platform(
    project, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setattr(sys, "prefix", str(project.root / ".venv"))
    make_key()
    (tmp_path / "twin").hardlink_to(key_file())
    (project.root / ".env").symlink_to(project.write("keys.txt", "A=1"))
    project.write("texts/prompt.md", "Be good.")
    (project.root / "current").symlink_to("texts/prompt.md")
    (project.root / "prompt.md").symlink_to("current")
    hidden = ["config/agentsd/secrets.key", "twin", "cache/agentsd/x.json", "project/keys.txt", "project/.platform/x"]
    frozen = ["prompt.md", "current", "texts/prompt.md", "skills.d/new.yaml", "platform.lock", "tools/new.py"]
    frozen = [f"project/{path}" for path in (*frozen, "a/b.tool.py", ".venv/lib/x.pth")]
    manifests = one_skill(
        _STEPS,
        skill="inputs: {hidden: array, frozen: array}\noutput: '{{ errors }}'",
        agent="workspace: ..\ninstructions: {file: prompt.md}",
    )
    async with project.applied(manifests) as platform:
        run = await platform.run("a", skill="s", inputs={"hidden": hidden, "frozen": frozen})
    for step, paths, cause in (
        ("read", hidden, "protected"),
        ("write", frozen, "read-only"),
        ("delete", frozen, "read-only"),
    ):
        assert [error["item"] for error in run.output[step] if cause in error["message"]] == paths


@given(st.lists(_PATHS, max_size=6), _PATHS)
@example(["/a", "/a/a"], "/a/b")
@example(["/a", "/a.b"], "/a/b")
def test_a_path_is_read_only_just_when_it_is_or_lies_in_a_source(sources, path):
    territory = Territory.within(Borders("/project/", "/state/", (), tuple(f"{it}/" for it in sources)))
    assert territory.read_only(path.upper()) == any(map(PurePosixPath(path).is_relative_to, sources))
