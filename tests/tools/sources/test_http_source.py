import json
import socket
import time
from base64 import b64encode
from email.utils import formatdate
from urllib.parse import quote, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from agentsd.contracts.errors import Failure, Fault
from agentsd.manifests.sources.http_tool import HttpTool
from agentsd.tools.sources.http_origin import pause_asked
from agentsd.tools.sources.http_pages import MAX_OUTPUT, MAX_PAGES
from agentsd.tools.sources.http_requests import RequestMaker
from agentsd.tools.sources.opened import Unreachable
from tests.support.web_api import TOKEN, http_tools, web_api
from tests.tools.calling import Context

CURSOR = {"by": "cursor", "items": "{{ body.l }}", "next": "{{ body.n }}"}
PLAIN = {"get": {"path": "/a"}, "post": {"method": "post", "path": "/a"}}


@pytest.fixture
async def api():
    async with web_api() as api:
        yield api


@pytest.fixture
def toolset(project, api):
    def opened(tools=PLAIN, secret=TOKEN, **source):
        http = {"base_url": api.url, "auth": {"secret": "API_TOKEN"}, "tools": tools} | source
        return http_tools(project, json.dumps({"kind": "Toolset", "name": "t", "http": http}), secret)

    return opened


async def failure_of(calling):
    with pytest.raises(Failure) as failure:
        await calling
    return failure.value


async def test_inputs_go_to_the_query_or_the_body_and_absent_ones_are_left_out(toolset, api):
    inputs = {
        "id": "string",
        "tags": {"type": "array", "default": None},
        "note": {"type": ["string", "null"], "default": None},
    }
    tool = {"path": "/users/{{ inputs.id }}", "inputs": inputs}
    tools = {"get": tool, "patch": tool | {"method": "PATCH"}, "form": tool | {"form": {"m": {"a": "b&c"}}}}
    async with toolset(tools, base_url=f"{api.url}/v1/") as use:
        await use("get", id="a/b?c#d", tags=["x&y=1", True])
        await use("patch", id="7", tags=None, note=None)
        await use("patch", id="7", tags=[None])
        await use("form", id="7", note="é =")
    assert [(it.line, it.query, it.body) for it in api.seen] == [
        ("GET /v1/users/a%2Fb%3Fc%23d", [("tags", "x&y=1"), ("tags", "true")], None),
        ("PATCH /v1/users/7", [], {"note": None}),
        ("PATCH /v1/users/7", [], {"tags": [None]}),
        ("POST /v1/users/7", [], "note=%C3%A9+%3D&m%5Ba%5D=b%26c"),
    ]
    assert [it.headers.get("idempotency-key") for it in api.seen] == [None, "key-1", "key-1", "key-1"]
    assert {it.headers["traceparent"] for it in api.seen} == {"00-trace"}


MAKER = RequestMaker(HttpTool.model_validate({"path": "/a/{{ inputs.x }}/z", "inputs": {"x": {}}}), {})
PIECES = st.lists(st.sampled_from([".", "..", "/", "\\", "%2e", "%2F", "?", "#", "@", ";", ":", "\n", " ", "é", "a"]))


@given(PIECES.map("".join) | PIECES | st.none())
def test_a_path_argument_is_one_segment_or_is_refused(value):
    try:
        url = MAKER.make(URL("http://api.test/v1"), {"inputs": {"x": value}}, {"x": value}, {}, Context()).url
    except Failure as failure:
        assert failure.fault is Fault.INVALID
        assert not isinstance(value, str) or not value or "." in value
    else:
        before, segment, after = url.raw_path.rsplit("/", 2)
        assert (url.host, before, unquote(segment), after, url.query_string) == ("api.test", "/v1/a", value, "z", "")
        assert ".." not in value.replace("\\", "/").split("/")


async def test_vars_fill_a_path_and_no_value_adds_a_header_or_changes_a_document(toolset, api, project):
    project.write("platform.yaml", "vars: {repo: acme/x}")
    document = "query($q: String) { find(q: $q) }"
    tools = {
        "get": {"path": "/{{ vars.repo }}", "inputs": {"h": "string"}, "headers": {"X-H": "{{ inputs.h }}"}},
        "find": {"graphql": document, "inputs": {"q": "string"}},
    }
    async with toolset(tools) as use:
        assert (await failure_of(use("get", h="a\r\nX-Other: 1"))).fault is Fault.INVALID
        await use("get", h="{{ 7*7 }}")
        await use("find", q='") { other }')
    assert (api.seen[0].line, api.seen[0].headers["x-h"]) == ("GET /acme/x", "{{ 7*7 }}")
    assert api.seen[1].body == {"query": document, "variables": {"q": '") { other }'}}


