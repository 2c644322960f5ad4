import pytest
from aiohttp import web

from agentsd.contracts.errors import Failure
from agentsd.manifests.model import Model
from agentsd.models.media import Media, Painting, Speech, Transcription
from tests.support.media_server import PNG, SOUND, media_server
from tests.support.offline import loopback_only

SPEECH = Speech("x" * 1000, {"response_format": "wav"})
HEARING = Transcription.of("a.wav", SOUND, "audio/wav", {"language": "en"})
PAINTING = Painting("A fox", {})
MADE = {"speech": Media("wav", SOUND), "transcription": "Hello there", "image": Media("png", PNG)}


@pytest.fixture
async def provider(secrets, monkeypatch):
    secrets["MY_KEY"] = "sk-marker"
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_ORGANIZATION", "GROQ_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(name, "ambient")
    async with media_server() as server:
        server.model = lambda model_id, **more: Model.undeclared(model_id, base_url=server.url, secret="MY_KEY", **more)
        with loopback_only():
            yield server
    assert all("sk-marker" in str(it.headers) and "ambient" not in str(it.headers) for it in server.requests)


@pytest.mark.parametrize(
    ("model_id", "job", "usd"),
    [
        ("openai/tts-1-1106", SPEECH, 1000 * 1.5e-5),
        ("groq/canopylabs/orpheus-v1-english", SPEECH, 1000 * 2.2e-5),
        ("mistral/voxtral-mini-tts-latest", SPEECH, 1000 * 1.3e-5),
        ("gemini/gemini-3.8-flash-lite-tts", SPEECH, 334 * 5e-7 + 3 * 32 * 6e-6),
        ("openai/gpt-transcribe", HEARING, 3 * 7.5e-5),
        ("groq/whisper-large-v3-turbo", HEARING, 3 * 1.111e-5),
        ("mistral/voxtral-mini-transcribe-latest", HEARING, 3 * 5.83333e-5),
        ("azure/whisper-1", HEARING, 3 * 1e-4),
        ("openai/gpt-image-2.6-flare", PAINTING, 10 * 5e-6 + 1000 * 3e-5),
        ("gemini/gemini-3.1-flash-image", PAINTING, 10 * 5e-7 + 1000 * 6e-5),
        ("xai/grok-imagine-image", PAINTING, 0.02),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_job_is_done_with_only_the_named_key_and_priced_within_its_quote(gateway, provider, model_id, job, usd):
    models = [provider.model(model_id)]
    made, usage = await gateway.produce(models, job, {})
    assert made == MADE[job.task]
    assert (usage.usd, usage.unpriced_calls) == (pytest.approx(usd), 0)
    assert usage.usd <= (await gateway.quote_job(models, job)).input_usd
    [request] = provider.requests
    if job is HEARING:
        assert (request.body["file"], request.body["language"]) == (("a.wav", SOUND), "en")


@pytest.mark.parametrize(
    "model_id", ["mistral/mistral-embed", "gemini/gemini-embedding-2", "azure/text-embedding-3-small"]
)
async def test_each_kind_of_provider_embeds_at_its_listed_price(gateway, provider, model_id):
    vectors, usage = await gateway.embed(provider.model(model_id), ["Hello"], query=True)
    assert (vectors, usage.unpriced_calls) == ([[0.6, 0.8]], 0)
    assert usage.usd > 0
    assert ("RETRIEVAL_QUERY" in str(provider.requests[0].body)) == model_id.startswith("gemini")


@pytest.mark.parametrize(("job", "usd"), [(SPEECH, 0.006), (HEARING, 0.3), (PAINTING, 6)], ids=list(MADE))
async def test_a_model_that_is_not_listed_is_priced_by_its_manifest_or_counted_as_unpriced(gateway, provider, job, usd):
    assert (await gateway.produce([provider.model("openai/own", unit_price=6)], job, {}))[1].usd == pytest.approx(usd)
    assert (await gateway.produce([provider.model("openai/own")], job, {}))[1].unpriced_calls == 1


async def test_an_outage_is_retried_but_an_answer_that_was_paid_for_is_not_asked_for_again(gateway, provider):
    link = web.json_response({"data": [{"url": f"{provider.url}/image.png"}]})
    provider.replies += [web.Response(status=503), link]
    models = [provider.model("openai/first"), provider.model("openai/second")]
    assert (await gateway.produce(models, PAINTING, {"x-request-id": "7"}))[0] == MADE["image"]
    assert [it.body["model"] for it in provider.requests] == ["first", "first", "second"]
    assert provider.requests[0].headers["x-request-id"] == "7"

    provider.replies.append(web.json_response({"error": {"message": "bad key sk-marker"}}, status=401))
    with pytest.raises(Failure, match=r"HTTP 401: .*bad key \*\*\*"):
        await gateway.produce([provider.model("groq/own")], SPEECH, {})


async def test_a_plan_shows_a_lower_unit_price_as_a_widening(project):
    manifest = "{{kind: Model, name: painter, model: openai/own, unit_price: {}}}"
    async with project.applied(manifest.format(0.5)) as platform:
        for price, widens in ((0.1, True), (1, False)):
            project.manifests(manifest.format(price))
            assert (await platform.plan()).widens is widens
