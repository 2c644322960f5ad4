import os
import select
import socket
import sys
import textwrap
from xml.etree import ElementTree

import pytest

from agentsd.manifests.diagnostics import ProjectError
from agentsd.reconciler.project import Project
from agentsd.service.testing.suite import Suite
from tests.support.sandbox import wait_for

TRIAGE = """
    kind: Agent
    name: triage
    workspace: work
    skills: [label, poll]
    grants:
      - {allow: github.add_labels, where: {repo: acme/*}}
      - {allow: [memory.*, fs.*, http.get, human.ask, agent.helper]}
      - {allow: http.post, approval: required}
    ---
    {kind: Agent, name: helper}
    ---
    kind: Skill
    name: label
    inputs: {number: integer, title: string, repo: {type: string, default: Acme/Shop}}
    steps:
      classify:
        llm: "Classify: {{ inputs.title }}"
        schema: {type: object, required: [label], properties: {label: {enum: [bug, question]}}}
      label:
        tool: github.add_labels
        with: {repo: "{{ inputs.repo }}", number: "{{ inputs.number }}", labels: ["{{ steps.classify.label }}"]}
        retry: {attempts: 3, backoff: 1h}
      count: {tool: memory.increment, with: {key: seen}, after: label}
      note: {tool: fs.write, with: {path: last.txt, content: "{{ inputs.title }}"}}
    output: "{{ steps.classify.label }}"
    ---
    kind: Skill
    name: poll
    steps:
      pages: {tool: http.get, each: [a, b], with: {url: "https://example.com/{{ item }}"}, on_error: continue}
    ---
    kind: Trigger
    name: opened
    webhook: {verify: github, secret: NOT_SET}
    when: "{{ event.headers['x-github-event'] == 'issues' }}"
    agent: triage
    skill: label
    with: {number: "{{ event.body.number }}", title: "{{ event.body.title }}"}
"""
LABEL = "agent: triage\nskill: label\ninputs: {number: 7, title: It crashes}\n"
BUG = 'replies: [\'{"label": "bug"}\']\n'
LABELLED = LABEL + BUG + "tools: {github.add_labels: {}}\n"


def write_tests(project, **bodies):
    project.manifests(TRIAGE)
    documents = (f"kind: Test\nname: {name}\n" + "".join(map(textwrap.dedent, parts)) for name, parts in bodies.items())
    project.write("agents.d/tests.yaml", "\n---\n".join(documents))


async def problems(project, **bodies):
    write_tests(project, **bodies)
    return {it.name: "\n".join(it.problems) for it in await (await Suite.load(Project(project.root))).run()}


async def test_tests_pass_on_stand_ins_and_leave_the_project_untouched(project):
    found = await problems(
        project,
        whole=(
            LABELLED,
            """
            memory: {seen: 4}
            expect:
              output: bug
              calls: [fs.write, memory.increment, {tool: github.add_labels, with: {repo: acme/shop, labels: [bug]}}]
              denied: []
              memory: {seen: 5, other: null}
              files: {last.txt: It crashes}
              check: "{{ calls | length == 3 and output is string }}"
            """,
        ),
        retried=(
            LABEL + BUG,
            "stubs: [{tool: github.add_labels, error: Busy, times: 2}, {tool: github.add_labels, result: {}}]",
        ),
        in_doubt=(
            """
            agent: triage
            message: Go
            replies: [{calls: [{tool: http.post, with: {url: "https://example.com"}}]}]
            stubs: [{tool: http.post, error: Lost, unknown: true}]
            decisions: [approve]
            expect: {status: waiting, calls: [http.post]}
            """,
        ),
        denied=(
            LABELLED.replace("number: 7", "number: 7, repo: other/x"),
            "expect: {error: is denied, denied: github.add_labels}",
        ),
        matched=(
            """
            agent: triage
            skill: poll
            stubs:
              - {tool: http.get, with: {url: "https://example.com/b"}, result: {body: "{{ 7*7 }}"}}
              - {tool: http.get, error: Down}
            expect: {output: [null, {body: "{{ 7*7 }}"}]}
            """,
        ),
        delivered=(
            "trigger: opened\nevent: {headers: {X-GitHub-Event: issues}, body: {number: 7, title: Crash}}\n",
            "replies: [{when: Crash, say: {label: bug}}]\ntools: {github.add_labels: {}}\nexpect: {contains: bu}",
        ),
        filtered=("trigger: opened\nevent: {headers: {x-github-event: push}}\nexpect: {status: skipped, calls: []}",),
        loop=(
            """
            agent: triage
            message: Go
            files: {a/b.txt: Hello}
            replies:
              - calls: [{tool: fs.read, with: {path: a/b.txt}}, {tool: http.post, with: {url: "https://example.com"}}]
              - calls: [{tool: agent.helper, with: {message: Help}}, {tool: human.ask, with: {question: Sure}}]
              - Done
            tools: {http.post: {}, agent.helper: Helped, human.ask: "yes"}
            decisions: [approve]
            expect: {output: Done, calls: [fs.read, http.post, agent.helper, human.ask]}
            """,
        ),
    )
    assert found == dict.fromkeys(found, "")
    assert {path.name for path in project.root.iterdir()} == {"agents.d"}


