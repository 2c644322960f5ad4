import pytest

from agentsd.contracts.errors import Conflict
from agentsd_cli.scaffold import write_project


async def test_the_first_project_has_no_warning_and_runs_without_a_key(project):
    (project.root / ".gitignore").write_text("dist/\n.env")
    assert "agents.d/assistant.yaml" in project.cli("init", "--json").json["files"]
    assert (project.root / ".gitignore").read_text() == "dist/\n.env\n.platform/\n"
    async with project.applied() as platform:
        assert not platform.project.compile().warnings
        outputs = [(await platform.run("assistant", skill="greet", inputs={"name": "Ada"})).output for _ in range(2)]
    assert outputs == ["Hello, Ada! This is visit 1.", "Hello, Ada! This is visit 2."]


def test_nothing_is_written_if_a_file_is_in_the_way(project):
    mine = project.write("platform.yaml", "vars: {}")
    with pytest.raises(Conflict, match="already exists"):
        write_project(project.root)
    assert (list(project.root.iterdir()), mine.read_text()) == ([mine], "vars: {}")


@pytest.mark.parametrize(
    ("arguments", "advice"), [(("serve", "--port", 0), "platform init"), (("run", "a", "hi"), "platform apply")]
)
def test_a_folder_that_is_no_project_is_left_untouched(project, arguments, advice):
    assert advice in project.cli(*arguments, code=1).stderr
    assert list(project.root.iterdir()) == []
