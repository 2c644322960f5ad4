import asyncio
import json

import pytest
from a2a import types
from a2a.client import A2AClientError
from a2a.helpers import new_data_part
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict

from agentsd.server.protocols.a2a_tasks import output_of
from agentsd.server.protocols.routes import MAX_A2A_VALUES
from agentsd.tools.sources.a2a_values import data_of
from tests.support.protocols import a2a_client, a2a_message, served
from tests.support.sandbox import PATIENCE, eventually

State = types.TaskState


async def send(client, *parts, **fields):
    return [it async for it in client.send_message(a2a_message(*parts, **fields))][-1].task


async def test_cards_skills_contexts_and_the_older_version(project, model):
    async with served(project) as server, a2a_client(server.url, server.root, streaming=False) as client:
        proxied = {"host": "agents.example.com", "x-forwarded-proto": "https"}
        card = (await server.api.get("/a2a/a/.well-known/agent-card.json", headers=proxied)).json()
        assert (card["description"], card["url"]) == ("Answers.", "https://agents.example.com/a2a/a")
        assert {it["id"] for it in card["skills"]} == {"agent.a", "add", "ask", "guarded", "nap"}
        assert (await server.api.get("/a2a/host/.well-known/agent-card.json")).status_code == 404

        task = await send(client, new_data_part({"n": 7}), metadata={"skill": "add"})
        assert MessageToDict(task.artifacts[0].parts[0].data) == {"next": 8, "said": "n is 7"}
        with pytest.raises(errors.InvalidParamsError, match="unknown skill"):
            await send(client, new_data_part({}), metadata={"skill": "part"})
        with pytest.raises(errors.InvalidParamsError, match="no URL is fetched"):
            await send(client, types.Part(url="https://example.com/a.png"))

        model.say("Noted.")
        task = await send(
            client, "Read", types.Part(raw=b"\xef\xbb\xbfOslo", filename="a.txt", media_type="text/plain")
        )
        model.say("Oslo.")
        message = {"messageId": "1", "role": "user", "parts": [{"kind": "text", "text": "Where?"}]}
        params = {"message": message | {"contextId": task.context_id}}
        asked = {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": params}
        answer = (await server.api.post("/a2a/a", json=asked)).json()["result"]
        assert (answer["status"]["state"], answer["artifacts"][0]["parts"][0]["text"]) == ("completed", "Oslo.")
        assert ">\nOslo\n<" in model.requests[-1]["messages"][1]["content"]


async def test_input_required_survives_a_restart_and_only_approve_can_answer(project):
    async with served(project) as server:
        site, boss = await server.token("site", "run"), await server.token("boss", "run", "approve")
        async with a2a_client(server.url, site, streaming=False) as client:
            guarded, asking = [
                await send(client, new_data_part({}), metadata={"skill": it}) for it in ("guarded", "ask")
            ]
        assert guarded.status.state == State.TASK_STATE_INPUT_REQUIRED
        assert "Which city?" in asking.status.message.parts[0].text

    async with served(project, None) as server:
        async with a2a_client(server.url, site, streaming=False) as client:
            assert (await client.get_task(types.GetTaskRequest(id=guarded.id))).status == guarded.status
            for answer in ("approve", new_data_part({"decision": "approve"})):
                with pytest.raises(A2AClientError, match="403"):
                    await send(client, answer, task_id=guarded.id)
        async with a2a_client(server.url, await server.token("other", "run")) as client:
            with pytest.raises(A2AClientError, match="403"):
                await client.get_task(types.GetTaskRequest(id=guarded.id))
        async with a2a_client(server.url, boss, "b") as client:
            with pytest.raises(errors.TaskNotFoundError):
                await client.get_task(types.GetTaskRequest(id=guarded.id))
        async with a2a_client(server.url, boss) as client:
            with pytest.raises(errors.InvalidParamsError, match="one word"):
                await send(client, "do not approve", task_id=guarded.id)
            for task, answer, output in ((guarded, "Approve", "kept"), (asking, "Oslo", "Oslo")):
                first, *_, made, last = [it async for it in client.send_message(a2a_message(answer, task_id=task.id))]
                assert first.task.id == task.id
                assert made.artifact_update.artifact.parts[0].text == output
                assert last.status_update.status.state == State.TASK_STATE_COMPLETED


async def test_a_task_is_followed_and_cancelled_and_its_output_replaces_what_was_said(project, model):
    async with served(project) as server, a2a_client(server.url, server.root) as client:
        model.call(("memory_get", {"key": "k"}), content="Looking.")
        model.say("Nothing.")
        *_, made, _ = [it async for it in client.send_message(a2a_message("Hi"))]
        assert (made.artifact_update.artifact.parts[0].text, made.artifact_update.append) == ("Nothing.", False)

        model.say("Too late.", delay=PATIENCE)
        async with a2a_client(server.url, server.root, streaming=False, polling=True) as polling:
            task = await send(polling, "Hi")
        await eventually(lambda: len(model.requests) == 3)
        updates = client.subscribe(types.SubscribeToTaskRequest(id=task.id))
        assert (await anext(updates)).task.status.state == State.TASK_STATE_WORKING
        await client.cancel_task(types.CancelTaskRequest(id=task.id))
        assert [it async for it in updates][-1].status_update.status.state == State.TASK_STATE_CANCELED
        with pytest.raises(errors.TaskNotCancelableError):
            await client.cancel_task(types.CancelTaskRequest(id=task.id))


async def test_a_message_that_comes_again_takes_effect_once_even_after_a_restart(project):
    async def sent(client, request):
        first, *_ = [it async for it in client.send_message(request)]
        return first.task

    asking = a2a_message(new_data_part({"a": 1, "b": 2}), metadata={"skill": "add"})
    async with served(project) as server, a2a_client(server.url, server.root, streaming=False) as client:
        with pytest.raises(errors.InvalidParamsError):
            await sent(client, asking)
        asking.message.parts[0].CopyFrom(new_data_part({}))
        asking.message.metadata.update({"skill": "ask", "x": 1, "y": 2, "z": 3})
        first, second = await asyncio.gather(sent(client, asking), sent(client, asking))
        assert first == second
        answer = a2a_message("Oslo", task_id=first.id)
        done = await sent(client, answer)
        assert done.status.state == State.TASK_STATE_COMPLETED

    async with served(project, None) as server:
        for streaming in (False, True):
            async with a2a_client(server.url, server.root, streaming=streaming) as client:
                assert [await sent(client, it) for it in (asking, answer)] == [done, done]
        async with a2a_client(server.url, await server.token("other", "run")) as client:
            assert (await sent(client, asking)).id != first.id


@pytest.mark.parametrize("output", [None, [1, 0.5, True], {"id": 2**60 + 1}, 10**400, json.loads("[" * 60 + "]" * 60)])
def test_an_output_arrives_unchanged(output):
    (part,) = output_of(output).parts
    assert (json.loads(part.text) if part.text else data_of(part)) == output


async def test_many_values_are_refused_as_input_and_sent_as_text_and_a_long_message_is_still_checked(project):
    (part,) = output_of([0] * MAX_A2A_VALUES).parts
    assert (part.media_type, json.loads(part.text)) == ("application/json", [0] * MAX_A2A_VALUES)
    async with served(project) as server:
        for part, complaint in (({"data": [0] * MAX_A2A_VALUES}, "10,000 JSON"), ({"text": "a" * 5000}, "message_id")):
            params = {"message": {"role": "ROLE_USER", "parts": [part]}}
            asked = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}
            assert complaint in (await server.api.post("/a2a/a", json=asked, headers={"A2A-Version": "1.0"})).text