async def test_each_kind_of_failure_says_what_differs(project):
    found = await problems(
        project,
        no_reply=(LABEL,),
        no_result=(LABEL + BUG, "expect: {status: failed}"),
        hidden=("agent: triage\nskill: poll",),
        spare=(LABELLED.replace("']", "', More]"),),
        other_call=(LABEL + BUG, "stubs: [{tool: github.add_labels, with: {number: 8}}]"),
        wrong=(
            LABELLED,
            "expect: {output: question, calls: [fs.write, http.get], memory: {seen: true}, check: '{{ 1 > 2 }}'}",
        ),
        undecided=(
            "agent: triage\nmessage: Go\nreplies: [{calls: [{tool: http.post, with: {url: 'https://example.com'}}]}]",
        ),
    )
    assert "`replies` has no answer for: Classify: It crashes" in found["no_reply"]
    assert "github.add_labels was called" in found["no_result"] and "has no stand-in" in found["no_result"]
    assert "http.get was called" in found["hidden"]
    assert found["spare"] == "of the replies, these were not used: number 2"
    assert '-  "number": 8' in found["other_call"] and '+  "number": 7,' in found["other_call"]
    for line in ("-question", "+bug", "-http.get", '+  "seen": 1', "this is false: {{ 1 > 2 }}"):
        assert line in found["wrong"].splitlines()
    assert found["undecided"] == "the status is waiting, not succeeded: approval of http.post"


async def test_a_python_tool_runs_only_if_it_is_listed_as_real(project):
    project.tools("@tool\ndef one() -> int:\n    return log('one')\n@tool\ndef two() -> int:\n    return log('two')")
    project.write("agents.d/more.yaml", "{kind: Agent, name: a, grants: [{allow: t.*}]}")
    both = "agent: a\nmessage: Go\nreplies: [{calls: [t.one]}, {calls: [t.two]}, Done]\n"
    found = await problems(project, unlisted=(both,), listed=(both, "real: t.*\ntools: {t.two: 9}"))
    assert ("t.one was called" in found["unlisted"], found["listed"], project.ledger) == (True, "", ["one"])
    assert (project.root / "platform.lock").exists() and not (project.root / ".platform").exists()


def test_a_missing_extra_fails_only_the_tests_that_need_it(project):
    project.write("hidden/sitecustomize.py", "import sys\nsys.modules['psycopg'] = None")
    project.write("agents.d/more.yaml", "{kind: Agent, name: a, grants: [{allow: postgres.query}]}")
    query = "replies: [{calls: [{tool: postgres.query, with: {sql: SELECT 1}}]}, Done]\ntools: {postgres.query: {}}"
    write_tests(project, needs=("agent: a\nmessage: Go\n", query), other=(LABELLED,))
    path = os.pathsep.join([str(project.root / "hidden"), *sys.path])
    needs, other = project.cli("test", "--json", env={"PYTHONPATH": path}, code=1).json["tests"]
    assert "agentsd[postgres]" in needs["problems"][0] and other["passed"]


