import json

from tests.support.small_model import MODEL_ID, small_model


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


async def test_a_real_model_gives_text_json_and_a_streamed_tool_call(ask):
    with small_model() as url:

        async def say(content, on_text=None, **request):
            request["messages"] = [{"role": "user", "content": content}]
            return await ask(
                MODEL_ID, on_text, base_url=url, params={"temperature": 0, "max_tokens": 60}, request=request
            )

        reply = await say("What is the capital of France?")
        assert "Paris" in reply.message["content"]

        reply = await say("Is a crash a bug or a feature?", schema=closed(label={"enum": ["bug", "feature"]}))
        assert json.loads(reply.message["content"]) in ({"label": "bug"}, {"label": "feature"})

        tool = {
            "name": "get_weather",
            "description": "The weather in a city.",
            "parameters": closed(city={"type": "string"}),
        }
        reply = await say("What is the weather in Paris?", lambda text: None, tools=[tool])
        function = reply.message["tool_calls"][0]["function"]
        assert (function["name"], json.loads(function["arguments"])) == ("get_weather", {"city": "Paris"})
        assert reply.usage.output_tokens > 0
