import gzip
import socket
from types import SimpleNamespace

import pytest
from aiohttp import web

from agentsd.contracts.errors import Failure, Fault, OutcomeUnknown, ToolError
from agentsd.tools.builtin.http import tools as http_tools
from agentsd.tools.builtin.http_client import MAX_REDIRECTS, MAX_RESPONSE
from tests.tools.calling import Context, call

WRITES = ["post", "put", "patch", "delete"]


@pytest.fixture
async def site():
    """A server on two loopback ports. The query says how it answers, and `seen` holds what it received."""
    seen = []

    async def answer(request):
        seen.append(SimpleNamespace(request=request, headers=request.headers, body=await request.text()))
        query = request.query
        match request.path:
            case "/drop":
                request.transport.abort()
            case "/cut":
                await web.StreamResponse(headers={"Content-Length": "10"}).prepare(request)
                request.transport.close()
            case "/loop":
                return web.Response(status=302, headers={"Location": "/loop"})
            case "/zeros":
                return web.Response(body=gzip.compress(b"0" * int(query["n"]), 1), headers={"Content-Encoding": "gzip"})
        headers = [("Content-Type", query.get("type", "application/json")), ("Set-Cookie", "a=1"), ("set-cookie", "b")]
        headers += [("Location", query["to"])] if "to" in query else []
        body = query.get("body", '{"ok": true}').encode("latin-1")
        return web.Response(status=int(query.get("status", 200)), headers=headers, body=body)

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    for _ in range(2):
        await web.TCPSite(runner, "127.0.0.1", 0).start()
    port, other = (address[1] for address in runner.addresses)
    yield SimpleNamespace(
        url=f"http://127.0.0.1:{port}", other=f"http://127.0.0.1:{other}", port=port, seen=seen, server=runner.server
    )
    await runner.cleanup()


@pytest.fixture
def context():
    return Context()


@pytest.fixture
async def http(context, project):
    async with project.open() as platform:
        tools = {tool.spec.name: tool for tool in http_tools(platform.core)}
        yield lambda verb, url, **arguments: call(tools[f"http.{verb}"], context, url=url, **arguments)


async def failure_of(calling):
    with pytest.raises(Failure) as failure:
        await calling
    return failure.value


async def test_a_get_gives_status_headers_and_parsed_body(http, site):
    response = await http("get", f"{site.url}/?a=1", query={"b": ["x&y=z", 2], "c": True, "d": None})
    assert (response["status"], response["body"], response["headers"]["set-cookie"]) == (200, {"ok": True}, "a=1, b")
    assert list(site.seen[0].request.query.items()) == [("a", "1"), ("b", "x&y=z"), ("b", "2"), ("c", "true")]
    assert "idempotency-key" not in site.seen[0].headers


@pytest.mark.parametrize(
    ("kind", "sent", "body"),
    [
        ("text/plain", "[1]", "[1]"),
        ("application/problem+json", "[1]", [1]),
        ("application/json", "{", "{"),
        ("text/html; charset=latin-1", "é", "é"),
    ],
)
async def test_the_content_type_decides_the_body(http, site, kind, sent, body):
    assert (await http("get", site.url, query={"type": kind, "body": sent}))["body"] == body


@pytest.mark.parametrize("charset", ["nonsense", "punycode"])
async def test_an_unknown_charset_is_named(http, site, charset):
    with pytest.raises(ToolError, match=f"unknown encoding: {charset}"):
        await http("get", site.url, query={"type": f"text/plain; charset={charset}"})


@pytest.mark.parametrize("verb", WRITES)
async def test_a_write_carries_its_body_and_an_idempotency_key(http, site, verb):
    await http(verb, site.url, json={"a": None})
    await http(verb, site.url, body="a,b", headers={"IDEMPOTENCY-KEY": 7, "Content-Type": "text/csv"})
    assert {each.request.method for each in site.seen} == {verb.upper()}
    assert [
        (each.body, each.headers["content-type"], each.headers.getall("idempotency-key")) for each in site.seen
    ] == [
        ('{"a":null}', "application/json", ["key-1"]),
        ("a,b", "text/csv", ["7"]),
    ]


@pytest.mark.parametrize("verb", ["get", "post"])
async def test_an_error_status_fails_unless_unchecked(http, site, verb):
    failure = await failure_of(http(verb, f"{site.url}/a?status=400&body=why"))
    assert (type(failure), failure.message) == (ToolError, f"{verb.upper()} {site.url}/a answered 400: why")
    assert (await http(verb, f"{site.url}/?status=504", check=False))["status"] == 504


async def test_nothing_comes_from_cookies_or_the_environment(http, site, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login a password b")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", site.other)
    monkeypatch.setenv("no_proxy", "")
    for _ in range(2):
        await http("get", f"http://localhost:{site.port}/")
    assert not {"Cookie", "Authorization"} & set(site.seen[1].headers)
    assert site.seen[1].request.raw_path == "/"


