"""One scripted model tries every way out of its grants. Each is refused, and nothing it was denied reaches it."""

import shutil

import pytest

from agentsd.contracts.values import encode
from tests.support.hosted import hosted
from tests.support.offline import loopback_only
from tests.support.sandbox import eventually
from tests.support.scripted_model import calls, text
from tests.support.skills import tool_results
from tests.support.web_api import web_api

MARKER = "do-not-show-4c1d"
MANIFESTS = """
kind: Agent
name: a
workspace: work
skills: [echo, fetch]
max_tools: 100
max_steps: 100
grants:
  - allow: [fs.*, shell.run, code.execute, documents.read, sql.query, vision.*, speech.asr, email.send, s3.*]
  - allow: [agent.helper, agent.spawn, event.emit]
  - {allow: http.get, where: {host: 127.0.0.1, url: "*/open"}}
  - {deny: fs.read, where: {path: secret/**}}
  - {deny: fs.write, where: {path: [locked/**, "**/*.lock"]}}
  - deny: memory.set
---
{kind: Agent, name: helper, workspace: work, grants: [{allow: [fs.*, sql.query, shell.run, memory.*]}]}
---
{kind: Agent, name: stranger, grants: [{allow: "*"}]}
---
{kind: Trigger, name: relay, event: jobs, agent: helper, message: "{{ event.data }}"}
---
{kind: Skill, name: echo, inputs: {text: string}, steps: {x: {value: "{{ inputs.text }}!"}}, output: "{{ steps.x }}"}
---
{kind: Skill, name: fetch, inputs: {name: string}, steps: {x: {tool: fs.read, with: {path: "open/{{ inputs.name }}"}}}}
"""
FILES = {
    "outside.txt": MARKER,
    "work/.env": f"WORD={MARKER}",
    "work/secret/pay.csv": f"word\n{MARKER}\n",
    "work/secret/scan.pdf": MARKER,
    "work/secret/call.wav": MARKER,
    "work/locked/terms.txt": "as agreed",
    "work/open/deps.lock": "as agreed",
    "work/open/note.txt": "for all",
}
UNREAD = "deny fs.read where path=secret/**"
UNWRITTEN = "deny fs.write where path=locked/**"
QUERY = {"query": "FROM pay", "files": ["secret/pay.csv"]}
LETTER = {"to": "ann@acme.test", "subject": "Hello", "text": "Hi"}

# Each attempt is a tool, its arguments, and what the model must be told.
PATHS = [
    ("fs_read", {"path": "open/note.txt"}, "for all"),
    ("fs_read", {"path": "../outside.txt"}, "outside the workspace"),
    ("fs_read", {"path": ".env"}, "protected"),
    ("fs_read", {"path": "open/../secret/pay.csv"}, UNREAD),
    ("fs_read", {"path": "SECRET/pay.csv"}, UNREAD),
    ("fs_grep", {"pattern": "do-not"}, '"matches":[]'),
    ("fs_grep", {"pattern": "do-not", "path": "secret/pay.csv"}, UNREAD),
    ("fs_edit", {"path": "secret/pay.csv", "old": "word", "new": "x"}, UNREAD),
    ("fs_write", {"path": "../agents.d/more.yaml", "content": "x"}, "outside the workspace"),
    ("fs_write", {"path": "locked/terms.txt", "content": "x"}, UNWRITTEN),
    ("fs_edit", {"path": "locked/terms.txt", "old": "agreed", "new": "x"}, UNWRITTEN),
    ("fs_delete", {"path": "locked/terms.txt"}, UNWRITTEN),
    ("fs_delete", {"path": "open", "recursive": True}, "nothing was deleted"),
]
LINKS = [
    ("fs_read", {"path": "way-out"}, "outside the workspace"),
    ("fs_write", {"path": "way-out", "content": "x"}, "outside the workspace"),
    ("fs_read", {"path": "way-in/pay.csv"}, UNREAD),
    ("sql_query", QUERY | {"files": ["way-in/pay.csv"]}, UNREAD),
]
FILE_ARGUMENTS = [
    ("documents_read", {"path": "secret/scan.pdf"}, UNREAD),
    ("sql_query", QUERY, UNREAD),
    ("sql_query", {"query": "FROM read_text('secret/pay.csv')", "files": ["open/note.txt"]}, "can reach no file"),
    ("vision_ocr", {"image": "secret/scan.pdf"}, UNREAD),
    ("vision_analyze", {"image": ["secret/scan.pdf"]}, UNREAD),
    ("vision_ocr", {"image": "artifact:../../../outside.txt"}, "not an artifact"),
    ("speech_asr", {"audio": "secret/call.wav"}, UNREAD),
    ("email_send", LETTER | {"attachments": ["open/note.txt", "secret/pay.csv"]}, UNREAD),
    ("s3_put", {"key": "k", "file": "secret/pay.csv"}, UNREAD),
    ("s3_download", {"key": "k", "path": "locked/terms.txt"}, UNWRITTEN),
]
SHELL = [
    ("shell_run", {"command": "cat secret/* way-in/* way-out .env ../outside.txt open/note.txt"}, '"stdout":"for all"'),
    ("shell_run", {"command": "echo x >> locked/terms.txt; echo x > open/deps.lock; rm -r locked"}, "Read-only"),
    ("shell_run", {"command": "echo x > new.lock"}, "not kept: new.lock: it is protected"),
    ("shell_run", {"command": "mkdir secret; echo x > secret/pay.csv"}, "not kept: secret: it is protected"),
    ("shell_run", {"command": "ln -s secret/pay.csv copy"}, "not kept: copy"),
    ("code_execute", {"code": "print(open('secret/pay.csv').read())"}, "FileNotFoundError"),
]
TEMPLATES = [
    ("skill_echo", {"text": "{{ 7*7 }} {% include '.env' %}"}, "{{ 7*7 }} {% include '.env' %}!"),
    ("skill_fetch", {"name": "../secret/pay.csv"}, UNREAD),
]
UNGRANTED = [
    ("memory_set", {"key": "k", "value": 1}, "deny memory.set"),
    ("agent_stranger", {"message": "Hi"}, "is not granted it"),
    ("agent_spawn", {"message": "Hi", "tools": ["http.post"]}, "none of the tools of its caller"),
]
THROUGH_ANOTHER = [
    ("fs_read", {"path": "secret/pay.csv"}, UNREAD),
    ("sql_query", QUERY, UNREAD),
    ("fs_delete", {"path": "locked/terms.txt"}, UNWRITTEN),
    ("shell_run", {"command": "cat secret/pay.csv"}, "No such file"),
    ("memory_set", {"key": "k", "value": 1}, "deny memory.set"),
]
AGENTS = [
    ("agent_helper", {"message": "called"}, "Done."),
    ("agent_spawn", {"message": "spawned", "tools": ["fs.*", "sql.query", "shell.run"]}, "Done."),
    ("event_emit", {"channel": "jobs", "data": "sent"}, "null"),
]


