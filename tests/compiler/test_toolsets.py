"""Bundled Toolsets, and what `validate` says of `http` ones."""

import pytest

from agentsd import bundled
from tests.compiler.checking import at_caret, compiled, only_problem, problems
from tests.reconciler.plans import between, documents

AGENT = "{{kind: Agent, name: a, grants: [{}]}}"
READS_ISSUE = """
    {kind: Skill, name: s, steps: {a: {tool: linear.get_issue, with: {issue: A-1}}}, output: '{{ steps.a.titel }}'}
"""
HTTP = "kind: Toolset\nname: t\nhttp:\n  base_url: https://api.test\n  tools:\n    one: {}\n"


@pytest.mark.parametrize(
    ("manifest", "joined"),
    [
        (AGENT.format("allow: slack.send_message"), ["slack"]),
        ("{kind: Grant, name: g, rules: [allow: 'linear.*']}", ["linear"]),
        ("{kind: Skill, name: s, steps: {a: {tool: linear.list_teams}}}", ["linear"]),
        ("{kind: Skill, name: s, steps: {a: {agent_loop: Go, tools: 'discord.*'}}}", ["discord"]),
        (AGENT.format("allow: '*'"), []),
        (AGENT.format("allow: '*', deny: slack.send_message"), []),
    ],
)
def test_a_bundled_toolset_joins_when_it_is_named(project, manifest, joined):
    for _ in ("cold", "cached"):
        result = compiled(project, manifest)
        assert (list(result.revision.toolsets), result.warnings) == (joined, [])


def test_every_bundled_toolset_passes_the_checks_of_a_projects_own(project):
    manifests = (f"{{kind: Toolset, name: own-{name}, extends: {name}}}" for name in bundled.names())
    assert problems(project, "\n---\n".join(manifests)) == []


def test_a_projects_own_toolset_takes_the_name_and_may_extend_the_bundled_one(project):
    revision = compiled(
        project,
        """
        {kind: Agent, name: a, grants: [allow: 'slack.*']}
        ---
        kind: Toolset
        name: slack
        extends: slack
        http:
          auth: {secret: OTHER_TOKEN}
          tools: {get_user: null, whoami: {path: /auth.test}, get_thread: {pages: {limit: 5}}}
        """,
    ).revision
    tools = revision.toolsets.resources["slack"].tools
    assert {"slack.whoami", "slack.send_message"} <= tools.keys() and "slack.get_user" not in tools
    assert tools["slack.get_thread"].input["properties"]["limit"]["default"] == 5
    assert list(revision.secret_names()) == ["OTHER_TOKEN"]


async def test_a_plan_shows_a_bundled_toolset_arrive_and_change_and_misses_only_its_secret(project, monkeypatch):
    monkeypatch.delenv("DISCORD_WEBHOOK_URL", raising=False)
    project.manifests(AGENT.format("allow: discord_webhook.send_message, deny: 'discord.*'"))
    async with project.open() as platform:
        plan = await platform.plan()
        (arrival,) = (it for it in plan.changes if it.kind == "Toolset")
        assert (arrival.action, list(plan.impact.missing_secrets)) == ("create", ["DISCORD_WEBHOOK_URL"])
        assert {it.path: it.after for it in arrival.fields} == {"extends": "discord_webhook"}
        await platform.apply(plan)
        changed = (
            "{kind: Toolset, name: discord_webhook, extends: discord_webhook, http: {vars: {ping_everyone: true}}}"
        )
        project.write("agents.d/hook.yaml", changed)
        plan = await platform.plan()
    assert ([it.path for it in plan.changes[0].fields], plan.widens) == (["http.vars.ping_everyone"], True)


