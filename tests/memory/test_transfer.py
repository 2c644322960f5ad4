import json

import pytest

from agentsd.contracts.errors import Conflict, InvalidInput, NotFound
from tests.support.remembering import agents, distillate, use

AWKWARD = {"text": "{{ 7*7 }} 'é' \u2028 \x00 \"\n", "numbers": [1e21, 2**62, 0.1], "nothing": None}


async def fill(platform, model):
    await platform.memory.set("a", "own", AWKWARD, ttl="1d")
    await platform.memory.set("a", "null", None, user="ann")
    relation = {"source": "x", "relation": "r", "target": "y", "properties": AWKWARD}
    await use(platform, "kg.upsert", user="ann", entities=[{"name": "x", "type": "t"}], relations=[relation])
    await platform.items.remember("a", "The office closes at six", key="hours")
    for message in ("I like tea", "Green"):
        model.say(f"Noted: {message}")
        await platform.run("a", message, thread="t", user="ann")
    model.say(distillate("Of tea", ["Likes tea"]))
    await platform.distillation.distil("a")


async def exported(platform, agent, folder):
    await platform.transfer.export_memory(agent, folder / f"{agent}.jsonl", force=True)
    return (folder / f"{agent}.jsonl").read_bytes()


async def test_an_export_imports_whole_and_a_second_import_doubles_nothing(project, model, tmp_path):
    async with project.applied(agents("a", "b", settings="memory: {}")) as platform:
        await fill(platform, model)
        original = await exported(platform, "a", tmp_path)
        kinds = [json.loads(line).get("record") for line in original.splitlines()]
        assert kinds == [None, *["value"] * 2, *["thread"] * 2, *["item"] * 7, "relation", "entity", "end"]
        saved = tmp_path / "as saved on Windows.jsonl"
        saved.write_bytes(b"\xef\xbb\xbf" + original.replace(b"\n", b"\r\n") + b"\r\n")

        assert await use(platform, "memory.get", agent="b", key="own") is None
        first, second = [await platform.transfer.import_memory("b", saved) for _ in range(2)]
        assert (first.written, second.written, second.unchanged) == (13, 0, 13)
        assert await exported(platform, "b", tmp_path) == original

        assert await use(platform, "memory.get", agent="b", key="own") == AWKWARD
        assert (await use(platform, "memory.recall", agent="b", query="office"))[0]["key"] == "hours"
        assert (await platform.distillation.distil("b")).turns == 0
        model.say("Tea.")
        await platform.run("b", "What do I like?", thread="t", user="ann")
        system, *thread = [message["content"] for message in model.requests[-1]["messages"]]
        assert ("Likes tea" in system, thread[:3]) == (True, ["I like tea", "Noted: I like tea", "Green"])


async def test_a_merge_keeps_the_newer_and_the_order_of_a_thread_and_replace_keeps_nothing(project, model, tmp_path):
    async with project.applied(agents("a", "b")) as platform:
        for agent, key in (("b", "theirs"), ("a", "theirs"), ("a", "ours"), ("b", "ours"), ("b", "only")):
            await platform.memory.set(agent, key, agent)
            model.say("Yes.")
            await platform.run(agent, f"{agent} {key}", thread="t")
        original = await exported(platform, "a", tmp_path)

        assert (await platform.transfer.import_memory("b", tmp_path / "a.jsonl")).kept == 1
        assert {it.key: it.value for it in await platform.memory.list("b")} == {"theirs": "a", "ours": "b", "only": "b"}
        lines = map(json.loads, (await exported(platform, "b", tmp_path)).splitlines())
        said = [line["messages"][0]["content"] for line in lines if "messages" in line]
        assert said == ["b theirs", "a theirs", "a ours", "b ours", "b only"]

        await platform.transfer.import_memory("b", tmp_path / "a.jsonl", replace=True)
        assert await exported(platform, "b", tmp_path) == original