@pytest.mark.parametrize(
    ("auth", "sent"),
    [
        ({}, {"Authorization": f"Bearer {TOKEN}"}),
        ({"type": "header", "name": "X-Key", "prefix": "Key"}, {"X-Key": f"Key {TOKEN}"}),
        ({"type": "basic", "user": "al"}, {"Authorization": f"Basic {b64encode(f'al:{TOKEN}'.encode()).decode()}"}),
        ({"type": "query", "name": "key"}, {"key": TOKEN}),
    ],
)
async def test_the_secret_goes_only_to_its_own_origin(toolset, api, auth, sent):
    ((name, value),) = sent.items()
    tools = PLAIN | {"list": {"path": "/a", "pages": {}}}
    async with toolset(tools, f"{TOKEN}\n", auth={"secret": "API_TOKEN", **auth}) as use:
        api.answer(status=302, location=f"{api.other}/b").answer({"echo": value})
        assert value not in str(await use("get"))
        api.answer(status=302, location=f"{api.other}/b?key={quote(TOKEN, safe='')}")
        assert (await failure_of(use("get"))).fault is Fault.DENIED
        api.answer([1], link=f'<{api.other}/b>; rel="next"')
        assert "not this Toolset's address" in (await failure_of(use("list"))).message
        api.answer([1], link='</a?page=2&key=old>; rel="next"').answer([2])
        await use("list")
        api.answer("x" * 990 + TOKEN, 500)
        assert "marker" not in (await failure_of(use("get"))).message
    carried = [(it.origin, it.headers.get(name) or dict(it.query).get(name)) for it in api.seen]
    assert carried == [(api.url, value), (api.other, None), *[(api.url, value)] * 5]


async def test_a_redirect_to_another_private_host_is_refused(toolset, api):
    async with toolset() as use:
        api.answer(status=302, location=api.other.replace("127.0.0.1", "localhost"))
        assert (await failure_of(use("get"))).fault is Fault.DENIED
    assert len(api.seen) == 1


async def test_a_secret_that_is_the_url_shows_in_no_error(project, api, monkeypatch):
    monkeypatch.setenv("HOOK_URL", f"{api.url}/hooks/1/marker-of-the-hook?thread=2")
    manifests = """
        {kind: Toolset, name: hook, http: {auth: {type: url, secret: HOOK_URL}, tools: {send: {body: {a: 1}}}}}
        ---
        {kind: Agent, name: a, skills: [s], grants: [allow: hook.send]}
        ---
        {kind: Skill, name: s, steps: {send: {tool: hook.send}}}
    """
    async with project.applied(manifests) as platform:
        api.answer("no hook marker-of-the-hook", 404)
        run = await platform.run("a", skill="s")
    assert "answered 404" in run.error and "marker" not in run.error
    assert (api.seen[0].line, api.seen[0].query) == ("POST /hooks/1/marker-of-the-hook", [("thread", "2")])


def connection(nodes, cursor):
    return {"edges": [{"node": it} for it in nodes], "pageInfo": {"hasNextPage": bool(cursor), "endCursor": cursor}}


@pytest.mark.parametrize(
    ("pages", "answers", "second"),
    [
        ({}, [[1, 2], [3]], [("ids", "1,2")]),
        (CURSOR | {"by": "link"}, [{"l": [1, 2], "n": "?p=2"}, {"l": [3], "n": None}], [("p", "2")]),
        (CURSOR, [{"l": [1, 2], "n": 0}, {"l": [3], "n": ""}], [("cursor", "0")]),
        ({"by": "graphql"}, [connection([1, 2], "c"), connection([3], None)], [("after", "c")]),
        ({"by": "number"}, [[1, 2], [3], []], [("page", "2")]),
    ],
)
async def test_pages_are_followed_up_to_the_limit(toolset, api, pages, answers, second):
    link = f'<{api.url}/z>; rel="last", <{api.url}/a?ids=1,2>; rel="next"'
    async with toolset({"list": {"path": "/a", "pages": pages, "result": {"n": "{{ item }}"}}}) as use:
        for limit, truncated in ((3, False), (2, True)):
            api.answers.clear()
            for index, body in enumerate(answers):
                api.answer(body, **({} if index else {"link": link}))
            assert await use("list", limit=limit) == {
                "items": [{"n": n + 1} for n in range(limit)],
                "truncated": truncated,
            }
    assert api.seen[1].query == second


