import numpy
import pytest

from agentsd.contracts.errors import Failure
from agentsd.contracts.models import Usage
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.model import Model
from tests.support.scripted_model import vector

TRACE = {"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}


async def test_texts_are_embedded_in_batches_in_order_and_priced(gateway, server, secrets, model_id):
    secrets["MY_KEY"] = "sk-marker"
    model = Model.undeclared(model_id, base_url=server.url, secret="MY_KEY", price={"input": 2, "output": 0})
    texts = ["", *(f"text {number}" for number in range(199))]
    server.fail_embedding(503, "busy")

    vectors, usage = await gateway.embed(model, texts, headers=TRACE)

    assert vectors == [vector(text) for text in texts]
    assert [len(body["input"]) for body in server.embeddings] == [96, 96, 96, 8]
    assert server.embeddings[0]["headers"].items() >= (TRACE | {"authorization": "Bearer sk-marker"}).items()
    assert (usage.input_tokens, usage.usd, usage.model_calls) == (2000, pytest.approx(0.004), 1)
    quote = await gateway.quote_embedding(model, texts)
    assert quote.input_usd == pytest.approx(quote.input_tokens * 2e-6) != 0

    server.fail_embedding(401, "sk-marker is wrong")
    with pytest.raises(Failure, match=r"\*\*\* is wrong"):
        await gateway.embed(model, ["a"])


async def test_tracing_headers_go_with_a_chat(ask, server, model_id, on_text):
    server.say("Hi")
    await ask(model_id, on_text, request={"headers": TRACE})
    assert server.headers[0].items() >= TRACE.items()
    assert "traceparent" not in str(server.requests)


async def test_a_local_model_is_free_and_is_checked_as_one_that_only_embeds(gateway, project):
    async def embed(name, texts, *, query):
        return numpy.array([[len(name), len(texts), query]], dtype=numpy.float32)

    gateway.local.embed = embed
    model = Model.undeclared("local/org/name")
    assert await gateway.embed(model, ["a"], query=True) == ([[8, 1, 1]], Usage(model_calls=1))
    assert (await gateway.quote_embedding(model, ["a"])).input_usd == 0

    project.manifests("{kind: Model, name: default, model: local/org/name}")
    async with project.open() as platform:
        with pytest.raises(ProjectError, match="only makes embeddings"):
            await platform.plan()
