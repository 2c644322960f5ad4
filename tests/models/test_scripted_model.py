"""The scripted server refuses what the real API refuses, so that tests on it can fail."""

import aiohttp
import pytest

USER = {"role": "user", "content": "Hello"}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "ok"}


def calling(name="add", arguments="{}", times=1):
    call = {"id": "c", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call] * times}


@pytest.mark.parametrize(
    ("messages", "problem"),
    [
        ([], "is empty"),
        ([USER, calling()], "have no result"),
        ([USER, calling(), USER, RESULT], "have no result"),
        ([USER, RESULT], "answers no tool call"),
        ([USER, calling(times=2), RESULT, RESULT], "two tool calls"),
        ([USER | {"content": " "}], "is blank"),
        ([USER | {"content": [{"type": "text", "text": ""}]}], "is blank"),
        ([USER, calling(name="a.b"), RESULT], "invalid tool name"),
        ([USER, calling(arguments="{"), RESULT], "not JSON"),
    ],
)
async def test_an_invalid_history_is_refused(server, messages, problem):
    server.say("Hi")
    async with aiohttp.request(
        "POST", f"{server.url}/chat/completions", json={"model": "m", "messages": messages}
    ) as answer:
        assert answer.status == 400
        assert problem in await answer.text()
