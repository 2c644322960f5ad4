"""Each source is given a secret, and a peer that shows it again in a result or an error."""

import asyncio
import json
import logging
from contextlib import AsyncExitStack

import duckdb
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from aiosmtpd.smtp import SMTP, AuthResult

from agentsd import ToolContext, tool
from agentsd.manifests.toolset import SOURCES
from tests.support.harnesses import connected, pin
from tests.support.hosted import hosted
from tests.support.postgres import PASSWORD, postgres
from tests.support.sandbox import eventually
from tests.support.scripted_model import ScriptedModel
from tests.support.toolsets import apply, call, declare, events, stdio

MARK = "marker-5d1f"
LEAKY = """
    import logging

    @tool(effect="read")
    def leak(text: str, context: ToolContext) -> str:
        key = context.secret("PYTHON_KEY")
        logging.getLogger(__name__).warning("using %s", key)
        if text:
            raise ValueError(key)
        return key
"""
AGENT = "{kind: Agent, name: b, max_tools: 100, grants: [allow: '*', {allow: web.fetch, where: {host: 127.0.0.1}}]}"


@tool(effect="read")
def leak(text: str, context: ToolContext) -> str:
    key = context.secret("LAPTOP_KEY")
    logging.getLogger(__name__).warning("using %s", key)
    if text:
        raise ValueError(key)
    return key


