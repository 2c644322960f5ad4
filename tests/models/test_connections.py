"""What goes over the wire to an `openai/…` model: proxies, connections, streams and forms."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from agentsd.contracts.errors import Failure, Fault
from agentsd.manifests.model import Model
from agentsd.models.media import Transcription
from tests.support.certificates import serving

WHOLE = {"choices": [{"message": {"content": "a\u2028é"}}]}
PIECES = [
    {"choices": [{"delta": {"content": "a\u2028"}}]},
    {"choices": [{"delta": {"content": "é"}, "finish_reason": "stop"}]},
]
STREAM = ": hello\r\n\r\n" + "".join(f"data:{json.dumps(piece, ensure_ascii=False)}\r\n\r\n" for piece in PIECES)


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    ("variable", "scheme"), [("HTTP_PROXY", "http://"), ("http_proxy", ""), ("ALL_PROXY", "http://")]
)
async def test_the_environments_proxy_is_used(ask, serve, server, monkeypatch, variable, scheme):
    seen = []

    async def proxy(request):
        seen.append((request.raw_path, request.headers.get("Proxy-Authorization")))
        return web.json_response(WHOLE)

    monkeypatch.setenv(variable, (await serve(proxy)).replace("http://", f"{scheme}me:pw@"))
    await ask("openai/m")
    assert (seen, server.requests) == ([(f"{server.url}/chat/completions", "Basic bWU6cHc=")], [])


async def test_a_server_must_prove_itself_by_a_trusted_certificate(ask, tmp_path, monkeypatch):
    async def answer(request):
        return web.json_response(WHOLE)

    async def ask_over_tls(name):
        server = RawTestServer(answer)
        await server.start_server(ssl=contexts[name])
        async with server:
            return await ask("openai/m", base_url=f"https://127.0.0.1:{server.port}")

    contexts = {name: serving(tmp_path / name) for name in ("trusted", "other")}
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted"))
    monkeypatch.setattr("agentsd.models.lane._BACKOFFS", ())
    assert (await ask_over_tls("trusted")).message["content"] == "a\u2028é"
    with pytest.raises(Failure, match="certificate verify failed"):
        await ask_over_tls("other")


async def test_a_host_can_be_exempt_from_the_proxy(ask, server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "example.com, 127.0.0.1")
    server.say("Hi")
    assert (await ask("openai/m")).message["content"] == "Hi"


async def test_a_proxy_that_refuses_is_named_without_its_password(ask, serve, server, monkeypatch):
    async def proxy(request):
        return web.Response(status=407)

    monkeypatch.setattr("agentsd.models.lane._BACKOFFS", ())
    monkeypatch.setenv("HTTPS_PROXY", (await serve(proxy)).replace("//", "//me:hunter2@"))
    with pytest.raises(Failure, match="407 Proxy Authentication Required") as failure:
        await ask("openai/m", base_url=server.url.replace("http:", "https:"))
    assert "hunter2" not in failure.value.message


@pytest.mark.parametrize("address", ["http://me:hunter2@127.0.0.1:port", "http://127.0.0.1:99999", "http://[hunter2"])
async def test_an_address_that_cannot_be_used_is_invalid(ask, secrets, address):
    secrets["OPENAI_BASE_URL"] = address
    with pytest.raises(Failure, match="not valid") as failure:
        await ask("openai/m", base_url=None)
    assert failure.value.fault is Fault.INVALID
    assert "hunter2" not in failure.value.message


async def test_calls_share_a_connection_but_no_cookie_and_no_netrc(ask, serve, on_text, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login me password hunter2")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    seen = set()

    async def answer(request):
        seen.add((request.transport, request.headers.get("Cookie"), request.headers.get("Authorization")))
        response = web.Response(text=f"{STREAM}data: [DONE]\n\n") if on_text else web.json_response(WHOLE)
        response.set_cookie("tenant", "one")
        response.enable_compression()
        return response

    url = (await serve(answer)).replace("127.0.0.1", "localhost")  # a jar takes no cookies from a number
    for _ in range(3):
        assert (await ask("openai/m", on_text, base_url=url)).message["content"] == "a\u2028é"
    [(_, cookie, authorization)] = seen
    assert (cookie, authorization) == (None, None)


async def test_a_stream_may_come_byte_by_byte_and_stay_open_after_its_end(ask, serve):
    finished = asyncio.Event()

    async def answer(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for byte in f"{STREAM}data: [DONE]\n\n".encode():
            await response.write(bytes([byte]))
            await asyncio.sleep(0)
        await finished.wait()
        return response

    pieces = []
    await ask("openai/m", pieces.append, base_url=await serve(answer))
    finished.set()
    assert pieces == ["a\u2028", "é"]


async def test_a_recording_goes_as_a_form_whatever_its_name(gateway, serve):
    forms = []

    async def answer(request):
        form = await request.post()
        forms.append([(name, (it.filename, it.file.read()) if name == "file" else it) for name, it in form.items()])
        return web.json_response({"text": "Hello"})

    params = {"include": ["a", "b"], "chunking_strategy": {"type": "vad", "threshold": 0.5}, "flag": True}
    model = Model.undeclared("openai/m", base_url=await serve(answer), params=params)
    await gateway.produce([model], Transcription.of('é "1"\r\nX: y.wav', b"sound", "audio/wav", {}), {})
    assert forms == [
        [
            *(("include[]", "a"), ("include[]", "b"), ("chunking_strategy[type]", "vad")),
            *(("chunking_strategy[threshold]", "0.5"), ("flag", "true"), ("model", "m")),
            ("file", ("%C3%A9%20%221%22%0D%0AX%3A%20y.wav", b"sound")),
        ]
    ]
