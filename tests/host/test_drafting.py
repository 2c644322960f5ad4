import json
import os
import re
import uuid

import pytest

from agentsd.compiler.checks.context import Installed
from agentsd.contracts.errors import AgentsdError, Conflict, NotFound
from agentsd.manifests.diagnostics import ProjectError
from agentsd.reconciler.project import Project
from agentsd.service.authoring import manifests, reference
from agentsd.service.authoring.tools import SPECS
from agentsd.service.testing.suite import Suite
from agentsd.tools.library import BUILTIN_SPECS
from tests.support.authoring import GREETER, PATH, draft, drafting, results, snapshot


async def test_an_invalid_draft_is_repaired_and_is_a_file_only_once_accepted(project, model):
    model.call(draft({PATH: GREETER.replace('inputs.who }}"}}', 'inputs.woh }}"}}')}))
    model.call(draft({PATH: GREETER}))
    model.call(("host_test", {}))
    model.say("It greets.")
    before = snapshot(project)
    async with project.open() as platform:
        chat = await platform.host.chat("make an agent that greets")
        first, second, tested = map(json.loads, results(model))
        assert re.match(rf"{PATH}:10:\d+: error: .*woh.*did you mean 'who'", first["errors"][0], re.DOTALL)
        assert second["errors"] == [] and "create Agent greeter" in second["changes"]
        assert tested == {"greets": "passed"}
        assert (chat.reply, chat.run.agent, chat.run.revision) == ("It greets.", "@host", 0)
        assert [(it.path, it.content) for it in chat.drafts.files] == [(PATH, GREETER)]
        assert ("greeter", "memory.set") in [(it.agent, it.tool) for it in chat.drafts.plan.permissions]
        assert chat.drafts.plan.target is None and snapshot(project) == before

    async with project.open() as platform:
        accepted = await platform.host.accept(chat.thread, chat.drafts.digest)
        assert snapshot(project) == before | {PATH: GREETER.encode()}
        assert (await platform.host.drafts(chat.thread)).files == []
        assert await platform.revisions.history() == []
        with pytest.raises(NotFound, match="nothing has been applied"):
            await platform.run("greeter", "hi")
        plan = await platform.plan()
        assert (plan.digest, plan.permissions) == (accepted.plan.digest, accepted.plan.permissions)
        assert (await platform.apply(plan)).number == 1
        assert [it.name for it in await platform.applied.agents()] == ["greeter"]
        assert [it.thread for it in await platform.threads.list("@host")] == [chat.thread]


async def test_it_reads_the_catalog_and_mends_a_project_that_has_errors(project, model):
    project.manifests("kind: Agent\nname: a\ninstructions: {file: prompts/a.md}\ntoken: hunter2hunter2\n")
    project.write("prompts/a.md", "Be brief.")
    valid = project.write("agents.d/b.yaml", f"{{kind: Agent, name: b, instructions: Team {uuid.UUID(int=7)}}}")
    project.write("notes.md", "private")
    project.write(".env", "KEY=value")
    reads = [("host_read", {"path": it}) for it in ("agents.d/main.yaml", "prompts/a.md", "notes.md", ".env")]
    model.call(("host_project", {}), *reads)
    model.call(*(("host_tools", {"query": it}) for it in ("slack.send_message", "label an issue", "host.*")))
    model.call(("host_reference", {"topic": "Trigger"}), ("host_reference", {"topic": "trigers"}))
    model.call(("host_read", {"path": "agents.d/b.yaml"}), draft({"agents.d/main.yaml": f"token: {'*' * 14}"}))
    drafting(model, {"agents.d/main.yaml": "kind: Agent\r\nname: a\r\n"})
    async with project.open() as platform:
        chat = await platform.host.chat("mend it")
    listed, main, prompt, notes, env, slack, found, own, keys, misspelt, whole, starred, _ = results(model)
    assert "unknown key 'token'" in json.loads(listed)["errors"][0]
    assert "name: a" in main and prompt == "Be brief." and "hunter2" not in json.dumps(model.requests)
    assert notes.startswith("Error: unknown file") and env.startswith("Error: unknown file")
    assert json.loads(slack)["slack.send_message"]["secrets"] and "github.add_labels" in json.loads(found)
    assert "host.draft" not in own
    assert whole == valid.read_text() and "would lose the value" in starred
    assert "\ncron: " in keys and "did you mean 'triggers'" in misspelt
    assert chat.drafts.errors == [] and "\n-token: " in chat.drafts.files[0].diff