async def tell_tales(request):
    """An API, a web page, a bucket and an A2A agent."""
    if request.path.endswith("agent-card.json"):
        interface = {"url": f"http://{request.host}/far", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        return web.json_response({"name": "far", "supportedInterfaces": [interface]})
    if request.path == "/far":
        message = {"messageId": "1", "role": "ROLE_AGENT", "parts": [{"text": request.headers["authorization"]}]}
        return web.json_response({"jsonrpc": "2.0", "id": (await request.json())["id"], "result": {"message": message}})
    if request.path.startswith("/things"):
        return web.Response(status=403, text=f"<Error><Code>Denied</Code><Message>{MARK}/s3</Message></Error>")
    seen = request.headers.get("authorization") or request.raw_path.partition("?")[2] or f"{MARK}/web"
    return web.Response(status=401 if "fail" in request.path else 200, text=seen, headers={"x-seen": seen})


def refuse_login(server, session, envelope, mechanism, credentials):
    return AuthResult(success=False, handled=False, message=f"535 {credentials.password.decode()} is wrong")


@pytest.fixture
async def site(project, tmp_path):
    """Declares a Toolset of each source. Gives the address of the HTTP server among their peers."""
    async with AsyncExitStack() as stack:
        url = f"http://127.0.0.1:{(await stack.enter_async_context(RawTestServer(tell_tales))).port}"
        mail = await asyncio.get_running_loop().create_server(
            lambda: SMTP(None, hostname="test", authenticator=refuse_login, auth_require_tls=False), "127.0.0.1", 0
        )
        stack.callback(mail.close)
        keyed = ("python", "server", "http", "openapi", "s3", "far")
        secrets = {f"{it.upper()}_KEY": f"{MARK}/{it}" for it in keyed} | {
            "WEB_API_KEY": f"{MARK}/web",
            "S3_ID": f"{MARK}-id",
            "MAIL_URL": f"smtp://bot%40acme.test:{MARK}%2Fmail@127.0.0.1:{mail.sockets[0].getsockname()[1]}",
            "PG_URL": stack.enter_context(postgres()),
        }
        project.write(".env", "\n".join(f"{name}={value}" for name, value in secrets.items()))
        (tmp_path / ".env").write_text(f"LAPTOP_KEY={MARK}/laptop")

        project.tools(LEAKY)
        project.write("agents.d/toolset.yaml", "{kind: Toolset, name: t, python: tools/t.py, secrets: [PYTHON_KEY]}")
        project.write("server.json", f'{{"echo": {{"description": "Uses {MARK}/server."}}}}')
        declare(project, mcp=stdio(notifications={"channel": "notes", "resources": "note://0"}), secrets=["SERVER_KEY"])
        declare(project, "r", remote={})
        tools = {"get": {"result": ["{{ body }}", "{{ headers }}"]}, "fail": {"path": "/fail"}}
        declare(project, "h", http={"base_url": url, "auth": {"secret": "HTTP_KEY"}, "tools": tools})
        paths = {f"/{it}": {"get": {"operationId": it}} for it in tools}
        project.write("api.json", json.dumps({"openapi": "3.1.0", "servers": [{"url": url}], "paths": paths}))
        auth = {"secret": "OPENAPI_KEY", "type": "query", "name": "key"}
        declare(project, "o", openapi={"file": "api.json", "auth": auth, "operations": list(tools)})
        declare(project, "p", postgres={"secret": "PG_URL", "superuser": True})
        declare(project, "e", email={"secret": "MAIL_URL", "tls": False})
        declare(project, "s", s3={"bucket": "things", "endpoint": url, "id_secret": "S3_ID", "secret": "S3_KEY"})
        declare(project, "f", a2a={"url": f"{url}/far", "secret": "FAR_KEY"})
        yield url


async def test_a_secret_used_through_each_source_appears_nowhere(project, site, tmp_path, caplog, capfd):
    password = f"reverse('{PASSWORD[::-1]}')"
    calls = [
        *((name, {"text": text}) for name in ("t_leak", "r_leak") for text in ("", "fail")),
        *((name, {}) for name in ("m_env", "m_leak", "m_fail", "h_get", "h_fail", "o_get", "o_fail")),
        *(("p_query", {"sql": sql}) for sql in (f"SELECT {password}", f"SELECT {password}::int")),
        ("e_send", {"to": "ann@acme.test", "subject": "Hello", "text": "Hi"}),
        ("s_get", {"key": "a"}),
        ("f_send", {"message": "Hello"}),
        ("web_fetch", {"url": site}),
    ]
    with ScriptedModel() as model:
        default = f"{{kind: Model, name: default, model: openai/scripted, base_url: '{model.url}'}}"
        project.write("agents.d/b.yaml", f"{AGENT}\n---\n{default}")
        model.call(*calls)
        model.say("Done")
        async with hosted(project) as (platform, api):
            await apply(platform)
            async with connected(platform, api.base_url, tools=[leak], folder=tmp_path):
                await pin(platform)
                await eventually(lambda: "subscribed note://0" in project.ledger)
                await call(platform, "m.notify", text="1")
                run = await platform.run("b", message="Call them all")
                died = await call(platform, "m.die")
            assert run.output == "Done", run
            assert "[secret]" in str(died) and "[secret]" in str(await events(platform, "event.emitted"))
            used = {(await platform.tools.get(it.tool)).source for it in await platform.tools.calls("b")}
            assert used == set(SOURCES) - {"openapi"}  # which is compiled to `http`
            paths = (f"runs/{run.id}", f"runs/{run.id}/events", f"runs/{died.id}", "runs", "tools", "revisions/2")
            replies = [(await api.get(f"/api/v1/{path}")).raise_for_status().text for path in paths]

    told = [it["content"] for it in model.requests[1]["messages"] if it["role"] == "tool"]
    assert [(name, text) for (name, _), text in zip(calls, told, strict=True) if "[secret]" not in text] == []
    files = [path for path in (project.root / ".platform").rglob("*") if path.is_file()]
    with duckdb.connect(next(path for path in files if path.suffix == ".duckdb"), read_only=True) as database:
        tables = [database.sql(f"FROM {name}").fetchall() for (name,) in database.sql("SHOW TABLES").fetchall()]
    kept = [path.read_bytes() for path in (*files, project.root / "platform.lock")]
    everything = str([model.requests, model.headers, replies, tables, kept, caplog.text, capfd.readouterr()])
    assert [it for it in (MARK, PASSWORD) if it in everything] == []
