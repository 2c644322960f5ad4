"""What holds for all commands, found by walking their tree."""

import asyncio
import re
import shlex
from collections import defaultdict

import pytest

from agentsd_cli.main import create_app
from tests.support.commands import TREE, commands, options

ALL = commands()
LEAVES = {path: it for path, it in ALL.items() if not hasattr(it, "commands") or it.invoke_without_command}
RUN_UNTIL_STOPPED = {"platform worker", "platform mcp", "platform connect"}
NAMES = {"AGENT", "SKILL", "TRIGGER", "TOOL", "TOOLSET", "KNOWLEDGE", "PACK", "RUN"}

PROJECT = """
    {kind: Agent, name: desk, skills: [reply], grants: [{allow: memory.set, approval: required}]}
    ---
    {kind: Agent, name: billing, skills: [refund], grants: [{allow: agent.desk}]}
    ---
    {kind: Skill, name: refund, steps: {ask: {tool: agent.desk, with: {message: Refund it}}}}
    ---
    kind: Skill
    name: reply
    inputs: {text: {default: Hi}}
    steps: {keep: {tool: memory.set, with: {key: k, value: "{{ inputs.text }}"}}}
    ---
    {kind: Trigger, name: ticket, webhook: {verify: bearer, secret: DESK_SECRET}, agent: desk, skill: reply}
    ---
    {kind: Test, name: waits, agent: desk, skill: reply, expect: {status: waiting}}
"""


def test_each_explains_itself_and_its_parameters():
    assert len(LEAVES) > 80
    assert [path for path, command in ALL.items() if not command.help] == []
    assert [(path, it.name) for path, command in ALL.items() for it in command.params if not it.help] == []


def test_each_has_an_example_that_it_takes():
    assert [path for path, it in ALL.items() if it is not TREE and not (it.epilog or "").startswith("Example: ")] == []
    for path, command in LEAVES.items():
        typed = re.sub(r" (-C|--env|--server) \S+| [<>|] .*", "", command.epilog.removeprefix("Example: "))
        assert f"{typed} ".startswith(f"{path} ")
        command.make_context(path, shlex.split(typed.removeprefix(path)))


def test_each_that_ends_with_a_result_gives_it_as_json():
    assert {path for path, command in LEAVES.items() if "--json" not in options(command)} == RUN_UNTIL_STOPPED


def test_a_short_option_means_one_thing_and_goes_with_its_long_one_everywhere():
    meanings, spellings = defaultdict(set), defaultdict(set)
    for option in (option for command in ALL.values() for option in options(command).values()):
        long, *short = option.opts
        spellings[long].add(tuple(short))
        meanings[tuple(short)].add(long.replace("--count", "--limit"))
    assert {long for long, short in spellings.items() if len(short) > 1} == set()
    assert {short for short, long in meanings.items() if short and len(long) > 1} == set()


def test_each_list_that_is_cut_off_can_go_on():
    best_first_or_chosen = {"memory search", "knowledge search", "sql", "workspace list"}
    cut_off = {path for path, it in LEAVES.items() if "--limit" in options(it)}
    stuck = {path for path in cut_off if not options(ALL[path]).keys() & {"--before", "--after"}}
    assert stuck == {f"platform {name}" for name in best_first_or_chosen}


def test_each_parameter_that_names_something_is_completed():
    naming = [(path, it) for path, command in ALL.items() for it in command.params if it.metavar in NAMES]
    assert len(naming) > 50
    assert [(path, it.name) for path, it in naming if not it.type_descriptor.parameter_info.autocompletion] == []


@pytest.fixture
def offered(project, monkeypatch, capsys):
    def complete(line):
        words = f"platform -C {project.root} {line}"
        monkeypatch.setenv("_PLATFORM_COMPLETE", "complete_bash")
        monkeypatch.setenv("COMP_WORDS", words)
        monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
        with pytest.raises(SystemExit, match="0"):
            create_app()([], prog_name="platform")
        out, err = capsys.readouterr()
        assert not err
        return out.split()

    return complete


def test_a_shell_is_offered_commands_options_and_the_names_in_the_files(project, offered):
    project.manifests(PROJECT)
    project.write("platform.yaml", "environments: {prod: {}}")
    assert offered("appr") == ["approvals", "approve"]
    assert offered("run --sk") == ["--skill"]
    assert offered("run ") == offered("memory list ") == ["billing", "desk"]
    assert offered("run --skill ") == ["refund", "reply"]
    assert offered("run billing --skill ") == ["refund"]
    assert offered("run desk -s reply -i ") == ["text="]
    assert offered("triggers fire t") == ["ticket"]
    assert offered("tools show agent.b") == ["agent.billing"]
    assert offered("secrets set ") == ["DESK_SECRET"]
    assert offered("test ") == ["waits"]
    assert offered("--env p") == ["prod"]
    assert offered("init -t web") == ["webhook"]
    assert offered("trace ") == [] and not (project.root / ".platform").exists()
    project.write("platform.yaml", "{")
    assert offered("run ") == offered("trace ") == []


def test_a_shell_is_offered_the_runs_that_a_command_can_take(project, model, offered):
    async def two_runs():
        async with project.applied(PROJECT) as platform:
            model.call(("memory_set", {"key": "k", "value": 1}))
            first, second = await platform.run("desk", skill="reply"), await platform.run("billing", skill="refund")
            await platform.runs.cancel(first.id)
            return first.id, second.id

    cancelled, waiting = asyncio.run(two_runs())
    assert offered("trace ") == [waiting, cancelled]
    assert offered("approve ") == [waiting]
    assert offered("--server http://127.0.0.1:9 approve ") == []
