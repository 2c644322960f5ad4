import pytest

from tests.reconciler.plans import agent, between, documents, widened

GET = "{allow: http.get, where: {host: %s}}"
HOOK = "{kind: Trigger, name: hook, agent: a, message: %s, webhook: {%s}}"
SIGNED = "verify: github, secret: ONE"
MODEL = "{kind: Model, name: m, model: openai/x, %s}"
TWO = "[fs.read, fs.write]"


@pytest.mark.parametrize(
    ("strict", "loose", "tool", "reason"),
    [
        ("", "{allow: fs.read}", "fs.read", "newly allowed"),
        ("{allow: fs.read, where: {path: a/*}}", "{allow: fs.read, where: {path: a/**}}", "fs.read", "more arguments"),
        ("{allow: fs.read, where: {path: a/*}}", "{allow: fs.read}", "fs.read", "more arguments"),
        (GET % "x.com", GET % "[x.com, y.com]", "http.get", "more arguments"),
        ("{allow: fs.*}, {deny: fs.write}", "{allow: fs.*}", "fs.write", "no longer denied"),
        (
            "{allow: fs.read}, {deny: fs.read, where: {path: [a, b]}}",
            "{allow: fs.read}, {deny: fs.read, where: {path: a}}",
            "fs.read",
            "denied for fewer arguments",
        ),
        ("{allow: fs.write, approval: required}", "{allow: fs.write}", "fs.write", "no longer needs approval"),
        (
            "{allow: fs.write, approval: required, expires: 1h}",
            "{allow: fs.write, approval: required}",
            "fs.write",
            "stays open for longer",
        ),
        ("{allow: fs.write, limit: 5/day}", "{allow: fs.write}", "fs.write", "no longer limited to 5/day"),
        ("{allow: fs.write, limit: 5/day}", "{allow: fs.write, limit: 6/day}", "fs.write", "no longer limited"),
        ("{allow: fs.write, limit: 5/day}", "{allow: fs.write, limit: 5/hour}", "fs.write", "no longer limited"),
    ],
)
def test_a_looser_rule_widens_and_the_way_back_narrows(project, strict, loose, tool, reason):
    found = widened(between(project, agent(strict), agent(loose)))
    assert list(found) == [("a", tool)]
    assert reason in found["a", tool]
    back = between(project, agent(loose), agent(strict))
    assert not back.widens
    assert [(it.tool, it.change) for it in back.permissions] == [(tool, "narrowed")]


def test_a_limit_that_tools_shared_is_looser_once_each_has_its_own(project):
    apart = "{allow: fs.read, limit: 5/day}, {allow: fs.write, limit: 5/day}"
    assert between(project, agent(f"{{allow: {TWO}, limit: 5/day}}"), agent(apart)).widens


def test_naming_a_host_exactly_widens_because_it_may_then_be_private(project):
    plan = between(project, agent(GET % "'*.x.com'"), agent(GET % "wiki.x.com"))
    assert widened(plan) == {("a", "http.get"): "wiki.x.com may now be a private address"}


def test_moving_rules_into_a_grant_changes_no_permission(project):
    after = documents(agent("files"), "{kind: Grant, name: files, rules: [{allow: fs.write}, {allow: fs.read}]}")
    assert between(project, agent(f"{{allow: {TWO}}}"), after).permissions == []


def test_a_change_to_a_grant_is_traced_to_every_agent_that_it_reaches(project):
    def version(tool):
        return documents(
            agent("{allow: agent.b}"),
            agent("{allow: agent.c}", "b"),
            agent("files", "c"),
            agent("{allow: agent.c}, {deny: fs.write}", "guarded"),
            agent("", "apart"),
            f"{{kind: Grant, name: files, rules: [{{allow: {tool}}}]}}",
        )

    plan = between(project, version("fs.read"), version(TWO))
    assert {it.agent: (it.tool, it.path) for it in plan.permissions} == {
        "a": ("fs.write", ["a", "agent.b", "agent.c", "Grant files"]),
        "b": ("fs.write", ["b", "agent.c", "Grant files"]),
        "c": ("fs.write", ["c", "Grant files"]),
    }


def test_calling_an_agent_brings_its_rights_within_reach(project):
    apart, joined = (documents(agent(it), agent("{allow: fs.write}", "b")) for it in ("", "{allow: agent.b}"))
    assert set(widened(between(project, apart, joined))) == {("a", "agent.b"), ("a", "fs.write")}
    assert {it.tool for it in between(project, joined, apart).permissions} == {"agent.b", "fs.write"}


