"""How `platform validate` shows problems."""

BROKEN = "kind: Agent\nname: a\nskills: ['50%']\ninstrutions: hi\n"


def test_problems_go_to_standard_error_with_the_line_a_caret_and_a_suggestion(project):
    project.manifests(BROKEN)
    result = project.cli("validate", code=1)
    assert result.stdout == ""
    assert result.stderr.splitlines() == [
        "agents.d/main.yaml:3:10: error: unknown skill '50%'",
        "    3 | skills: ['50%']",
        "      |          ^",
        "agents.d/main.yaml:4:1: error: unknown key 'instrutions' in the Agent",
        "    4 | instrutions: hi",
        "      | ^",
        "      = did you mean 'instructions'?",
        "2 errors",
    ]


def test_github_annotations_name_files_from_the_top_of_the_repository(project):
    (project.root.parent / ".git").mkdir()
    project.write("agents.d/a,b.yaml", BROKEN)
    assert project.cli("validate", "--format", "github", code=1).stdout.splitlines() == [
        "::error file=project/agents.d/a%2Cb.yaml,line=3,col=10::unknown skill '50%25'",
        "::error file=project/agents.d/a%2Cb.yaml,line=4,col=1::unknown key 'instrutions' in the Agent"
        "%0Adid you mean 'instructions'?",
    ]


def test_a_warning_is_annotated_and_does_not_fail(project):
    project.manifests("{kind: Agent, name: a, grants: [{allow: nothing.*}]}")
    assert project.cli("validate", "--format", "github").stdout.startswith("::warning file=agents.d/main.yaml,line=1,")
