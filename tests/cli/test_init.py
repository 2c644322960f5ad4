import shlex

import pytest

from agentsd.contracts.errors import Conflict
from agentsd_cli.scaffold import TEMPLATES, write_project


async def test_the_first_project_has_no_warning_and_runs_without_a_key(project):
    (project.root / ".gitignore").write_text("dist/\n.env")
    assert "agents.d/assistant.yaml" in project.cli("init", "--json").json["files"]
    assert (project.root / ".gitignore").read_text() == "dist/\n.env\n.platform/\n"
    async with project.applied() as platform:
        assert not platform.project.compile().warnings
        outputs = [(await platform.run("assistant", skill="greet", inputs={"name": "Ada"})).output for _ in range(2)]
    assert outputs == ["Hello, Ada! This is visit 1.", "Hello, Ada! This is visit 2."]


@pytest.mark.parametrize("template", TEMPLATES)
async def test_a_template_applies_with_no_key_and_its_first_step_works(project, template):
    for name in write_project(project.root, template):
        if name.endswith(".yaml"):
            file = project.root / name
            assert (file.parent / file.read_text().partition("$schema=")[2].partition("\n")[0]).is_file()
    async with project.applied():
        pass
    assert project.cli(*shlex.split(TEMPLATES[template].next_steps[0])[1:]).stdout


def test_the_templates_are_listed_and_a_misspelt_one_writes_nothing(project):
    assert [it["name"] for it in project.cli("init", "--list", "--json").json] == list(TEMPLATES)
    assert "did you mean 'webhook'" in project.cli("init", "--template", "webhok", code=1).stderr
    assert list(project.root.iterdir()) == []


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
