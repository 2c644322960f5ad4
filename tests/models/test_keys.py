"""Which key reaches which address."""

import pytest
from aiohttp import web

from agentsd.contracts.errors import Failure, Fault
from agentsd.manifests.model import Model
from agentsd.models.providers import endpoint

PROVIDERS = ["openai", "anthropic", "azure", "deepinfra", "gemini", "groq", "hosted_vllm", "mistral", "openrouter"]


@pytest.fixture
def ambient(monkeypatch, secrets):
    names = [f"{provider.upper()}_API_KEY" for provider in PROVIDERS]
    names += ["OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "ANTHROPIC_AUTH_TOKEN", "AZURE_AD_TOKEN", "AZURE_OPENAI_AD_TOKEN"]
    for name in names:
        secrets[name] = "ambient-value"
        monkeypatch.setenv(name, "ambient-value")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient-value")


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("secret", [None, "MY_KEY"])
async def test_a_base_url_gets_only_the_key_that_its_model_names(ask, server, secrets, ambient, provider, secret):
    secrets["MY_KEY"] = "named-value"
    with pytest.raises(Failure, match="HTTP 400"):
        await ask(f"{provider}/m", secret=secret)
    assert len(server.headers) == 1
    assert "ambient-value" not in str(server.headers)
    assert ("named-value" in str(server.headers)) == bool(secret)


async def test_a_keyless_server_gets_no_authorization(ask, server, model_id):
    server.say("Hi")
    await ask(model_id)
    assert "authorization" not in server.headers[0]


async def test_a_provider_that_may_log_in_by_itself_takes_no_base_url(ask, server):
    with pytest.raises(Failure, match="`base_url` cannot be used with oobabooga"):
        await ask("oobabooga/m")
    assert server.requests == []


@pytest.mark.parametrize(("provider", "variable"), [("openai", "OPENAI_BASE_URL"), ("groq", "GROQ_API_BASE")])
async def test_the_providers_key_goes_to_the_address_set_beside_it(ask, server, secrets, provider, variable):
    secrets |= {variable: server.url, f"{provider.upper()}_API_KEY": "from-dotenv"}
    server.say("Hi")
    await ask(f"{provider}/m", base_url=None)
    assert server.headers[0]["authorization"] == "Bearer from-dotenv"


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_no_redirect_is_followed(ask, serve, server, secrets, provider, on_text):
    secrets["MY_KEY"] = "named-value"

    async def redirect(request):
        return web.Response(status=307, headers={"Location": f"{server.url}/chat/completions"})

    with pytest.raises(Failure, match="redirects are not followed") as caught:
        await ask(f"{provider}/m", on_text, secret="MY_KEY", base_url=await serve(redirect))
    assert (caught.value.fault, server.requests) == (Fault.INVALID, [])


@pytest.mark.parametrize(("values", "problem"), [({}, "is not set"), ({"MY_KEY": "a\nb"}, "holds a line break")])
async def test_a_named_secret_must_be_usable(ask, server, secrets, model_id, values, problem):
    secrets |= values
    with pytest.raises(Failure, match=f"the secret MY_KEY {problem}") as caught:
        await ask(model_id, secret="MY_KEY")
    assert (caught.value.fault, server.requests) == (Fault.INVALID, [])


def test_a_missing_provider_key_is_named(secrets):
    with pytest.raises(Failure, match="set ANTHROPIC_API_KEY"):
        endpoint(Model(kind="Model", name="m", model="anthropic/m"), "anthropic", secrets)


@pytest.mark.parametrize("provider", ["azure", "deepinfra", "groq", "mistral", "openrouter"])
async def test_a_provider_answers_through_the_client_that_guards_its_key(ask, server, provider, on_text):
    server.say("Hi there")
    assert (await ask(f"{provider}/m", on_text)).message["content"] == "Hi there"


def test_an_address_without_a_scheme_is_refused(secrets):
    secrets["OPENAI_BASE_URL"] = "localhost:8080/v1"
    with pytest.raises(Failure, match="OPENAI_BASE_URL is not an address"):
        endpoint(Model.undeclared("openai/m"), "openai", secrets)
