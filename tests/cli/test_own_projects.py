"""The repository's own project and its example, each used from a copy."""

import json
import shutil
from pathlib import Path

from tests.compiler.checking import compiled
from tests.support.github import SECRET, signed
from tests.support.hosted import hosted
from tests.support.web_api import web_api

REPOSITORY = Path(__file__).parents[2]
EXAMPLE = REPOSITORY / "examples" / "issue-triage"


def copy_own_project(project):
    for folder in ("agents.d", "skills.d"):
        shutil.copytree(REPOSITORY / folder, project.root / folder, dirs_exist_ok=True)
    shutil.copy(REPOSITORY / "platform.yaml", project.root)


async def test_the_digest_tells_only_what_is_new_changed_or_gone(project):
    copy_own_project(project)
    project.write("docs/a.md", "# A\n\nThe first\nparagraph {{ 7*7 }}.\n\nMore.")
    project.write("docs/deep/b.md", "# B")
    project.write("docs/other.txt", "Not a page")
    async with project.applied() as platform:

        async def digest():
            run = await platform.run("digest", skill="digest-folder")
            assert run.status == "succeeded", run.error
            return run.output.strip().split("\n\n")

        compiled = platform.project.compile()
        assert not (compiled.warnings or compiled.revision.models or compiled.revision.toolsets)
        assert await digest() == [
            "docs: 2 pages.",
            "New: docs/a.md (7 words)\n  The first paragraph {{ 7*7 }}.",
            "New: docs/deep/b.md (1 word)",
        ]
        assert await digest() == ["docs: 2 pages. Nothing has changed since the last digest."]

        project.write("docs/a.md", "# A\n\nShorter.")
        (project.root / "docs/deep/b.md").unlink()
        assert await digest() == [
            "docs: 1 page.",
            "Changed: docs/a.md (7 words, now 2)\n  Shorter.",
            "Gone: docs/deep/b.md",
        ]
        (project.root / "docs/a.md").unlink()
        assert await digest() == ["docs: 0 pages.", "Gone: docs/a.md"]


async def test_the_guide_reads_the_manual_and_the_editor_asks_before_it_edits(project, model):
    copy_own_project(project)
    project.write("docs/a.md", "Teh port is 8000.")
    model.call(("fs_read", {"path": "a.md"}))
    model.say("8000")
    model.say(json.dumps({"findings": [{"quote": "Teh", "better": "The"}]}))
    model.call(("fs_edit", {"path": "docs/a.md", "old": "Teh", "new": "The"}))
    async with project.applied() as platform:
        assert (await platform.run("guide", "Which port?")).output == "8000"
        assert "Teh port" in model.requests[1]["messages"][-1]["content"]

        review = await platform.run("editor", skill="proofread", inputs={"page": "docs/a.md"})
        assert review.output.strip() == "docs/a.md: 1 to correct.\n\n- Teh\n+ The"
        assert [wait.kind for wait in (await platform.run("editor", "Correct it")).waits] == ["approval"]


async def test_the_example_labels_issues_of_its_own_repository_only(project, model, monkeypatch):
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", SECRET)
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".platform", ".env"))
    monkeypatch.setenv("GITHUB_TOKEN", "a-token")
    assert not compiled(project).warnings

    ours = (EXAMPLE / "delivery.json").read_bytes()
    runs = []
    async with web_api() as github:
        github.answer([{"name": "bug"}])
        local = f"{{kind: Toolset, name: github, extends: github, http: {{base_url: '{github.url}'}}}}"
        async with project.applied(local):
            pass
        async with hosted(project) as (platform, api):
            for number, body in enumerate((ours, ours.replace(b"acme/", b"other/"))):
                model.say('{"label": "bug"}')
                answer = await api.post("/hooks/new-issue", **signed(body, delivery=str(number)))
                runs.append(await platform.runs.finish(answer.json()["run"]))
    assert [(run.status, run.output) for run in runs] == [("succeeded", "bug"), ("failed", None)]
    assert [(it.line, it.body) for it in github.seen] == [
        ("POST /repos/acme/widgets/issues/7/labels", {"labels": ["bug"]})
    ]
