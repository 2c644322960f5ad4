import os
import signal
import subprocess
import sys

import pytest

from tests.support.console import console
from tests.support.sandbox import PATIENCE, wait_for

MANIFESTS = """
    kind: Agent
    name: a
    skills: [double, fail, save, hold]
    grants: [{allow: t.*}, {allow: memory.set, approval: required}]
    ---
    {kind: Skill, name: double, inputs: {n: integer}, steps: {twice: {tool: t.double, with: {n: "{{ inputs.n }}"}}}}
    ---
    {kind: Skill, name: fail, steps: {x: {tool: t.fail}}}
    ---
    {kind: Skill, name: save, steps: {x: {tool: memory.set, with: {key: k, value: 1}}}}
    ---
    {kind: Skill, name: hold, steps: {x: {tool: t.hold}, y: {tool: t.double, with: {n: 1}, after: [x]}}}
"""
TOOLS = """
    print("noise at import")

    @tool
    def double(n: int):
        print("noise from print")
        os.system("echo noise from a child")
        return n * 2

    @tool
    def fail():
        raise ToolError("it broke \\x1b[2J")

    @tool
    async def hold():
        log("hold")
        while not (HERE / "go").exists():
            await asyncio.sleep(0.01)
"""
DOUBLE = ("run", "a", "--skill", "double")


@pytest.fixture(autouse=True)
async def _applied(project, model):
    project.tools(TOOLS)
    async with project.applied(MANIFESTS):
        pass


def test_only_the_result_goes_to_standard_output_even_when_a_tool_prints(project):
    plain = project.cli(*DOUBLE, "--input", "n=21")
    assert plain.stdout == "42\n"
    for shown in ("noise from print", "noise from a child", "✓ twice", "succeeded"):
        assert shown in plain.stderr
    assert "note:" not in plain.stderr

    project.manifests(MANIFESTS.replace("twice", "renamed"))
    as_json = project.cli(*DOUBLE, "--inputs", "-", "--json", input='{"n": 4}')
    assert (as_json.json["status"], as_json.json["output"]) == ("succeeded", 8)
    assert "runs revision 1, and the files differ" in as_json.stderr


def test_a_failed_run_exits_1_a_waiting_one_3_and_both_are_listed(project):
    failed = project.cli("run", "a", "--skill", "fail", code=1)
    assert failed.stdout == ""
    assert "it broke \\x1b[2J" in failed.stderr
    waiting = project.cli("run", "a", "--skill", "save", "--json", code=3)
    assert f"platform approve {waiting.json['id']}" in waiting.stderr

    assert [run["status"] for run in project.cli("runs", "a", "--json").json] == ["waiting", "failed"]
    [_, row] = project.cli("runs", "--failed").stdout.splitlines()
    assert "it broke" in row
    events = project.cli("timeline", "--run", row.split()[0], "--type", "run", "--json").json
    assert events[-1]["type"] == "run.failed"
    assert "tool.failed" in project.cli("timeline", "a").stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("run", "a", "--skill", "duoble"), "did you mean 'double'"),
        ((*DOUBLE, "--inputs", "none.json"), "none.json: No such file"),
        (("timeline", "--run", os.fsdecode(b"a\xff")), "is not UTF-8 text"),
    ],
)
def test_a_mistake_is_named_in_json_too(project, arguments, complaint):
    result = project.cli(*arguments, "--json", code=1)
    assert complaint in result.stderr
    assert complaint in result.json["error"]


def test_memory_is_set_read_listed_and_deleted(project):
    project.cli("memory", "set", "a", "number", "-1")
    project.cli("memory", "set", "a", "text", "1", "--text")
    assert project.cli("memory", "get", "a", "text", "--json").json == "1"
    project.cli("memory", "delete", "a", "text")
    assert [(it["key"], it["value"]) for it in project.cli("memory", "list", "a", "--json").json] == [("number", -1)]
    assert "remembers nothing" in project.cli("memory", "get", "a", "text", code=1).stderr