def test_a_new_right_names_the_skills_that_use_it(project):
    skill = "{kind: Skill, name: s, steps: {r: {tool: fs.read, with: {path: a}}}}"
    plan = between(project, agent(), documents(agent("{allow: fs.read}", more="skills: [s]"), skill))
    assert {it.tool: it.skills for it in plan.permissions} == {"fs.read": ["s"], "skill.s": []}


def test_a_glob_widens_when_a_new_tool_falls_under_it(project):
    before = documents(agent("{allow: 'agent.x*'}"), agent("", "x1"))
    assert list(widened(between(project, before, documents(before, agent("", "x2"))))) == [("a", "agent.x2")]


def test_a_skill_that_changes_how_its_inputs_are_matched_widens(project):
    def version(schema):
        skill = f"{{kind: Skill, name: s, inputs: {{file: {schema}}}, steps: {{v: {{value: 1}}}}}}"
        return documents(agent("{allow: skill.s, where: {file: docs/*}}"), skill)

    plan = between(project, version("{type: string, format: path}"), version("string"))
    assert "matched differently" in widened(plan)["a", "skill.s"]


def test_a_rename_changes_no_permission(project):
    before = documents(agent("{allow: agent.b}"), agent("{allow: fs.read}", "b"))
    after = documents(agent("{allow: agent.c}"), agent("{allow: fs.read}", "c", "renamed_from: b"))
    assert between(project, before, after).permissions == []


def test_a_rename_out_from_under_a_deny_widens(project):
    caller = agent("{allow: agent.*}, {deny: 'agent.admin*'}")
    before = documents(caller, agent("", "admin0"), agent("{allow: fs.write}", "admin1"))
    after = documents(caller, agent("", "admin0"), agent("{allow: fs.write}", "b", "renamed_from: admin1"))
    assert set(widened(between(project, before, after))) == {("a", "agent.b"), ("a", "fs.write")}


@pytest.mark.parametrize(
    ("low", "high"), [("usd: 1", "usd: 2"), ("tokens: 5", ""), ("steps: 5", "steps: 6"), ("time: 9m", "time: 1h")]
)
def test_a_raised_budget_widens(project, low, high):
    before, after = (agent(more=f"budget: {{{it}}}") for it in (low, high))
    assert widened(between(project, before, after)) == {("a", f"budget.{low.partition(':')[0]}"): "raised"}
    assert not between(project, after, before).widens


def test_another_workspace_widens(project):
    before, after = (agent("{allow: fs.read}", more=f"workspace: {it}") for it in ("docs", "."))
    assert list(widened(between(project, before, after))) == [("a", "workspace")]


@pytest.mark.parametrize(
    ("before", "after", "widens"),
    [
        (("hi", SIGNED), ("hi", "verify: none"), True),
        (("hi", SIGNED), ("hi", "verify: github, secret: TWO"), True),
        (("hi", "verify: none"), ("other", "verify: none"), True),
        (("hi", "verify: none"), ("hi", SIGNED), False),
        (("hi", SIGNED), ("other", SIGNED), False),
    ],
)
def test_a_weaker_webhook_check_widens(project, before, after, widens):
    assert between(project, documents(agent(), HOOK % before), documents(agent(), HOOK % after)).widens == widens


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("secret: KEY", "secret: KEY, base_url: 'https://b.test'", "KEY is sent to a new address"),
        ("base_url: 'https://a.test'", "base_url: 'https://a.test', secret: KEY", "KEY is sent to a new address"),
        ("base_url: 'https://a.test'", "base_url: 'https://b.test'", "prompts are sent to a new address"),
        (None, "base_url: 'https://b.test'", "prompts are sent to a new address"),
        ("secret: KEY", "secret: KEY, params: {temperature: 0}", None),
    ],
)
def test_a_new_model_address_widens(project, before, after, reason):
    plan = between(project, documents(agent(), MODEL % before if before else ""), documents(agent(), MODEL % after))
    assert widened(plan).get((None, "Model m")) == reason


def test_the_digest_names_one_permission_diff_whatever_else_changes(project):
    def digest(grants, more=""):
        return between(project, agent(), agent(grants, more=more)).permissions_digest

    assert digest(GET % "x.com") == digest(GET % "x.com", "instructions: Other.")
    assert digest(GET % "x.com") != digest(GET % "y.com")
