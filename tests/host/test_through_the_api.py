import asyncio

import pytest

from agentsd.contracts.errors import AgentsdError
from tests.support.authoring import GREETER, PATH, draft, drafting, results, snapshot
from tests.support.hosted import client_of, hosted, server_sent
from tests.support.sandbox import Sandbox


async def test_a_server_with_nothing_applied_drafts_streams_and_accepts(project, model):
    model.call(draft({PATH: GREETER.replace("skills:", "skils:")}))
    drafting(model, {PATH: GREETER})
    async with hosted(project) as (platform, api):
        asked = {"json": {"message": "make a greeter"}, "headers": {"Idempotency-Key": "k"}}
        chat = (await api.post("/api/v1/chat", **asked)).json()
        assert "did you mean 'skills'" in results(model)[0]
        assert (chat["reply"], chat["drafts"]["plan"]["widens"]) == ("Drafted.", True)
        assert (await api.post("/api/v1/chat", **asked)).json()["drafts"] == chat["drafts"]

        model.say("It greets people.")
        thread = chat["thread"]
        later = (await api.post("/api/v1/chat", json={"message": "Why?", "thread": thread, "wait": False})).json()
        stream = server_sent((await api.get(f"/api/v1/runs/{later['run']['id']}/events")).text)
        assert later["reply"] is None and "It greets people." in stream[-1]["data"]
        assert model.requests[-1]["messages"][1]["content"] == "make a greeter"
        assert len((await api.get("/api/v1/runs?agent=@host")).json()) == 2

        accept = f"/api/v1/chat/{thread}/accept"
        assert (await api.post(accept, json={"digest": "other"})).status_code == 409
        assert (await api.post(accept, json={"digest": chat["drafts"]["digest"]})).status_code == 200
        assert (project.root / PATH).read_text() == GREETER and await platform.revisions.history() == []

        await platform.apply(await platform.plan())
        project.manifests("{kind: Agent, name: a, grants: [{allow: fs.read}]}")
        assert (await platform.plan()).impact.replay.denied == 0 and await platform.memory.orphans() == []
        runner = {"authorization": f"Bearer {(await platform.tokens.create('ci', scopes=['run'])).secret}"}
        for path, body, status in (
            ("chat", {"message": "hi"}, 403),
            ("runs", {"agent": "@host", "message": "hi"}, 404),
            (f"runs/{chat['run']['id']}/rerun", {}, 403),
        ):
            assert (await api.post(f"/api/v1/{path}", json=body, headers=runner)).status_code == status
        assert (await api.post("/api/v1/tools/host.read/call", json={"agent": "@host"})).status_code == 404


async def test_a_client_has_its_own_files_read_and_written(project, model, tmp_path):
    mine = Sandbox(tmp_path / "mine")
    mine.manifests("{kind: Agent, name: mine, modle: x}")
    model.call(("host_read", {"path": "agents.d/main.yaml"}))
    drafting(model, {"agents.d/main.yaml": "{kind: Agent, name: mine}", PATH: GREETER})
    theirs = snapshot(project)
    async with hosted(project) as (_, api), client_of(api, root=mine.root) as client:
        chat = await client.host.chat("mend it, and add a greeter", thread="a/b")
        assert "modle" in results(model)[0]
        assert (await api.post("/api/v1/chat/a%2Fb/accept", json={"digest": chat.drafts.digest})).status_code == 409

        mine.manifests("{kind: Agent, name: edited}")
        with pytest.raises(AgentsdError, match="has changed since it was drafted"):
            await client.host.accept("a/b", chat.drafts.digest)
        mine.manifests("{kind: Agent, name: mine, modle: x}")

        command = ("--server", api.base_url, "drafts", "a/b", "--accept", chat.drafts.digest)
        token = {"PLATFORM_TOKEN": api.headers["authorization"].split()[1]}
        assert "memory.set" in (await asyncio.to_thread(mine.cli, *command, env=token)).stdout
        assert (mine.root / PATH).read_text() == GREETER and snapshot(project) == theirs
        assert (await client.host.drafts("a/b")).files == []
    mine.close()
