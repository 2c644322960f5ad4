"""Signing in, and what a cookie is and is not good for."""

import asyncio
import logging
import subprocess
import sys
from contextlib import AsyncExitStack

import httpx
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from agentsd.api.sign_in import sign_in_link
from agentsd.service import sessions
from agentsd.tools.sources.remote_protocol import PATH
from tests.support.hosted import hosted
from tests.support.sandbox import PATIENCE

AGENT = "{kind: Agent, name: confidential, skills: [s]}\n---\n{kind: Skill, name: s, steps: {one: {value: 1}}}"
RUN = {"agent": "confidential", "skill": "s"}


@pytest.fixture
async def served(project):
    """The platform, a client with the server's token, and one with no credentials."""
    async with (
        hosted(project, AGENT) as (platform, api),
        httpx.AsyncClient(base_url=api.base_url, timeout=PATIENCE, trust_env=False) as visitor,
    ):
        yield platform, api, visitor


async def sign_in(visitor, secret, **headers):
    """Gives the header that goes with the cookie. The visitor sends it from now on."""
    proof = {"x-session-proof": (await visitor.post("/ui/sign-in", content=secret, headers=headers)).json()["proof"]}
    visitor.headers.update(proof)
    return proof


async def link_of(api):
    return (await api.post("/ui/links")).json()["path"].removeprefix("/ui/sign-in#link=")


async def test_a_stranger_sees_only_the_form_and_a_link_works_once_and_briefly(served, monkeypatch, caplog):
    _, api, visitor = served
    caplog.set_level(logging.DEBUG, "agentsd")
    answers = [await visitor.get(it) for it in ("/", "/ui/agents/confidential", "/ui/nothing", "/ui/export/runs.csv")]
    assert {(it.status_code, it.text) for it in answers} == {(401, answers[0].text)}
    assert 'type="password"' in answers[0].text
    assert (await visitor.post("/ui/links")).status_code == 401
    assert (await visitor.post("/ui/sign-in", content="x" * 5000)).status_code == 413

    link, late = await link_of(api), await link_of(api)
    assert (await visitor.get("/api/v1/runs", headers={"authorization": f"Bearer {link}"})).status_code == 401
    answer = await visitor.post("/ui/sign-in", content=link)
    assert all(it in answer.headers["set-cookie"] for it in ("HttpOnly", "SameSite=lax"))
    assert "Secure" not in answer.headers["set-cookie"]
    visitor.headers["x-session-proof"] = answer.json()["proof"]
    assert "confidential" in (await visitor.get("/ui/agents")).text
    assert (await visitor.post("/ui/sign-in", content=link)).status_code == 401
    assert link not in caplog.text + (await api.get("/api/v1/timeline")).text

    later = sessions.time.time() + sessions.LINK_SECONDS
    with monkeypatch.context() as patch:
        patch.setattr(sessions, "time", type("Clock", (), {"time": lambda: later}))
        assert (await visitor.post("/ui/sign-in", content=late)).status_code == 401
    behind_tls = await visitor.post("/ui/sign-in", content=await link_of(api), headers={"origin": "https://a.test"})
    assert "Secure" in behind_tls.headers["set-cookie"]


