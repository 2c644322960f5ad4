import json

import pytest

from agentsd.contracts.errors import NotFound
from tests.support.authoring import GREETER, PATH, draft, drafting, results, snapshot
from tests.support.console import console
from tests.support.researching import loopback_sources
from tests.support.sandbox import eventually, wait_for
from tests.support.scripted_model import ScriptedModel

NAMESAKE = "{kind: Agent, name: host, instructions: You seat guests., grants: [{allow: '*'}]}"


async def test_it_calls_an_agent_only_when_approved_and_no_agent_can_call_it(project, model):
    async with project.applied(NAMESAKE) as platform:
        model.call(("agent_host", {"message": "A table for two"}))
        chat = await platform.host.chat("ask the host")
        assert (chat.run.status, chat.reply, len(model.requests)) == ("waiting", None, 1)
        assert [it.tool for it in chat.run.waits] == ["agent.host"]

    async with project.open() as platform:
        model.call(draft({PATH: GREETER}), ("agent.@host", {"message": "hi"}), ("skill_research", {"question": "?"}))
        model.say("Seated.")
        model.say("They are seated.")
        run = await platform.waits.decide(chat.run.id, "approve")
        assert (run.output, results(model)) == ("They are seated.", ["Seated."])
        called = model.requests[2]["messages"]
        assert called[0]["content"] == "You seat guests."
        assert [it["content"][:19] for it in called[-3:]] == ["Error: unknown tool"] * 3
        assert [it.parent for it in await platform.runs.list("host")] == [run.id]
        assert await platform.threads.list("host") == []
        assert (await platform.plan()).changes == []
        for attempt in (platform.run("@host", "hi"), platform.runs.rerun(run.id)):
            with pytest.raises(NotFound, match="platform host"):
                await attempt


async def test_research_waits_for_approval_and_searches_where_the_project_does(project, model):
    async with loopback_sources() as sources, project.applied(sources.manifests()) as platform:
        model.call(("skill_research", {"question": "How tall is the tower?", "search": ["web"], "rounds": 1}))
        chat = await platform.host.chat("look it up")
        assert [it.tool for it in chat.run.waits] == ["skill.research"]
        offered = {it["function"]["name"] for it in model.requests[0]["tools"]}
        assert {name for name in offered if not name.startswith(("host_", "agent_"))} == {
            "skill_code",
            "skill_files",
            "skill_research",
        }
        model.say(json.dumps({"queries": ["tower height"]}))
        model.say("I found nothing.")
        await platform.waits.decide(chat.run.id, "approve")
        assert sources.asked("web")


async def test_its_files_and_code_skills_share_a_scratch_folder_and_its_model_can_be_chosen(project, model):
    with ScriptedModel() as other:
        project.manifests(f"{{kind: Model, name: big, model: openai/big, base_url: '{other.url}'}}")
        other.call(("skill_files", {"action": "write", "path": "n.txt", "content": "21"}))
        other.call(("skill_code", {"code": "print(int(open('n.txt').read()) * 2)"}))
        other.say("42")
        async with project.open() as platform:
            assert (await platform.host.chat("double it", model="big")).reply == "42"
            with pytest.raises(NotFound, match="did you mean 'big'"):
                await platform.host.chat("again", model="bigg")
        assert json.loads(results(other)[1])["stdout"] == "42\n" and model.requests == []


async def test_a_run_that_is_killed_goes_on_with_its_manifests_and_its_drafts(project, model):
    model.call(draft({PATH: GREETER}))
    model.say("Never heard.", delay=600)
    process = project.spawn("host", "make a greeter", "--thread", "t")
    wait_for(lambda: len(model.requests) == 2)
    process.kill()
    process.wait()
    (project.root / "agents.d/default-model.yaml").unlink()
    model.say("It greets.")
    async with project.open() as platform:
        [thread] = await platform.threads.list("@host")
        run = await platform.waits.resume(thread.last_run)
        assert (run.output, len(model.requests)) == ("It greets.", 3)
        assert model.requests[2]["messages"] == model.requests[1]["messages"]
        assert [it.path for it in (await platform.host.drafts("t")).files] == [PATH]


def test_a_conversation_shows_the_files_and_the_plan_and_writes_only_on_yes(project, model):
    drafting(model, {PATH: GREETER})
    before = snapshot(project)
    with console(project, "host", "--thread", "t") as screen:
        screen.expect("> ")
        screen.type("make a greeter\n")
        screen.expect("Write 1 file?")
        assert "+name: greeter" in screen.screen and "memory.set" in screen.screen.rpartition("+{kind: Test")[2]
        screen.type("\n")
        screen.expect("Nothing was written")
        assert snapshot(project) == before
        drafting(model, {PATH: GREETER + "# polite\n"})
        screen.type("be polite\n")
        screen.expect("+# polite")
        screen.expect("Write 1 file?")
        screen.type("y\n")
        screen.expect("`platform apply` applies them")
    assert (project.root / PATH).read_text() == GREETER + "# polite\n"
    assert "make a greeter" in json.dumps(model.requests[-1])


async def test_a_watching_server_gets_drafts_only_when_that_is_asked_for(project, model):
    project.manifests("{kind: Agent, name: a}")
    server = project.serve("--watch", "--auto-approve")
    wait_for(lambda: server.api.get("/api/v1/status").json()["reload"])
    drafting(model, {PATH: GREETER})
    async with project.open() as platform:
        proposal = (await platform.host.chat("make a greeter", thread="t")).drafts
        refused = project.cli("drafts", "t", "--accept", proposal.digest, code=1)
        assert "--watched" in refused.stderr and not (project.root / PATH).exists()
        await platform.host.accept("t", proposal.digest, watched=True)
    await eventually(lambda: server.api.get("/api/v1/agents/greeter").is_success)