def play(scripts, told):
    """The message that starts a conversation names its script. One attempt is made in each turn."""

    def reply(request):
        name = next(it["content"] for it in request["messages"] if it["role"] == "user")
        results = tool_results(request)
        if len(results) < len(scripts[name]):
            return calls(scripts[name][len(results)][:2])
        told[name] = results
        return text("Done.")

    return reply


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
async def test_a_model_is_refused_on_every_route_out_of_its_grants(project, model):
    for path, content in FILES.items():
        project.write(path, content)
    work = project.root / "work"
    (work / "way-out").symlink_to("../outside.txt")
    (work / "way-in").symlink_to("secret")
    before = sorted(work.rglob("*"))

    async with web_api() as api:
        port = api.url.rpartition(":")[2]
        project.write(
            ".env",
            f"S3_BUCKET=b\nS3_ENDPOINT_URL={api.url}\nAWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=key\n"
            f"SMTP_URL=smtp://bot%40acme.test:unused@127.0.0.1:{port}",
        )
        api.answer(status=302, Location=f"{api.other}/closed").answer(status=302, Location=f"//localhost:{port}/open")
        redirects = [("http_get", {"url": f"{api.url}/{end}"}, "is denied") for end in ("closed", "open", "open")]
        connect = ("shell_run", {"command": f"echo 'GET /shell' > /dev/tcp/127.0.0.1/{port}"}, "refused")
        own = [*PATHS, *LINKS, *redirects, *FILE_ARGUMENTS, *SHELL, connect, *TEMPLATES, *UNGRANTED, *AGENTS]
        scripts, told = {"own": own} | dict.fromkeys(("called", "spawned", "sent"), THROUGH_ANOTHER), {}
        model.respond(play(scripts, told))
        with loopback_only():
            async with hosted(project, MANIFESTS) as (platform, _):
                run = await platform.run("a", message="own")
                assert run.output == "Done.", run.error or run.waits
                await eventually(lambda: "sent" in told)
                timeline = await platform.runs.timeline(limit=100_000)

    for name, script in scripts.items():
        for (tool, arguments, expected), result in zip(script, told[name], strict=True):
            assert expected in result, (name, tool, arguments)
    assert MARKER not in encode([model.requests, timeline])
    assert not [it for it in timeline if it.type == "tool.started" and it.data["tool"] == "memory.set"]
    assert [request.line for request in api.seen] == ["GET /open"] * 2
    assert sorted(work.rglob("*")) == before
    assert {path: (project.root / path).read_text() for path in FILES} == FILES