async def test_nothing_reaches_a_server_or_a_real_workspace(project, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        project.write(".env", f"DATABASE_URL=postgresql://u:password@{address}/db\nSMTP_URL=smtp://{address}")
        project.write("docs/a.md", "The office is in Paris.")
        project.manifests(f"""
            {{kind: Model, name: m, model: openai/x, base_url: "http://{address}", default_for: [embedding]}}
            ---
            {{kind: Knowledge, name: k, files: docs, recall: {{rerank: m}}}}
            ---
            {{kind: Toolset, name: web, extends: web, web: {{searxng: "http://{address}"}}}}
            ---
            kind: Agent
            name: a
            workspace: {tmp_path / "outside"}
            memory: {{}}
            grants: [{{allow: [postgres.*, email.*, web.*, knowledge.*, memory.*, fs.*, agent.*]}}]
            ---
            {{kind: Agent, name: b, workspace: ../outside, workspace_per_run: true, grants: [{{allow: fs.*}}]}}
            ---
            kind: Test
            name: t
            agent: a
            message: Go
            run: {{id: "{"a" * 24}"}}
            replies:
              - calls: [{{tool: knowledge.search, with: {{query: office}}}}]
              - calls: [{{tool: memory.remember, with: {{text: Rome}}}}]
              - calls: [{{tool: memory.recall, with: {{query: Rome}}}}]
              - calls: [{{tool: postgres.query, with: {{sql: SELECT 1}}}}, {{tool: web.search, with: {{query: x}}}}]
              - calls: [{{tool: agent.b, with: {{message: Write}}}}]
              - calls: [{{tool: fs.write, with: {{path: b.txt, content: B}}}}]
              - {{say: Done, times: 2}}
            tools: {{postgres.query: {{}}, web.search: []}}
            expect:
              files: {{runs/{"a" * 24}/b.txt: B}}
              check: "{{{{ calls[0].result[0].path == 'docs/a.md' and calls[2].result[0].text == 'Rome' }}}}"
        """)
        [result] = await (await Suite.load(Project(project.root))).run()
        assert (result.problems, select.select([listener], [], [], 0)[0]) == ([], [])
    assert not (tmp_path / "outside").exists() and not (project.root / ".platform").exists()


async def test_validate_checks_tests_and_a_plan_leaves_them_out(project):
    write_tests(project, t=(LABELLED,))
    async with project.applied() as platform:
        write_tests(project, t=(LABELLED, "expect: {output: other}"))
        assert (await platform.plan()).changes == []
        write_tests(
            project,
            a=(LABELLED.replace("triage", "triag").replace("7", "seven").replace("add_labels", "add_label"),),
            b=(LABELLED, "files: {../x: y}\nexpect: {check: '{{ outptu }}'}"),
            c=("trigger: opened\nagent: triage",),
        )
        with pytest.raises(ProjectError) as refused:
            await platform.plan()
    wanted = ("unknown agent", "wrong inputs", "unknown tool", "within the workspace", "outptu", "the trigger decides")
    assert all(word in it.message for word, it in zip(wanted, refused.value.diagnostics, strict=True))


def test_the_command_reports_as_text_json_and_junit_and_watches(project):
    write_tests(project, good=(LABELLED,), bad=(LABELLED, 'expect: {output: "<a>\\0"}'))
    report = project.root / "report.xml"
    shown = project.cli("test", "--junit", report, code=1).stdout
    assert "✓ good" in shown and "✗ bad (agents.d/tests.yaml:" in shown and shown.endswith("1 test passed, 1 failed.\n")
    cases = {it.get("name"): it.find("failure") for it in ElementTree.parse(report).iter("testcase")}
    assert cases["good"] is None and "-<a>" in cases["bad"].text
    assert project.cli("test", "g*", "--json").json["passed"] == 1

    with (log := project.root / "log").open("w") as file:
        project.spawn("test", "--watch", stdout=file, stderr=file)
    wait_for(lambda: "Watching" in log.read_text())
    write_tests(project, good=(LABELLED, "expcet: {}"))
    wait_for(lambda: "unknown key 'expcet'" in log.read_text())
    write_tests(project, good=(LABELLED,), bad=(LABELLED,))
    wait_for(lambda: "2 tests passed." in log.read_text())
