"""Every project that the repository ships, and every manifest that it shows, found by looking."""

import shutil
from pathlib import Path

import pytest

from agentsd.reconciler.project import Project
from agentsd.service.testing.suite import Suite
from tests.support.manual import mistakes
from tests.support.offline import loopback_only

REPOSITORY = Path(__file__).parents[2]
PROJECTS = sorted(
    {
        folder.parent.relative_to(REPOSITORY).as_posix()
        for place in (".", "examples/*", "cli/agentsd_cli/starter/*")
        for folder in REPOSITORY.glob(f"{place}/[as]*s.d")
    }
)
PAGES = sorted(
    page.relative_to(REPOSITORY).as_posix()
    for place in ("README.md", "docs/**/*.md", "examples/**/README.md")
    for page in REPOSITORY.glob(place)
    if "```yaml" in page.read_text("utf-8")
)


@pytest.mark.parametrize("folder", PROJECTS)
async def test_a_project_has_no_warning_and_passes_its_tests(project, folder):
    shipped = Project(REPOSITORY / folder)
    compiled = shipped.compile()
    assert compiled.tests and not compiled.warnings
    if "shell.run" in compiled.revision.to_json() and not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    with loopback_only():
        results = await Suite(shipped, compiled, []).run()
    assert {it.name: it.problems for it in results if not it.passed} == {}


@pytest.mark.parametrize("page", PAGES)
def test_the_manifests_on_a_page_are_valid(project, page):
    assert list(mistakes((REPOSITORY / page).read_text("utf-8"), project.root)) == []


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("{kind: Agent, name: a, grnts: []}", "unknown key 'grnts'"),
        ("{kind: Trigger, name: t, every: 1h, agent: triag, message: Go}", "unknown agent 'triag'"),
        ("{kind: Trigger, name: t, cron: '0 0 31 2 *', agent: elsewhere, message: Go}", "never"),
        ("grants: [{allow: slack.send_mesage}]", "unknown tool"),
        ("tool: fs.read\nwith: {file: '{{ inputs.x }}'}", "file"),
        ("webhook: {verify: gitlab}", "'github'"),
        ("retention: soon", "duration"),
        ("retension: 30d", "kind"),
        ("a: [", "YAML"),
    ],
)
def test_a_wrong_block_is_found(project, block, message):
    page = f"```yaml\n{block}\n```\n\n```yaml\n{{kind: Agent, name: triage}}\n```"
    assert any(message in it for it in mistakes(page, project.root) if it.startswith("1: "))
