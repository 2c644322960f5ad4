import json
import random
import shutil

import pytest

from agentsd import Platform
from agentsd.contracts.errors import Conflict, InvalidInput, NotFound
from agentsd.manifests.diagnostics import ProjectError
from agentsd.reconciler.project import Project
from agentsd.reconciler.uploads import pack
from tests.reconciler.plans import actions, agent, apply, documents
from tests.support.effort import cases

ONE, TWO = (agent(more=f"instructions: {it}") for it in ("One", "Two"))
ENVIRONMENTS = """
    vars: {model: ollama/small}
    environments:
      premium: {vars: {model: openai/large}, state: .platform-premium}
      shared: {}
"""


def some_project(rng):
    names = rng.sample("abcdef", rng.randint(1, 3))
    gone = rng.sample(sorted(set("abcdef") - set(names)), 3)
    values = [1, 1.0, True, None, "1", "é\n", [], {"z": 1, "a": [0.1, 1e30]}]
    manifests = [{"kind": "Skill", "name": "s", "steps": {"v": {"value": rng.choice(values)}}}]
    for name in names:
        rule = {"allow": rng.choice(["fs.*", "memory.get"]), "limit": rng.choice([None, "5/day"])}
        manifests.append(
            {"kind": "Agent", "name": name, "grants": [rule], "renamed_from": rng.choice([None, gone.pop()])}
            | {"budget": {"usd": rng.choice([1, 2.5]), "time": rng.choice([90, "1h"])}, "skills": ["s"]}
        )
        if rng.random() < 0.5:
            manifests.append({"kind": "Trigger", "name": name, "agent": name, "skill": "s", "cron": "0 9 * * *"})
    return documents(*map(json.dumps, manifests))


@pytest.mark.parametrize("seed", range(cases(1)))
async def test_a_plan_after_an_apply_is_empty_and_a_rollback_restores_the_content(project, seed):
    rng = random.Random(seed)
    async with project.open() as platform:
        for _ in range(12):
            await apply(platform, project, some_project(rng))
            again = await platform.plan()
            assert (again.changes, again.permissions, await platform.apply(again)) == ([], [], None)
            earlier = await platform.revisions.get(rng.choice(await platform.revisions.history()).number)
            await platform.apply(await platform.revisions.plan_rollback(earlier.number))
            live = await platform.revisions.get()
            assert live.record.digest == live.revision.digest == earlier.record.digest
            kept = [(key.partition("/")[0], identity) for key, identity in live.identities.items()]
            assert len(set(kept)) == len(kept), "two names lead to the same data"


async def test_comments_key_order_defaults_and_file_names_are_no_change(project):
    async with project.applied("{kind: Agent, name: a, grants: [{allow: fs.read}], budget: {time: 1h}}") as platform:
        (project.root / "agents.d/main.yaml").unlink()
        project.write(
            "skills.d/deep/other.yml",
            "# Hello\nbudget: {time: 60m}\nskills: []\ngrants:\n- allow: [fs.read]\nname: a\nkind: Agent\n",
        )
        assert (await platform.plan()).changes == []


async def test_a_plan_applies_what_was_reviewed_not_what_the_files_say_later(project):
    project.manifests(ONE)
    async with project.open() as platform:
        plan = await platform.plan()
        project.manifests(TWO)
        assert (await platform.apply(plan)).number == 1
        assert (await platform.revisions.get()).revision.agents["a"].instructions == "One"


async def test_a_prompt_in_a_file_of_its_own_is_compared_line_by_line(project):
    project.write("prompt.md", "".join(f"line {number}\n" for number in range(20)))
    async with project.applied(agent(more="instructions: {file: prompt.md}")) as platform:
        project.write("prompt.md", (project.root / "prompt.md").read_text().replace("line 9", "nine"))
        [change] = (await platform.plan()).changes
    assert change.fields[0].lines == [" line 7", " line 8", "-line 9", "+nine", " line 10", " line 11"]


@pytest.mark.parametrize("keep_folder", [True, False])
async def test_a_missing_or_empty_folder_is_an_error(project, keep_folder):
    project.write("skills.d/s.yaml", "{kind: Skill, name: s, steps: {v: {value: 1}}}")
    async with project.applied(ONE) as platform:
        for folder, message in (("agents.d", "no Agent left"), ("skills.d", "no manifests")):
            shutil.rmtree(project.root / folder)
            if keep_folder:
                (project.root / folder).mkdir()
            with pytest.raises(ProjectError, match=message):
                await platform.plan()


async def test_a_plan_file_is_refused_when_the_state_has_moved_or_is_another_projects(project, tmp_path):
    project.manifests(ONE)
    other = shutil.copytree(project.root, tmp_path / "other")
    async with project.open() as platform, Platform.open(other) as stranger:
        saved = await platform.revisions.saved(await platform.plan())
        with pytest.raises(Conflict, match="another project"):
            await stranger.revisions.load(saved)
        await platform.apply(await platform.revisions.load(saved))
        with pytest.raises(Conflict, match="applied revision 1 since"):
            await platform.revisions.load(saved)