async def test_an_export_holds_the_spaces_that_its_agent_may_use_and_no_import_clears_one(project, tmp_path):
    async with project.applied(agents("a", "b", grants="[{allow: shared.*, where: {space: team}}]")) as platform:
        for space, key in (("team", "lost"), ("team", "changed"), ("board", "private")):
            await platform.memory.set("a", key, "old", space=space, ttl="1d")
        assert (await platform.transfer.export_memory("a", tmp_path / "a.jsonl")).spaces == ("team",)
        assert b"private" not in (tmp_path / "a.jsonl").read_bytes()
        await platform.memory.delete("a", "lost", space="team")
        for key in ("changed", "added"):
            await platform.memory.set("a", key, "new", space="team")

        done = await platform.transfer.import_memory("b", tmp_path / "a.jsonl", replace=True)
        assert (done.written, done.kept, done.removed) == (1, 1, 0)
        await platform.memory.set("a", "lost", "found", space="team", ttl="1d")
        team = [(it.key, it.value) for it in await platform.memory.list("a", space="team")]
        assert team == [("added", "new"), ("changed", "new"), ("lost", "found")]
        assert await platform.memory.list("b") == []


async def test_a_bad_file_is_named_by_its_line_and_changes_nothing(project, tmp_path):
    header, end = b'{"format": "agentsd-memory", "version": 1}\n', b'{"record": "end"}\n'
    good = b'{"record": "value", "key": "new", "value": 1, "at": "2025-01-01T00:00:00Z"}\n'
    files = {
        "is cut short": header + good,
        ":1: this is not the start": good + end,
        ":1: the export has version 2": header.replace(b"1", b"2") + end,
        ":3: not valid JSON": header + good + b"\xff{\n" + end,
        ":3: Object missing required field `at`": header
        + good
        + b'{"record": "value", "key": "k", "value": 1}\n'
        + end,
        ":2: a time must be": header + good.replace(b"2025", b"0001") + end,
        ":2: Invalid enum value 'system'": header
        + b'{"record": "thread", "thread": "t", "run": "r", "messages": [{"role": "system"}]}\n',
        ":2: a shared value has no user": header + good.replace(b'"value",', b'"shared", "space": "self",'),
        ":4: this follows": header + good + end + good,
    }
    async with project.applied("{kind: Agent, name: a}") as platform:
        await platform.memory.set("a", "old", 1)
        for complaint, content in files.items():
            (tmp_path / "bad.jsonl").write_bytes(content)
            with pytest.raises(InvalidInput, match=complaint):
                await platform.transfer.import_memory("a", tmp_path / "bad.jsonl", replace=True)
        assert [it.key for it in await platform.memory.list("a")] == ["old"]
        with pytest.raises(Conflict, match="--force"):
            await platform.transfer.export_memory("a", tmp_path / "bad.jsonl")


async def test_a_clone_has_the_memory_and_timeline_and_nothing_that_can_run_or_count_again(project, model, tmp_path):
    ask = "{kind: Skill, name: ask, steps: {it: {tool: human.ask, with: {question: Well}}}}"
    settings = "memory: {}, daily_budget: {steps: 6}"
    async with project.applied(agents("a", "b", settings=settings) + ask) as platform:
        await fill(platform, model)
        waiting = await platform.run("a", skill="ask")
        with pytest.raises(NotFound, match="; a new agent must be applied first; choose from: "):
            await platform.transfer.copy("a", "c")

        assert (await platform.transfer.copy("a", "b")).events > 0
        again = await platform.transfer.copy("a", "b")
        assert (again.events, again.memory.written) == (0, 0)
        assert await exported(platform, "b", tmp_path) == await exported(platform, "a", tmp_path)
        copies = await platform.runs.timeline("b", types=["timeline.noted"])
        originals = await platform.runs.timeline("a")
        assert [(it.data["name"], it.at, it.payload) for it in copies] == [
            (it.type, it.at, it.payload) for it in originals
        ]

        assert (await platform.runs.list("b"), [it.run for it in await platform.waits.list()]) == ([], [waiting.id])
        assert [await use(platform, "memory.increment", agent="b", key="n") for _ in range(6)][-1] == 6
        assert (await platform.reports.sql("SELECT DISTINCT agent FROM model_calls")).rows == [["a"]]
