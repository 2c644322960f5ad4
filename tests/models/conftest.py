from contextlib import AsyncExitStack

import pytest
from aiohttp.test_utils import RawTestServer

from agentsd.contracts.models import ModelRequest
from agentsd.manifests.model import Model
from agentsd.models.gateway import Gateway
from tests.support.scripted_model import ScriptedModel


class Secrets(dict):
    """Secrets that are not in os.environ, as those of a .env file are not."""

    def setting(self, name):
        return self.get(name)

    def mask(self, text):
        for name, value in self.items():
            if name.endswith("KEY"):
                text = text.replace(value, "***")
        return text


@pytest.fixture
def secrets():
    return Secrets()


@pytest.fixture
def health():
    """What the gateway has reported about its models."""
    return []


@pytest.fixture
async def gateway(secrets, health):
    gateway = Gateway(secrets, health.append)
    yield gateway
    await gateway.aclose()


@pytest.fixture
def server():
    with ScriptedModel() as server:
        yield server


@pytest.fixture(params=["openai/scripted", "hosted_vllm/scripted"], ids=["direct", "litellm"])
def model_id(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["plain", "streamed"])
def on_text(request):
    return (lambda text: None) if request.param else None


@pytest.fixture
def ask(gateway, server):
    """Calls a model at the scripted server. `request` holds fields of the request, and the rest are the Model's."""

    async def ask(model_id, on_text=None, *, request=None, **fields):
        model = Model(**{"kind": "Model", "name": "m", "model": model_id, "base_url": server.url} | fields)
        request = ModelRequest(**{"messages": [{"role": "user", "content": "Hello"}]} | (request or {}))
        return await gateway.complete([model], request, on_text)

    return ask


@pytest.fixture
async def serve():
    """Serves an aiohttp handler on loopback, and returns its address."""
    async with AsyncExitStack() as servers:

        async def serve(handler):
            server = await servers.enter_async_context(RawTestServer(handler))
            return f"http://127.0.0.1:{server.port}"

        yield serve