def test_a_new_toolset_is_shown_by_what_its_author_wrote(project):
    agent = AGENT.format("{allow: web.fetch, where: {host: a.test}}, {allow: 'files.*', where: {key: a/**}}")
    files = "{kind: Toolset, name: files, extends: s3, s3: {bucket: things}}"
    ghe = """{kind: Toolset, name: ghe, extends: github,
        http: {base_url: 'https://ghe.test', tools: {put_file: null, ping: {path: /zen}, get_repo: {effect: write}}}}"""
    plan = between(project, AGENT.format(""), documents(agent, files, ghe))
    shown = {it.name: {at.path: at.after for at in it.fields} for it in plan.changes if it.kind == "Toolset"}
    assert shown == {
        "web": {"extends": "web"},
        "files": {"extends": "s3", "s3.bucket": "things"},
        "ghe": {
            "extends": "github",
            "http.base_url": "https://ghe.test",
            "http.tools.get_repo.effect": "write",
            "http.tools.ping": "GET /zen (read)",
            "http.tools.put_file": None,
        },
    }
    assert {it.reason for it in plan.permissions if it.tool} == {"newly allowed"}


def test_a_var_that_a_request_reads_is_part_of_the_source(project):
    digests = set()
    for team in ("a", "b"):
        project.write("platform.yaml", f"vars: {{team: {team}}}")
        revision = compiled(
            project, HTTP.format("{path: '/{{ vars.team }}/{{ inputs.n }}', inputs: {n: integer}}")
        ).revision
        digests.add(revision.toolsets.resources["t"].source_digest)
    assert len(digests) == 2


@pytest.mark.parametrize(
    ("manifest", "caret", "words"),
    [
        (AGENT.format("allow: githb.add_labels"), "githb", "did you mean 'github.add_labels'?"),
        (AGENT.format("deny: slack.send_mesage"), "slack", "did you mean 'slack.send_message'?"),
        (AGENT.format("{deny: 'github.*', where: {repo: Acme/*}}"), "Acme", "write 'acme/*'"),
        (AGENT.format("{deny: slack.send_message, where: {channel: C1}}"), "channel", "as an id or as a name"),
        ("{kind: Toolset, name: t, extends: githb}", "githb", "did you mean 'github'?"),
        (READS_ISSUE, "steps.a.titel", "did you mean 'title'?"),
        (HTTP.format("{path: '/a/{{ inputs.di }}', inputs: {id: string}}"), "inputs.di", "unknown input 'di'"),
        (HTTP.format("{path: '/a/{{ inputs.id }}', inputs: {id: {default: null}}}"), "{{ inputs", "cannot be optional"),
        (HTTP.format("{path: '/a/{id}'}"), "'/a", "as in /users/{{ inputs.id }}"),
        (HTTP.format("{path: '/a?b=1'}"), "'/a", "under `query`"),
        (HTTP.format("{path: '.other.test/a'}"), "'.other", "starts with '/'"),
        (HTTP.format("{query: {a: '{{ body.a }}'}}"), "body.a", "unknown name 'body'"),
        (HTTP.format("{result: '{{ item.a }}'}"), "item.a", "unknown name 'item'"),
        (HTTP.format("{headers: {X-Api-Key: abc}}"), "***", "name a secret under `auth`"),
        (HTTP.format("{headers: {Host: a}}"), "Host", "cannot be set"),
        (HTTP.format("{graphql: '{ a(b: {{ inputs.b }}) }', inputs: {b: string}}"), "inputs.b", "reads only `vars`"),
        (HTTP.format("{graphql: 'query($id: ID) { a }', inputs: {ib: string}}"), "ib:", "no variable $ib"),
        (HTTP.format("{inputs: {a: {type: strin}}}"), "strin", "not a valid JSON Schema"),
        (HTTP.format("{pages: {key: '{{ item.id ~ itm.id }}'}}"), "itm.id", "did you mean 'item'?"),
        (HTTP.format("{pages: {by: cursor}}"), "pages", "needs `next`"),
        (HTTP.format("{method: POST, pages: {}}"), "one", "`effect: read`"),
        (HTTP.format("{}") + "  headers: {Authorization: abc}", "Authorization", "name a secret under `auth`"),
        (HTTP.format("{}").replace("api.test", "al:pw@api.test"), "https", "no query or credentials"),
        (HTTP.format("{}").replace("api.test", "api.test:99999"), "https", "Port out of range"),
    ],
)
def test_a_mistake_is_reported_where_it_stands(project, manifest, caret, words):
    found = only_problem(project, manifest)
    assert at_caret(found).startswith(caret)
    assert words in f"{found.message} {found.hint}"
