"""Every bundled `http` tool, against a loopback server that answers as the service's docs say."""

import json
import re
from pathlib import Path

import pytest

from agentsd.contracts.errors import Failure, Fault
from agentsd.manifests.yaml import parse
from tests.support.web_api import TOKEN, http_tools, web_api

BOT = {"User-Agent": "DiscordBot (agentsd, 1)"}
HEADERS = {
    "github": {"Authorization": f"Bearer {TOKEN}", "X-GitHub-Api-Version": "2026-03-10"},
    "slack": {"Authorization": f"Bearer {TOKEN}"},
    "discord": {"Authorization": f"Bot {TOKEN}", **BOT},
    "discord_webhook": {"Authorization": None, **BOT},
    "notion": {"Authorization": f"Bearer {TOKEN}", "Notion-Version": "2026-03-11"},
    "linear": {"Authorization": TOKEN},
}


@pytest.mark.parametrize("service", HEADERS)
async def test_each_tool_sends_what_its_service_documents(project, service):
    exchanges = parse(service, (Path(__file__).parent / "exchanges" / f"{service}.yaml").read_text("utf-8"))[0].data
    async with web_api() as api:
        is_hook = service == "discord_webhook"
        address = "{}" if is_hook else f"{{base_url: '{api.url}'}}"
        secret = f"{api.url}/webhooks/1/marker-token-of-the-hook" if is_hook else TOKEN
        manifest = f"{{kind: Toolset, name: {service}, extends: {service}, http: {address}}}"
        async with http_tools(project, manifest, secret) as use:
            assert {it["tool"] for it in exchanges if "result" in it} == use.specs.keys()
            for name, spec in use.specs.items():
                assert (spec.effect == "read") == name.startswith(("get", "list", "search", "read", "query")), name
            for exchange in exchanges:
                await _exchange(api, use, exchange, HEADERS[service])


async def _exchange(api, use, exchange, headers):
    api.seen.clear()
    api.answers.clear()
    api.answer(exchange.get("answer"), exchange.get("status", 200))
    try:
        assert await use(exchange["tool"], **exchange["with"]) == exchange["result"]
    except Failure as failure:
        assert re.search(exchange.get("fails", "^$"), f"{failure.fault}: {failure}"), exchange["tool"]
    assert [it.line for it in api.seen] == ([exchange["request"]] if "request" in exchange else [])
    for sent in api.seen:
        body = sent.body["variables"] if sent.line == "POST /" else sent.body
        assert (dict(sent.query), body) == (exchange.get("query", {}), exchange.get("body")), exchange["tool"]
        wanted = headers | exchange.get("headers", {})
        assert {name: sent.headers.get(name) for name in wanted} == wanted


def pointed(service, api):
    return f"{{kind: Toolset, name: {service}, extends: {service}, http: {{base_url: '{api.url}'}}}}"


async def test_a_rate_limit_of_linear_is_waited_out_unless_a_part_was_done(project):
    limited = {"errors": [{"message": "Rate limit exceeded", "extensions": {"code": "RATELIMITED"}}]}
    made = {"data": {"commentCreate": {"success": True, "comment": {"id": "c", "url": "u"}}}}
    async with web_api() as api, http_tools(project, pointed("linear", api)) as use:
        api.answer(limited, 400, retry_after=0).answer(made)
        assert await use("add_comment", issue="ENG-1", body="B") == {"id": "c", "url": "u"}
        api.answer(limited, 400, retry_after=3600).answer(limited | made, retry_after=0)
        for problem in ("rate limited; try again in 3600s", "add_comment failed"):
            with pytest.raises(Failure, match=problem):
                await use("add_comment", issue="ENG-1", body="B")
    assert len(api.seen) == 4