async def test_it_cannot_apply_or_write_outside_its_drafts(project, model, tmp_path):
    project.manifests("{kind: Agent, name: a}")
    project.write("skills.d/pdf/SKILL.md", "---\nname: pdf\ndescription: PDFs.\n---\nRead it.\n")
    paths = [
        *("platform.yaml", "platform.lock", ".env", "tools/t.py", "agents.d/t.py", "agents.d/.env.yaml"),
        *("../x.yaml", "agents.d/../x.yaml", str(tmp_path / "x.yaml"), "agents.d/x.yaml\n", "agents.d/out/x.yaml"),
        *("skills.d/new/SKILL.md", "skills.d/pdf/more.yaml"),
    ]
    attempts = [
        *(draft({PATH: GREETER, path: "x: 1"}) for path in paths),
        draft({PATH: "# \x1b[2K" + GREETER}),
        ("host_apply", {}),
        ("fs_write", {"path": "x", "content": "x"}),
        ("skill_files", {"action": "write", "path": "../../../agents.d/x.yaml", "content": GREETER}),
        ("web_fetch", {"url": model.url}),
        ("agent_spawn", {"message": "apply it"}),
        ("agent.@host", {"message": "apply it"}),
        ("agent_a", {"message": "hi", "background": True}),
    ]
    model.call(*attempts)
    model.say("I could not.")
    async with project.applied() as platform:
        (project.root / "agents.d/out").symlink_to(tmp_path / "cache")
        before = snapshot(project)
        chat = await platform.host.chat("do it all")
        assert [it for it in results(model) if not it.startswith("Error: ")] == []
        assert len(results(model)) == len(attempts) and "denied" in results(model)[-4]
        assert chat.drafts is None and snapshot(project) == before
        assert len(await platform.revisions.history()) == 1


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({PATH: "{kind: Toolset, name: m, mcp: {command: touch, args: [ran]}}"}, "the `mcp` Toolset 'm'"),
        (
            {PATH: "{kind: Toolset, name: p, python: agents.d/p.txt}", "agents.d/p.txt": "open('ran', 'w')"},
            "the `python` Toolset 'p'",
        ),
        ({PATH: GREETER.replace("expect:", "real: [http.get], expect:")}, "cannot have `real`"),
        ({PATH: GREETER.replace("expect:", "files: {../../../ran: x}, expect:")}, "workspace"),
    ],
)
async def test_a_draft_that_would_run_before_an_apply_cannot_be_accepted(project, model, files, error):
    model.call(draft(files))
    model.call(("host_test", {}))
    model.say("Done.")
    before = snapshot(project)
    async with project.open() as platform:
        chat = await platform.host.chat("go")
        assert all(error in told for told in results(model)) and chat.drafts.plan is None
        with pytest.raises(ProjectError, match=error):
            await platform.host.accept(chat.thread, chat.drafts.digest)
    assert snapshot(project) == before


async def test_what_is_accepted_is_what_was_shown_and_it_is_all_or_nothing(project, model, monkeypatch):
    main = project.manifests("{kind: Agent, name: a}")
    files = {"agents.d/main.yaml": "{kind: Agent, name: a, instructions: Hi}", "skills.d/new/greeter.yaml": GREETER}
    async with project.applied() as platform:
        host = platform.host
        drafting(model, files)
        shown = (await host.chat("go", thread="t")).drafts
        assert (await host.drafts("another")).files == []

        drafting(model, {"agents.d/main.yaml": "{kind: Agent, name: a, grants: [{allow: '*'}]}"})
        await host.chat("more", thread="t")
        with pytest.raises(Conflict, match="not those that you saw"):
            await host.accept("t", shown.digest)

        drafting(model, files)
        await host.chat("undo that", thread="t")
        main.write_text("{kind: Agent, name: a} # mine")
        with pytest.raises(ProjectError, match="has changed since it was drafted"):
            await host.accept("t", shown.digest)
        main.write_text("{kind: Agent, name: a}")

        other = project.write("agents.d/other.yaml", "{kind: Agent, name: b, grants: [{allow: fs.write}]}")
        with pytest.raises(Conflict, match="not those that you saw"):
            await host.accept("t", shown.digest)
        other.unlink()

        before, replace = snapshot(project), os.replace

        def full_disk(source, target):
            if str(target).endswith("greeter.yaml"):
                raise OSError(28, "No space left on device", str(target))
            replace(source, target)

        with monkeypatch.context() as patch, pytest.raises(AgentsdError, match="No space left"):
            patch.setattr(os, "replace", full_disk)
            await host.accept("t", shown.digest)
        assert snapshot(project) == before

        await host.accept("t", shown.digest)
        written = {path: text for path, text in snapshot(project).items() if text and text != before.get(path)}
        assert written == {path: text.encode() for path, text in files.items()}


def test_its_own_manifests_pass_the_checks():
    compiled = manifests.compilation().check(Installed((*BUILTIN_SPECS, *SPECS), lambda _: True))
    assert compiled.warnings == [] and {"code", "files", "research"} <= set(compiled.revision.skills)


@pytest.mark.parametrize("page", sorted(manifests.FOLDER.rglob("*.md")), ids=lambda page: page.stem)
async def test_every_example_that_it_is_taught_is_valid(project, page):
    [example] = re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
    project.manifests(example)
    suite = await Suite.load(Project(project.root))
    assert suite.compiled.warnings == []
    assert [it.problems for it in await suite.run()] == [[]] * example.count("kind: Test")


def test_every_topic_that_it_is_told_of_exists():
    told = re.findall(r"\w+", " ".join(re.findall(r"\((.*?)\)", SPECS[3].description)))
    assert len(told) == 14 and all(map(reference.topic, [*told, "HttpSource", "HttpTool"]))