@pytest.mark.parametrize(
    "edit",
    [
        lambda plan: plan | {"permissions": [], "widens": False},
        lambda plan: plan | {"changes": plan["changes"][:0]},
        lambda plan: plan | {"target": plan["target"] | {"content": plan["target"]["content"].replace("fs.read", "*")}},
        lambda plan: plan | {"format_version": 2},
        lambda plan: plan | {"target": None},
        lambda plan: [plan],
    ],
)
async def test_an_edited_plan_file_is_refused(project, edit):
    project.manifests(agent("{allow: fs.read}"))
    async with project.open() as platform:
        saved = json.loads(await platform.revisions.saved(await platform.plan()))
        with pytest.raises(InvalidInput, match="plan"):
            await platform.revisions.load(json.dumps(edit(saved)))


@pytest.mark.parametrize("applied_before", [0, 1])
async def test_of_applies_at_once_one_wins_and_the_others_are_told(project, tmp_path, applied_before):
    async with project.open() as platform:
        if applied_before:
            await apply(platform, project, ONE)
        for number in range(3):
            project.manifests(agent(more=f"instructions: Plan {number}"))
            (tmp_path / f"{number}.plan").write_text(await platform.revisions.saved(await platform.plan()))
    processes = [project.spawn("apply", tmp_path / f"{number}.plan") for number in range(3)]
    errors = [process.communicate()[1] for process in processes]
    codes = [process.returncode for process in processes]
    assert sorted(codes) == [0, 1, 1], errors
    assert sum(f"applied revision {applied_before + 1} since this plan was made" in it for it in errors) == 2, errors
    async with project.open() as platform:
        live = await platform.revisions.get()
    assert (live.number, live.revision.agents["a"].instructions) == (applied_before + 1, f"Plan {codes.index(0)}")


async def test_a_revision_records_its_commit_and_whether_the_tree_was_dirty(project):
    async with project.applied(ONE) as platform:
        project.write("prompt.md", "Hello")
        project.manifests(agent(more="instructions: {file: prompt.md}"))
        commit = project.commit()
        project.write("unrelated.txt", "")
        await platform.apply(await platform.plan())
        project.write("prompt.md", "Goodbye")
        await platform.revisions.apply(await platform.plan(), by="ada")
        await platform.apply(await platform.revisions.plan_rollback(2))
        history = await platform.revisions.history()
    assert [(it.number, it.commit, it.dirty, it.how) for it in history] == [
        (4, commit, False, "rollback to 2"),
        (3, commit, True, "apply"),
        (2, commit, False, "apply"),
        (1, None, False, "apply"),
    ]
    assert history[1].applied_by == "ada"


def test_an_older_commit_needs_force(project):
    project.manifests(ONE)
    first = project.commit()
    project.manifests(TWO)
    project.commit()
    project.cli("apply", "--yes")
    project.git("checkout", first)
    assert "--force" in project.cli("apply", "--yes", code=1).stderr
    assert project.cli("apply", "--yes", "--force", "--json").json["revision"] == 2


async def test_a_plan_against_a_commit_needs_and_makes_no_state(project):
    project.write("README", "")
    project.commit()
    project.write("sub/agents.d/a.yaml", ONE)
    project.commit()
    project.write("sub/agents.d/a.yaml", agent("{allow: fs.read}", "b", "renamed_from: a"))
    async with Platform.open(project.root / "sub") as platform:
        plan = await platform.plan(against="main")
        assert (actions(plan), plan.widens) == ([("rename", "Agent", "b")], True)
        assert actions(await platform.plan(against="main~1")) == [("create", "Agent", "b")]
        with pytest.raises(InvalidInput, match="for review"):
            await platform.apply(plan)
        with pytest.raises(NotFound, match="no commit '--all'"):
            await platform.plan(against="--all")
    assert project.git("status", "--porcelain", "--ignored") == "M sub/agents.d/a.yaml"


async def test_environments_have_their_own_vars_and_a_state_serves_only_one(project):
    project.write("platform.yaml", ENVIRONMENTS)
    project.manifests(agent(more="model: '{{ vars.model }}'"))
    for env, model in ((None, "ollama/small"), ("premium", "openai/large")):
        async with project.open(env=env) as platform:
            assert (await platform.apply(await platform.plan())).number == 1
            assert (await platform.applied.agents())[0].model == model
    for env, message in (("shared", "belongs to the environment 'default'"), ("premum", "premium")):
        with pytest.raises((Conflict, NotFound), match=message):
            async with project.open(env=env) as platform:
                await platform.plan()


async def test_outside_a_repository_no_git_is_started(project, monkeypatch):
    monkeypatch.setattr("subprocess.run", lambda *given, **_: pytest.fail(f"{given} was started"))
    async with project.applied(ONE) as platform:
        assert not (await platform.plan()).changes


async def test_a_plan_file_may_have_gained_a_byte_order_mark(project):
    project.manifests(ONE)
    async with project.open() as platform:
        saved = await platform.revisions.saved(await platform.plan())
        assert (await platform.revisions.load(saved.encode("utf-8-sig"))).changes


def test_an_upload_holds_an_openapi_document_that_is_larger_than_a_manifest_may_be(project):
    document = {"openapi": "3.1.0", "servers": [{"url": "https://a.test"}], "paths": {"/a": {"get": {"tags": []}}}}
    project.write("api.json", text := json.dumps(document).ljust(2 << 20))
    project.manifests("{kind: Toolset, name: t, openapi: {file: api.json, operations: {a: GET /a}}}")
    assert pack(Project(project.root)).files["api.json"] == text