def test_a_closed_pipe_shows_no_traceback_and_stops_no_run(project):
    reading, broken = os.pipe()
    os.close(reading)
    unread = project.spawn(*DOUBLE, "-i", "n=1", stderr=broken)
    refused = project.spawn("run", "nobody", "hi", "--json", stdout=broken)
    os.close(broken)
    assert (unread.communicate(timeout=PATIENCE)[0], unread.returncode) == ("2\n", 0)
    assert refused.communicate(timeout=PATIENCE)[1] == "error: unknown agent 'nobody'; choose from: a\n"


def test_a_command_works_with_its_standard_streams_closed(project):
    command = [sys.executable, "-m", "agentsd_cli", "-C", project.root, *DOUBLE, "-i", "n=1"]
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command], check=True, timeout=PATIENCE)
    assert project.cli("runs", "--json").json[0]["output"] == 2


def test_an_interrupted_run_says_how_to_go_on(project):
    process = project.spawn("run", "a", "--skill", "hold")
    wait_for(lambda: project.ledger)
    process.send_signal(signal.SIGINT)
    next(line for line in process.stderr if "Interrupt again" in line)
    project.write("go", "")
    hint = process.stderr.read()
    assert process.wait(PATIENCE) == 130
    assert project.cli(*hint.split("`")[1].split()[1:]).stdout == "2\n"
    assert project.ledger == ["hold"]


def test_on_a_terminal_an_approval_is_asked_in_place_and_typeahead_does_not_answer_it(project):
    with console(project, "run", "a", "--skill", "save") as screen:
        screen.type("y\n")
        screen.expect('wants to call memory.set with {"key":"k","value":1')
        screen.expect("Approve?")
        screen.type("maybe\n")
        screen.expect("Approve?")
        screen.type("n\n")
        assert screen.exit_code() == 1
    assert project.cli("memory", "list", "a", "--json").json == []


def test_chat_streams_asks_for_approval_and_keeps_its_thread(project, model):
    model.call(("memory_set", {"key": "city", "value": "Oslo"}))
    model.say("I have saved your city.")
    model.say("You live in Oslo.")
    with console(project, "chat", "a") as screen:
        screen.expect("> ")
        screen.type("I live in Oslo\n")
        screen.expect("Approve?")
        screen.type("y\n")
        screen.expect("I have saved your city.\r\n> ")
        screen.type("Where do I live?\n")
        screen.expect("You live in Oslo.\r\n> ")
        screen.type("\x04")
        assert screen.exit_code() == 0
    assert screen.screen.count("I have saved") == screen.screen.count("You live") == 1
    assert all(request["stream"] for request in model.requests)
    assert "I live in Oslo" in [message["content"] for message in model.requests[-1]["messages"]]
    assert project.cli("memory", "get", "a", "city").stdout == "Oslo\n"


def test_chat_reads_lines_from_a_pipe(project, model):
    model.say("One")
    model.say("Two")
    assert project.cli("chat", "a", input="first\n\nsecond").stdout == "One\nTwo\n"


def test_a_log_of_both_streams_has_the_reply_once(project, model):
    model.say("In Oslo.")
    process = project.spawn("run", "a", "Where?", stderr=subprocess.STDOUT)
    assert process.communicate(timeout=PATIENCE)[0].count("In Oslo.") == 1


async def test_a_step_that_is_skipped_with_another_says_so(project):
    async with project.applied("""
        {kind: Agent, name: a, skills: [s]}
        ---
        {kind: Skill, name: s, steps: {one: {value: 1, when: "{{ false }}"}, two: {value: "{{ steps.one }}"}}}
    """):
        shown = project.cli("run", "a", "--skill", "s").stderr
    assert "- one skipped\n- two skipped: it reads 'one', which was skipped" in shown
