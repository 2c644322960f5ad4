"""Opening, editing, checking and saving a skill through the API."""

import shutil

import pytest

from agentsd.contracts.errors import AgentsdError, Conflict, InvalidInput
from agentsd.manifests.diagnostics import ProjectError
from agentsd.service.editing.edits import RemoveValue, RenamePart, SetValue
from tests.support.hosted import client_of, hosted


async def test_a_file_is_saved_as_it_was_written_and_only_if_it_has_not_changed(project, triage):
    saved = b"\xef\xbb\xbf" + (b"kind: Grant\nname: g\nrules: [{allow: time.sleep}]\n---\n" + triage.read_bytes())
    triage.write_bytes(saved := saved.replace(b"\n", b"\r\n"))
    async with hosted(project) as (platform, api), client_of(api) as client:
        await platform.apply(await platform.plan())
        editor = client.editor
        opened = (await editor.open("triage")).draft
        assert (await editor.edit(opened)).draft.content.encode() == saved
        draft = (await editor.edit(opened, [RenamePart("steps", "draft", "reply")])).draft
        review = await editor.review(draft)
        assert [it.name for it in review.plan.changes] == ["triage"]
        assert "-  draft:\n+  reply:" in review.files[0].diff
        with pytest.raises(Conflict):
            await editor.save(draft, "another digest")

        await editor.save(draft, review.digest)
        for old in (b"  draft:", b"steps.draft", b"['draft']"):
            saved = saved.replace(old, old.replace(b"draft", b"reply"))
        assert triage.read_bytes() == saved
        assert (await platform.core.live()).number == 1
        with pytest.raises(AgentsdError, match="has changed"):
            await editor.save(opened, (await editor.review(opened)).digest)
        assert triage.read_bytes() == saved


async def test_links_findings_and_renames_see_into_prompt_files_and_vars(project, triage):
    project.write("platform.yaml", "vars: {first: [history]}")
    project.write("skills.d/sum.md", "Sum up {{ steps.escalate }} {{ inputs.nope }}")
    more = '  sum: {llm: {file: skills.d/sum.md}, after: "{{ vars.first }}"}\n'
    triage.write_text(triage.read_text().replace("output:", f"{more}output:"))
    async with project.open() as platform:
        editor = platform.editor
        view = await editor.edit((await editor.open("triage")).draft, [SetValue(["steps", "draft", "max_steps"], 0)])
        assert more in view.draft.content
        assert {(it.source, it.reads) for it in view.links if it.target == "sum"} == {
            ("history", False),
            ("escalate", True),
        }
        assert ["steps", "draft", "max_steps"] in [it.place for it in await editor.check(view.draft)]
        view = await editor.edit(view.draft, [RemoveValue(["steps", "draft", "max_steps"])])
        assert [it.place for it in await editor.check(view.draft)] == [["steps", "sum", "llm"]]

        for old, new, why in [("escalate", "x", "sum.md"), ("history", "x", "a var"), ("draft", "sum", "already")]:
            with pytest.raises(InvalidInput, match=why):
                await editor.edit(view.draft, [RenamePart("steps", old, new)])
        view = await editor.edit(
            view.draft, [RenamePart("steps", "classify", "rank"), RenamePart("inputs", "ticket", "t")]
        )
        assert view.skill["steps"]["remember"]["after"] == ["rank"]
        assert "inputs.ticket" not in view.draft.content
        assert (
            "after" not in (await editor.edit(view.draft, [RemoveValue(["steps", "rank"])])).skill["steps"]["remember"]
        )


async def test_only_the_projects_own_yaml_can_be_edited(project, triage):
    project.write("skills.d/notes/SKILL.md", "---\nname: notes\ndescription: Notes.\n---\nTake notes.")
    project.write("agents.d/r.yaml", "{kind: Agent, name: r, skills: [research]}")
    async with project.open() as platform:
        assert await platform.editor.skills() == ["triage"]
        for name in ("notes", "research"):
            assert (await platform.editor.open(name)).read_only
        assert (await platform.editor.open("other")).draft.content == "kind: Skill\nname: other\n"
        with pytest.raises(InvalidInput):
            await platform.editor.open("../x")
        triage.write_text("kind: Skill\nname: triage\nsteps: [")
        with pytest.raises(ProjectError, match="not valid YAML"):
            await platform.editor.open("triage")


async def test_a_watched_file_is_saved_only_when_that_is_asked_for(project, triage, monkeypatch):
    async def watching(reloads):
        return {}

    monkeypatch.setattr("agentsd.service.reloads.Reloads.latest", watching)
    async with project.open() as platform:
        editor = platform.editor
        draft = (await editor.edit((await editor.open("triage")).draft, [SetValue(["internal"], True)])).draft
        review = await editor.review(draft)
        with pytest.raises(Conflict, match="watches"):
            await editor.save(draft, review.digest)
        assert "internal" not in triage.read_text()
        await editor.save(draft, review.digest, watched=True)
        assert "internal: true" in triage.read_text()


async def test_a_server_without_files_checks_and_plans_against_what_is_applied(project, triage):
    project.tools("@tool(effect='read')\ndef ping() -> str:\n    'Ping.'\n    return 'pong'\n")
    async with project.open() as platform:
        await platform.apply(await platform.plan())
        for folder in ("agents.d", "skills.d"):
            shutil.rmtree(project.root / folder)
        editor, source = platform.editor, await platform.editor.open("triage")
        assert (source.read_only, source.unsavable) == (None, "this server has no project files")
        assert await editor.check(source.draft) == []
        wrong = (await editor.edit(source.draft, [SetValue(["output"], "{{ steps.nope }}")])).draft
        assert [it.place for it in await editor.check(wrong)] == [["output"]]
        draft = (await editor.edit(source.draft, [SetValue(["description"], "Sort.")])).draft
        review = await editor.review(draft)
        assert [(it.action, it.name) for it in review.plan.changes] == [("update", "triage")]
        with pytest.raises(Conflict, match="download"):
            await editor.save(draft, review.digest)
