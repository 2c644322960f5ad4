import json

import pytest
from aiohttp import web

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import ModelRequest
from agentsd.manifests.model import Model
from agentsd.models.prices import PriceList
from agentsd.models.providers import DEFAULT_MODELS, default_ids

FAST = Model(kind="Model", name="fast", model="openai/fast")
HELLO = ModelRequest(messages=[{"role": "user", "content": "Hello"}])


def test_a_name_is_a_declared_model_or_else_an_id(gateway):
    default = Model(kind="Model", name="default", model="openai/usual")
    declared = {"fast": FAST, "default": default}
    assert gateway.choose("fast", declared) == (FAST,)
    assert gateway.choose(None, declared) == (default,)
    assert gateway.choose("groq/other", declared)[0].model == "groq/other"


def test_declared_models_leave_no_room_for_a_guess(gateway, secrets):
    secrets["OPENAI_API_KEY"] = "k"
    with pytest.raises(Failure, match=r"no Model is named 'default'.*fast") as caught:
        gateway.choose(None, {"fast": FAST})
    assert caught.value.fault == Fault.INVALID


def test_with_nothing_set_the_error_says_what_to_set(gateway):
    with pytest.raises(Failure, match=r"OPENAI_API_KEY.*OLLAMA_HOST") as caught:
        gateway.choose(None, {})
    assert caught.value.fault == Fault.INVALID


@pytest.mark.parametrize("key_name", dict(DEFAULT_MODELS))
def test_a_key_chooses_a_current_model_of_its_provider(gateway, secrets, key_name):
    secrets[key_name] = "k"
    (model,) = gateway.choose(None, {})
    entry = PriceList().entry(model.model)
    assert key_name == f"{entry['litellm_provider'].upper()}_API_KEY"
    assert entry["supports_function_calling"]
    assert "deprecation_date" not in entry


def test_fallbacks_follow_their_model_and_bring_none_of_their_own(gateway):
    main = Model(kind="Model", name="main", model="openai/a", fallbacks=["spare", "main", "groq/c", "spare"])
    spare = Model(kind="Model", name="spare", model="openai/b", fallbacks=["groq/d"])
    chosen = gateway.choose("main", {"main": main, "spare": spare})
    assert [model.model for model in chosen] == ["openai/a", "openai/b", "groq/c"]


def test_a_capability_goes_to_the_model_that_claims_it(gateway):
    def declare(**claims):
        return {name: Model(kind="Model", name=name, model="openai/m", default_for=c) for name, c in claims.items()}

    assert gateway.choose(None, declare(default=[], eyes=["vision"]), "vision")[0].name == "eyes"
    assert gateway.choose(None, declare(default=[], eyes=["vision"]))[0].name == "default"
    assert gateway.choose(None, declare(default=[], talker=["chat"]), "vision")[0].name == "talker"
    with pytest.raises(Failure, match=r"give one `default_for: \[speech\]`"):
        gateway.choose(None, declare(default=[]), "speech")


@pytest.mark.parametrize(
    ("capability", "mode"),
    [("vision", "chat"), ("embedding", "embedding"), ("speech", "audio_speech"), ("image", "image_generation")],
)
def test_each_capability_has_current_defaults(gateway, secrets, capability, mode):
    listed = PriceList()._entries
    for key_name, model_id in default_ids(capability).items():
        secrets.clear()
        secrets[key_name] = "k"
        assert gateway.choose(None, {}, capability)[0].model == model_id
        entry = json.loads(bytes(listed.get(model_id) or listed[model_id.partition("/")[2]]))
        assert (entry["mode"], f"{entry['litellm_provider'].upper()}_API_KEY") == (mode, key_name)
        assert "deprecation_date" not in entry
        assert capability != "vision" or entry["supports_vision"]


def test_a_provider_without_the_capability_is_not_chosen_for_it(gateway, secrets):
    secrets["ANTHROPIC_API_KEY"] = "k"
    with pytest.raises(Failure, match=r"no embedding model is set up.*OPENAI_API_KEY"):
        gateway.choose(None, {}, "embedding")


async def test_a_name_that_is_no_id_is_invalid(ask):
    with pytest.raises(Failure, match="model fsat: no Model has this name") as caught:
        await ask("fsat")
    assert caught.value.fault == Fault.INVALID


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("box", "http://box:11434"),
        ("box:1234", "http://box:1234"),
        (":1234", "http://127.0.0.1:1234"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("::1", "http://[::1]:11434"),
        ("[::]:1234", "http://[::1]:1234"),
        ("http://box", "http://box:80"),
        (' "https://box/ollama/" ', "https://box:443/ollama"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(gateway, secrets, host, url):
    secrets |= {"OLLAMA_HOST": host, "OLLAMA_MODEL": "qwen3:4b"}
    (model,) = gateway.choose(None, {})
    assert (model.model, model.base_url) == ("ollama_chat/qwen3:4b", url)


@pytest.mark.parametrize("host", ["box:port", "ftp://box:21", "me@box", "[::1"])
def test_a_malformed_ollama_host_is_named(gateway, secrets, host):
    secrets["OLLAMA_HOST"] = host
    with pytest.raises(Failure, match="OLLAMA_HOST is not an address"):
        gateway.choose(None, {})


@pytest.fixture
async def installed(serve, secrets):
    """The models of an Ollama at OLLAMA_HOST, each with its capabilities. Asked anything, a model says its name."""
    installed = {}

    async def answer(request):
        if request.path == "/api/tags":
            return web.json_response({"models": [{"name": name} for name in installed]})
        name = (await request.json())["model"]
        if request.path == "/api/show":
            return web.json_response({"capabilities": installed[name]})
        return web.json_response({"message": {"role": "assistant", "content": name}, "done": True})

    secrets["OLLAMA_HOST"] = (await serve(answer)).removeprefix("http://")
    return installed


async def test_ollama_is_asked_for_a_model_that_calls_tools(gateway, installed):
    installed |= {"embed": ["embedding"], "chat": ["completion"], "able": ["completion", "tools"]}
    reply = await gateway.complete(gateway.choose(None, {}), HELLO)
    assert (reply.message["content"], reply.model) == ("able", "ollama_chat/able")


async def test_an_ollama_with_no_chat_model_is_named(gateway, installed):
    installed["embed"] = ["embedding"]
    with pytest.raises(Failure, match="has no chat model"):
        await gateway.complete(gateway.choose(None, {}), HELLO)