async def test_linear_names_no_pause_so_none_is_reported(project, monkeypatch):
    monkeypatch.setattr("agentsd.tools.sources.http._PATIENCE", 0)
    limited = {"errors": [{"message": "Only 5000 requests an hour", "extensions": {"code": "RATELIMITED"}}]}
    async with web_api() as api, http_tools(project, pointed("linear", api)) as use:
        api.answer(limited, 400, x_ratelimit_requests_remaining=0, x_ratelimit_requests_reset=2_000_000_000_000)
        with pytest.raises(Failure, match=r"rate limited; try again later: .*Only 5000 requests an hour") as raised:
            await use("add_comment", issue="ENG-1", body="B")
    assert raised.value.fault is Fault.ERROR


async def test_a_slack_edit_holds_a_tenth_of_a_new_message(project):
    async with web_api() as api, http_tools(project, pointed("slack", api)) as use:
        texts = [use.specs[it].input["properties"]["text"] for it in ("send_message", "update_message")]
    assert [it["maxLength"] for it in texts] == [40_000, 4000]


async def test_the_first_message_of_a_slack_thread_is_listed_once(project):
    async with web_api() as api, http_tools(project, pointed("slack", api)) as use:
        for reply, cursor in (("2", "more"), ("3", "")):
            messages = [{"ts": "1"}, {"ts": reply}]
            api.answer({"ok": True, "messages": messages, "response_metadata": {"next_cursor": cursor}})
        thread = await use("get_thread", channel="C1", ts="1", limit=3)
    assert ([it["ts"] for it in thread["items"]], thread["truncated"]) == (["1", "2", "3"], False)


async def test_a_project_may_let_its_messages_ping_everyone(project):
    async with web_api() as api:
        source = {"base_url": api.url, "vars": {"ping_everyone": True}}
        manifest = json.dumps({"kind": "Toolset", "name": "loud", "extends": "slack", "http": source})
        async with http_tools(project, manifest) as use:
            api.answer({"ok": True, "channel": "C1", "ts": "1"})
            await use("send_message", channel="C1", text="<!here>")
    assert api.seen[0].body["text"] == "<!here>"


async def test_no_spelling_of_a_repository_gets_past_a_deny_and_no_state_holds_the_token(project, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    async with web_api() as api:
        manifests = f"""
            {{kind: Toolset, name: github, extends: github, http: {{base_url: '{api.url}'}}}}
            ---
            kind: Agent
            name: a
            skills: [label]
            grants: [{{allow: github.add_labels}}, {{deny: "github.*", where: {{repo: acme/private}}}}]
            ---
            kind: Skill
            name: label
            inputs: {{repo: string}}
            steps:
              add: {{tool: github.add_labels, with: {{repo: "{{{{ inputs.repo }}}}", number: 7, labels: [bug]}}}}
        """
        async with project.applied(manifests) as platform:
            api.answer([{"name": "bug"}]).answer({"message": f"Bad credentials {TOKEN}"}, 401)
            repos = ("Acme/Open", "ACME/Private", "acme/open")
            done, denied, refused = [await platform.run("a", skill="label", inputs={"repo": it}) for it in repos]
    assert (done.output, len(api.seen)) == ({"labels": ["bug"]}, 2)
    assert "is denied" in denied.error
    assert "Bad credentials" in refused.error and TOKEN not in refused.error
    state = [path for path in (project.root / ".platform").rglob("*") if path.is_file()]
    assert state and not any(TOKEN.encode() in path.read_bytes() for path in state)


async def test_what_a_service_cut_short_is_not_taken_for_whole(project):
    row = {"object": "page", "id": "r", "url": "u"}
    row["properties"] = {"Tasks": {"type": "relation", "relation": [{"id": "t"}], "has_more": True}}
    async with web_api() as api:
        async with http_tools(project, pointed("github", api)) as use:
            api.answer({"total_count": 0, "incomplete_results": True, "items": []})
            assert await use("search_code", repo="a/b", query="x") == {"items": [], "truncated": True}
        async with http_tools(project, pointed("notion", api)) as use:
            api.answer({"results": [row], "has_more": False, "request_status": {"type": "incomplete"}})
            found = await use("query_data_source", data_source="a" * 32)
    assert (found["truncated"], found["items"][0]["properties"]) == (
        True,
        {"Tasks": {"first": ["t"], "truncated": True}},
    )