async def test_a_cookie_alone_reads_and_changes_nothing_and_a_session_opens_nothing_else(served):
    _, api, visitor = served
    token = api.headers["authorization"].split()[1]
    proof = await sign_in(visitor, token)
    [(name, cookie)] = visitor.cookies.items()
    assert token not in cookie
    assert proof["x-session-proof"] not in (await visitor.get("/")).text

    del visitor.headers["x-session-proof"]
    for path in ("/", "/ui/agents/confidential", "/ui/nothing", "/ui/export/runs.csv"):
        assert (await visitor.get(path)).text == '<!doctype html>\n<script src="/ui/static/open.js"></script>'
        assert (await visitor.get(path, headers={"x-session-proof": cookie})).status_code == 401
    for path in ("/api/v1/runs", "/api/v1/logs/events"):
        assert (await visitor.get(path)).status_code == 401

    for headers in ({}, {"x-session-proof": cookie}, {"origin": str(api.base_url), "sec-fetch-site": "same-origin"}):
        assert (await visitor.post("/api/v1/runs", json=RUN, headers=headers)).status_code == 401
    another_port = {"sec-fetch-site": "same-site", "sec-fetch-dest": "empty"}
    assert (await visitor.post("/api/v1/runs", json=RUN, headers=proof | another_port)).status_code == 403
    assert (await visitor.get("/api/v1/runs", headers=another_port)).status_code == 403
    assert (await visitor.post("/ui/sign-in", content=token, headers=another_port)).status_code == 403
    assert (await visitor.get("/", headers=another_port | {"sec-fetch-dest": "document"})).status_code == 200
    assert (await api.get("/api/v1/runs")).json() == []

    assert (await visitor.post("/ui/links", headers=proof)).status_code == 403
    for path in ("/metrics", "/mcp", "/v1/models"):
        assert (await visitor.get(path, headers=proof)).status_code == 401
    assert (await api.get("/", headers={"authorization": f"Bearer {cookie}"})).status_code == 401
    with pytest.raises(InvalidStatus, match="401"):
        address = f"ws://127.0.0.1:{api.base_url.port}{PATH.format(toolset='t')}"
        await connect(address, additional_headers={"cookie": f"{name}={cookie}"}, proxy=None)


@pytest.mark.parametrize("ending", ["revoked", "signed out"])
async def test_a_session_has_its_tokens_name_and_scopes_and_ends_with_its_streams(served, ending):
    platform, _, visitor = served
    proof = await sign_in(visitor, (await platform.tokens.create("ada", ["read", "run"])).secret)
    assert (await visitor.post("/api/v1/runs", json=RUN, headers=proof)).json()["by"] == "ada"
    assert (await visitor.post("/api/v1/revisions/1/rollback", headers=proof)).status_code == 403
    assert (await visitor.get("/ui/chat?agent=@host")).status_code == 403

    cookies = dict(visitor.cookies)
    async with visitor.stream("GET", "/api/v1/logs/events") as stream, asyncio.timeout(PATIENCE):
        await (platform.tokens.revoke("ada") if ending == "revoked" else visitor.post("/ui/sign-out", headers=proof))
        await stream.aread()
    visitor.cookies = cookies
    assert (await visitor.get("/")).status_code == 401


async def test_a_page_needs_the_scope_of_its_operations(served):
    platform, _, visitor = served
    await sign_in(visitor, (await platform.tokens.create("phone", ["approve"])).secret)
    assert (await visitor.get("/", follow_redirects=True)).url.path == "/ui/approvals"
    for path in ("runs", "agents/confidential", "memory", "changes", "chat", "report", "export/timeline.json"):
        assert (await visitor.get(f"/ui/{path}")).status_code == 403


async def test_the_command_finds_the_server_here_or_elsewhere(served, project):
    platform, api, visitor = served
    elsewhere = {"PLATFORM_TOKEN": (await platform.tokens.create("ada", ["read"])).secret}
    for name, options, env in (("root", (), None), ("ada", ("--server", api.base_url), elsewhere)):
        link = (await asyncio.to_thread(project.cli, *options, "ui", "--no-browser", env=env)).stdout.strip()
        await sign_in(visitor, link.removeprefix(f"{api.base_url}/ui/sign-in#link="))
        assert f"<b>{name}</b>" in (await visitor.get("/")).text


async def test_the_link_is_found_among_the_other_ports_of_the_servers_process(served, project):
    platform, api, _ = served
    async with AsyncExitStack() as stack:
        for _ in range(20):
            await stack.enter_async_context(await asyncio.start_server(lambda _, it: it.close(), "127.0.0.1"))
        assert (await sign_in_link(platform, project.root)).startswith(f"{api.base_url}/ui/sign-in#link=")


def test_the_command_says_how_to_start_a_server(project):
    assert "`platform serve`" in project.cli("ui", code=1).stderr


def test_a_server_imports_no_page_until_one_is_asked_for():
    check = "import sys, agentsd.server.app; print(*(it for it in sys.modules if '.dashboard.' in it))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).split() == [
        "agentsd.server.dashboard.routes"
    ]
