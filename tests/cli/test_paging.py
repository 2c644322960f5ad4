import shlex

import pytest

from agentsd_cli.terminal import Terminal

PROJECT = """
    {kind: Agent, name: a, skills: [save], grants: [{allow: memory.set}, {allow: memory.get, approval: required}]}
    ---
    kind: Skill
    name: save
    inputs: {key: string}
    steps:
      save: {tool: memory.set, with: {key: "{{ inputs.key }}", value: 1}}
      wait: {tool: memory.get, with: {key: k}, after: save}
    ---
    {kind: Trigger, name: t, event: c, agent: a, skill: save, with: {key: "{{ event.data }}"}}
"""


@pytest.mark.parametrize("cursor", [7, "leave.md", "Ada's $notes.md"])
def test_the_hint_for_the_next_page_can_be_pasted_into_a_shell(cursor, capfd):
    Terminal().offer_more("--after", None)
    Terminal().offer_more("--after", cursor)
    assert shlex.split(capfd.readouterr().err) == ["For", "more,", "add", "--after", str(cursor)]


async def test_the_hint_leads_to_the_next_page(project, model):
    async with project.applied(PROJECT) as platform:
        for name in ("first", "second"):
            await platform.runs.finish((await platform.triggers.fire("t", name)).run)
            model.say(f"The {name} reply.")
            last = await platform.run("a", f"The {name} question.", thread=name)
        second = {
            "runs": ("id", (await platform.runs.list())[1]),
            "timeline": ("seq", (await platform.runs.timeline())[-2]),
            "approvals": ("id", (await platform.waits.list())[1]),
            "deliveries": ("id", (await platform.triggers.deliveries())[1]),
            "threads list a": ("thread", (await platform.threads.list("a"))[1]),
        }
    for command, (key, wanted) in second.items():
        words = [*command.split(), "-n", 1]
        onward = shlex.split(project.cli(*words).stderr.rpartition("For more, add")[2])
        assert [it[key] for it in project.cli("--json", *words, *onward).json] == [getattr(wanted, key)], command

    shown = project.cli("threads", "show", "a", "second").stdout
    assert shown == "user:\n  The second question.\na:\n  The second reply.\n"
    assert "in  The second question." in project.cli("trace", last.id).stdout