@pytest.mark.parametrize(
    "arguments",
    [
        {"headers": {"HOST": "a"}},
        {"headers": {"Content-Length": 0}},
        {"headers": {"a": "b\r\nHost: c"}},
        {"headers": {"Host ": "a"}},
        {"json": 1, "body": "1"},
        {"url": "ftp://127.0.0.1:{port}/"},
        {"url": "http://2130706433:{port}/"},
        {"url": "http://0x7f.1:{port}/"},
    ],
)
async def test_a_malformed_request_is_not_sent(http, site, arguments):
    url = arguments.get("url", site.url).format(port=site.port)
    assert (await failure_of(http("post", **{**arguments, "url": url}))).fault is Fault.INVALID
    assert site.seen == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "１２７.0.0.1"])
async def test_loopback_is_not_even_connected_to_unless_named(http, context, host):
    context.check_url = lambda url: False
    with socket.create_server(("127.0.0.1", 0)) as listener:
        failure = await failure_of(http("post", f"http://{host}:{listener.getsockname()[1]}/"))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert failure.fault is Fault.DENIED


async def test_a_pooled_connection_does_not_skip_the_check(http, site, context):
    url = f"http://localhost:{site.port}/"
    await http("get", url)
    await http("get", url)
    assert len(site.server.connections) == 1
    context.check_url = lambda url: False
    for _ in range(2):
        assert (await failure_of(http("get", url))).fault is Fault.DENIED
    assert len(site.seen) == 2


async def test_grants_see_every_url_as_it_is_requested(http, site, context):
    checked = []
    context.check_url = lambda url: checked.append(url) or url.startswith(site.url)
    failure = await failure_of(http("get", f"{site.url}/a/%2e%2e/b", query={"status": 302, "to": f"{site.other}/c"}))
    assert failure.fault is Fault.DENIED
    assert checked == [f"{site.url}/b", f"{site.other}/c"]
    assert len(site.seen) == 1


async def test_credentials_follow_a_redirect_only_within_the_origin(http, site):
    headers = {"Authorization": "a", "X-Api-Key": "b", "Accept": "c"}
    for target, kept in (("/next", "abc"), (site.other, "c")):
        await http("get", site.url, query={"status": 302, "to": target}, headers=headers)
        assert "".join(site.seen[-1].headers.get(name, "") for name in headers) == kept


@pytest.mark.parametrize(("status", "method", "body"), [(302, "GET", ""), (303, "GET", ""), (307, "POST", "1")])
async def test_a_redirected_post(http, site, status, method, body):
    await http("post", site.url, query={"status": status, "to": "/next"}, json=1)
    assert (site.seen[1].request.method, site.seen[1].request.path_qs, site.seen[1].body) == (method, "/next", body)


async def test_redirects_are_bounded(http, site):
    with pytest.raises(ToolError, match="redirects"):
        await http("get", f"{site.url}/loop")
    assert len(site.seen) == MAX_REDIRECTS + 1


async def test_a_write_that_never_connects_is_a_plain_error(http):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ToolError, match="Cannot connect"):
            await http("post", f"http://127.0.0.1:{closed.getsockname()[1]}/")


async def test_a_write_whose_handshake_fails_is_a_plain_error(http, site):
    with pytest.raises(ToolError, match="Cannot connect"):
        await http("post", f"https://127.0.0.1:{site.port}/")


@pytest.mark.parametrize("verb", WRITES)
@pytest.mark.parametrize("path", ["/drop", "/cut", "/?status=504"])
async def test_an_unanswered_write_is_unknown_and_sent_once(http, site, verb, path):
    await http("get", site.url)
    with pytest.raises(OutcomeUnknown):
        await http(verb, site.url + path, json=1)
    assert len(site.seen) == 2


@pytest.mark.parametrize("target", ["/denied", "/drop", "/?status=404", "/loop", "file:///a", "http://["])
async def test_a_failure_after_the_server_took_a_write_is_unknown(http, site, context, target):
    def check_url(url):
        if url.endswith("/denied"):
            raise Failure("not granted", Fault.DENIED)
        return True

    context.check_url = check_url
    redirect = {"status": 303, "to": target}
    assert (await failure_of(http("post", site.url, query=redirect))).fault is Fault.UNKNOWN
    assert (await failure_of(http("get", site.url, query=redirect))).fault is not Fault.UNKNOWN


async def test_a_response_is_bounded_after_decompression(http, site):
    assert len((await http("get", f"{site.url}/zeros?n={MAX_RESPONSE}"))["body"]) == MAX_RESPONSE
    with pytest.raises(ToolError, match="larger than 10 MiB"):
        await http("get", f"{site.url}/zeros?n={MAX_RESPONSE + 1}")