async def test_a_list_that_never_ends_is_cut_short_and_says_so(toolset, api):
    async with toolset({"cursor": {"pages": CURSOR}, "number": {"pages": {"by": "number"}}}) as use:
        api.answer({"l": [1], "n": "a"}).answer({"l": [2], "n": "a"})
        assert await use("cursor") == {"items": [1, 2], "truncated": True}
        api.answer([1]).answer([1])
        assert await use("number") == {"items": [1], "truncated": True}
        api.answer([1]).answer(status=429, retry_after=60)
        assert await use("number") == {"items": [1], "truncated": True}
        api.answer(["a", "b" * MAX_OUTPUT])
        assert await use("number") == {"items": ["a"], "truncated": True}
        for number in range(MAX_PAGES):
            api.answer({"l": [], "n": number})
        assert await use("cursor") == {"items": [], "truncated": True}
    assert len(api.seen) == 7 + MAX_PAGES


async def test_output_is_bounded(toolset, api):
    async with toolset() as use:
        api.answer("a" * (MAX_OUTPUT + 5)).answer(["a" * MAX_OUTPUT])
        assert (await use("get")).endswith("a\n[truncated: 5 more characters]")
        assert "choose less with `result`" in (await failure_of(use("get"))).message


async def test_a_short_rate_limit_is_waited_out_and_a_long_one_may_be_retried(toolset, api):
    async with toolset() as use:
        api.answer(status=429, retry_after=0).answer(status=403, retry_after="0.01").answer({"ok": 1})
        assert await use("post") == {"ok": 1}
        api.answer(status=403, x_ratelimit_remaining=0, x_ratelimit_reset=int(time.time()) + 3600)
        for _ in range(4):
            api.answer(status=429, retry_after=0)
        for _ in range(2):
            failure = await failure_of(use("post"))
            assert (failure.fault, failure.message[:12]) == (Fault.ERROR, "rate limited")
        api.answer(status=303, location="/receipt").answer(status=429, retry_after=0)
        assert (await failure_of(use("post"))).fault is Fault.UNKNOWN
    assert len(api.seen) == 10


@pytest.mark.parametrize(
    ("status", "headers", "pause"),
    [
        (429, {}, 2),
        (429, {"retry-after": "soon"}, 2),
        (429, {"retry-after": formatdate(2e9 + 7, usegmt=True)}, 7),
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "2000000009"}, 9),
        (403, {"x-ratelimit-remaining": "5", "x-ratelimit-reset": "2000000009"}, None),
        (500, {"retry-after": "1"}, None),
    ],
)
def test_only_a_rate_limit_asks_for_a_pause(status, headers, pause):
    assert pause_asked({"status": status, "headers": headers, "body": ""}, 1, 2e9) == pause


async def test_a_failure_says_whether_a_write_may_have_happened_and_whether_the_service_is_down(toolset, api):
    tools = PLAIN | {
        "search": {"method": "POST", "effect": "read"},
        "acting_get": {"effect": "write"},
        "shaped": {"method": "POST", "result": "{{ body.id }}"},
        "mutate": {"graphql": "mutation { a b }"},
    }
    cases = [
        ("post", None, None, Fault.UNKNOWN, False),
        ("acting_get", None, None, Fault.UNKNOWN, False),
        ("search", None, None, Fault.ERROR, True),
        ("post", None, 504, Fault.UNKNOWN, False),
        ("post", None, 503, Fault.ERROR, True),
        ("post", None, 422, Fault.ERROR, False),
        ("post", {"problem": "no"}, 200, Fault.ERROR, False),
        ("shaped", {}, 200, Fault.UNKNOWN, False),
        ("mutate", {"errors": [1], "data": None}, 200, Fault.ERROR, False),
        ("mutate", {"errors": [1], "data": {"a": 1, "b": None}}, 200, Fault.UNKNOWN, False),
    ]
    async with toolset(tools, error="{{ body.problem | default(none) }}") as use:
        for tool, body, status, fault, down in cases:
            api.answer(body, status)
            failure = await failure_of(use(tool))
            assert (failure.fault, isinstance(failure, Unreachable)) == (fault, down), (tool, status)
    assert len(api.seen) == len(cases)

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with toolset(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}") as use:
            assert isinstance(await failure_of(use("post")), Unreachable)


async def test_a_write_to_an_api_that_has_moved_is_still_a_write(toolset, api):
    async with toolset() as use:
        api.answer(status=301, location="/b")
        await use("post")
    assert [it.line for it in api.seen] == ["POST /a", "POST /b"]
