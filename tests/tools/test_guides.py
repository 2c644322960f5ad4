import shutil

import pytest

from agentsd.service.testing.suite import Suite
from tests.support.granted import Caller, granted
from tests.support.hosted import client_of, hosted
from tests.support.sandbox import Sandbox

BINARY = bytes(range(256))


def skills(project):
    for name in ("pdf", "other"):
        project.write(f"skills.d/{name}/SKILL.md", f"---\nname: {name}\ndescription: About {name}.\n---\nThe body.")
        project.write(f"skills.d/{name}/ref/a.md", f"{name} one\ntwo\n")
    (project.root / "skills.d/pdf/font.bin").write_bytes(BINARY)


async def test_a_model_sees_the_description_then_the_body_then_a_resource(project, model):
    skills(project)
    model.call(("skill.pdf", {}))
    model.call(("guide.read", {"skill": "pdf", "path": "./ref/a.md"}))
    model.say("Done")
    async with project.applied("{kind: Agent, name: a, skills: [pdf]}") as platform:
        assert (await platform.run("a", "Go")).output == "Done"
    first, second, third = model.requests
    assert ("About pdf." in str(first), "The body." in str(first), len(first["tools"])) == (True, False, 2)
    assert second["messages"][-1]["content"].startswith("The body.\n\n<skill_resources")
    assert third["messages"][-1]["content"] == "pdf one\ntwo\n"


@pytest.mark.parametrize(
    "grants", ["[{allow: skill.pdf}]", "[{allow: [skill.pdf, guide.*]}]", "[{allow: '*'}, {deny: skill.other}]"]
)
async def test_only_the_resources_of_its_own_skills_are_in_reach(project, grants):
    skills(project)
    async with granted(project, grants) as call:
        assert await call("guide.read", skill="pdf", path="ref/a.md", offset=1, limit=1) == "two\n"
        assert await call("guide.read", skill="pdf", path="") == "font.bin\nref/a.md"
        assert "not UTF-8" in await call.error("guide.read", skill="pdf", path="font.bin")
        assert "unknown resource" in await call.error("guide.read", skill="pdf", path="../other/ref/a.md")
        for tool in ("guide.read", "guide.run"):
            error = await call.error(tool, skill="other", path="ref/a.md")
            assert "denied" in error or "does not have the skill" in error


async def test_a_callers_deny_and_an_approval_cover_the_resources(project, model):
    skills(project)
    model.call(("guide.read", {"skill": "other", "path": "ref/a.md"}))
    model.say("Done")
    grants = "[{allow: skill.pdf, approval: required}, {allow: agent.b}, {deny: skill.other}]"
    async with granted(project, grants, "{kind: Agent, name: b, skills: [pdf, other]}") as call:
        assert (await call.run("guide.read", skill="pdf", path="ref/a.md")).status == "waiting"
        await call("agent.b", message="Read it")
    assert "denied to the agent 'a'" in model.requests[-1]["messages"][-1]["content"]


async def test_a_script_needs_a_grant_and_runs_in_the_sandbox(project):
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    skills(project)
    project.write(".env", "KEY=private")
    project.write("skills.d/pdf/core/size.py", "import os\nN = os.path.getsize(os.environ['SKILL_DIR'] + '/font.bin')")
    script = f"""
        import os, sys
        from core.size import N
        open("out.txt", "w").write("made")
        print(N, sys.argv[1:], os.path.exists("{project.root}/.env"), os.access(__file__, os.W_OK))
    """
    project.write("skills.d/pdf/scripts/it's.py", script)
    project.write("skills.d/pdf/scripts/plain", "#!/bin/sh\ncat")
    async with granted(project, "[{allow: skill.pdf}]") as call:
        assert "not granted" in await call.error("guide.run", skill="pdf", path="scripts/plain")
    async with granted(project, "[{allow: skill.pdf}, {allow: guide.run, where: {path: scripts/*}}]") as call:
        done = await call("guide.run", skill="pdf", path="scripts/it's.py", args=["$(id) a"])
        assert done["stdout"] == "256 ['$(id) a'] False False\n", done
        assert (project.root / "work/out.txt").read_text() == "made"
        assert (await call("guide.run", skill="pdf", path="scripts/plain", stdin="hi"))["stdout"] == "hi"
        assert "denied" in await call.error("guide.run", skill="pdf", path="scripts/../core/size.py")


async def test_an_old_run_keeps_its_files_and_a_rollback_brings_them_back(project):
    skills(project)
    async with granted(project, "[{allow: skill.pdf}]") as call:
        platform, old = call.platform, await call.start("guide.read", skill="pdf", path="ref/a.md")
        project.write("skills.d/pdf/ref/a.md", "new")
        plan = await platform.plan()
        assert plan.target.contents == [b"new"]
        project.write("skills.d/pdf/ref/a.md", "after the plan")
        await platform.apply(plan)
        assert await call("guide.read", skill="pdf", path="ref/a.md") == "new"
        assert (await platform.runs.finish(old.id)).output == "pdf one\ntwo\n"
        await platform.revisions.rollback(1)
        assert await call("guide.read", skill="pdf", path="ref/a.md") == "pdf one\ntwo\n"


async def test_resources_reach_a_server_that_has_no_files(project, tmp_path):
    skills(laptop := Sandbox(tmp_path / "laptop"))
    laptop.manifests("{kind: Agent, name: a, skills: [pdf]}")
    async with hosted(project) as (platform, api), client_of(api, root=laptop.root) as client:
        await client.apply(await client.plan())
        assert await Caller(platform)("guide.read", skill="pdf", path="ref/a.md") == "pdf one\ntwo\n"


async def test_an_offline_test_reads_resources_but_runs_no_script_outside_the_sandbox(project):
    skills(project)
    project.write("skills.d/pdf/a.sh", f"touch {project.root}/escaped")
    project.manifests("""
        {kind: Agent, name: a, skills: [pdf, s], grants: [{allow: guide.run, sandbox: none}]}
        ---
        kind: Skill
        name: s
        steps:
          read: {tool: guide.read, with: {skill: pdf, path: ref/a.md}}
          run: {tool: guide.run, with: {skill: pdf, path: a.sh, stdin: "{{ steps.read }}"}}
        ---
        {kind: Test, name: t, agent: a, skill: s}
    """)
    async with project.open() as platform:
        (result,) = await (await Suite.load(platform.project)).run()
    assert "guide.run" in result.problems[0]
    assert not (project.root / "escaped").exists()
