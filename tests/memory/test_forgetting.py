import re
import secrets
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
import zstandard

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.runs import Origin, Task
from agentsd.store.requests import Query
from agentsd.store.timeline import LastSeq
from tests.support.hosted import hosted
from tests.support.remembering import agents, distillate, use
from tests.support.sandbox import eventually

BUSY = """
{kind: Agent, name: w, grants: [{allow: '*'}], workspace: work, workspace_per_run: true}
---
kind: Skill
name: busy
inputs: {text: string}
steps:
  file: {tool: fs.write, with: {path: note.txt, content: "{{ inputs.text }}"}}
  cached: {tool: fs.read, with: {path: note.txt}, cache: 1h, after: file}
  emit: {tool: event.emit, with: {channel: news, data: "{{ inputs.text }}"}}
  later: {tool: schedule.create, with: {every: 1h, message: "{{ inputs.text }}"}}
  ask: {tool: human.ask, with: {question: "{{ inputs.text }}"}, after: [cached, emit, later]}
---
kind: Trigger
name: hook
webhook: {verify: none}
agent: w
skill: busy
user: "{{ event.body.user }}"
with: {text: "{{ event.body.text }}"}
"""

DIE_BEFORE_THE_SWAP = """
import os, sys
from agentsd.store import erasure
from agentsd_cli.main import main

erasure.sync = lambda path: os.kill(os.getpid(), 9)
main()
"""


class Checkpoint(Query[None], frozen=True):
    def run(self, db):
        db.rows("CHECKPOINT")


class TablesHolding(Query[list[str]], frozen=True):
    text: str

    def run(self, db):
        holding = "FROM query_table(?) AS it WHERE contains(it::VARCHAR, ?) LIMIT 1"
        return [table for (table,) in db.rows("SHOW TABLES") if db.rows(holding, table, self.text)]


def files_holding(root, text):
    """Each file is searched as it is, and so is every zstd frame in it."""

    def forms(content):
        yield content
        for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), content):
            with suppress(zstandard.ZstdError):
                yield zstandard.ZstdDecompressor().decompressobj().decompress(content[frame.start() :])

    files = (path for path in root.rglob("*") if path.is_file())
    return {path.name for path in files if any(text.encode() in form for form in forms(path.read_bytes()))}


async def test_a_user_is_gone_from_every_table_and_file_while_a_server_runs(project, model):
    names = {f"user-{secrets.token_hex(8)}": f"text-{secrets.token_hex(8)}" for _ in range(2)}
    (ann, hers), (_, his) = names.items()
    async with hosted(project, agents("a", settings="memory: {}") + BUSY) as (platform, api):
        store = platform.core.store
        for user, said in names.items():
            model.say(f"Noted {said}")
            model.say(distillate(said, [said]))
            await platform.run("a", said, thread="t", user=user)
            await platform.distillation.distil("a")
            await use(platform, "memory.set", user=user, key=said, value=said)
            await use(platform, "kg.upsert", user=user, entities=[{"name": said}])
            await platform.memory.set("a", "by hand", said, user=user)
            run = (await api.post("/hooks/hook", json={"user": user, "text": said})).json()["run"]
            assert (await platform.runs.finish(run)).status == "waiting"
            call = {"agent": "a", "user": user, "arguments": {"key": said}}
            once = {"Idempotency-Key": secrets.token_hex()}
            assert said in (await api.post("/api/v1/tools/memory.get/call", json=call, headers=once)).text
            (platform.core.folder.artifacts / run).mkdir(parents=True)
            (platform.core.folder.artifacts / run / "made.txt").write_text(said)
        await platform.transfer.copy("a", "w")
        await store.ask(Checkpoint())
        assert await platform.memory.get("a", hers, user=ann) == hers
        assert files_holding(project.root, hers) >= {"state.duckdb", "note.txt", "made.txt"}
        everywhere = ["cache", "events", "graph", "items", "memory", "schedules", "turns", "waits"]
        assert await store.ask(TablesHolding(hers)) == everywhere
        last_seq = await store.ask(LastSeq())

        async with project.open() as command:
            gone = await command.memory.forget_user(ann)

        assert (gone.runs, gone.values, gone.graph, gone.schedules) == (5, 4, 2, 1)
        for text in (ann, hers):
            assert (files_holding(project.root, text), await store.ask(TablesHolding(text))) == (set(), [])
        assert await store.ask(TablesHolding(his)) == everywhere[1:]
        assert files_holding(project.root, his) >= {"state.duckdb", "note.txt", "made.txt"}
        [erased] = await platform.runs.timeline(types=["memory.erased"])
        assert erased.seq > last_seq
        assert await use(platform, "memory.get", user=ann, key=hers) is None
        assert await use(platform, "memory.recall", user=ann, query=hers) == []
        assert (await platform.waits.decide(run, "answer", text="Yes.")).status == "succeeded"


async def test_a_dry_run_and_an_outside_event_that_started_a_run_are_forgotten_too(project):
    listeners = """
{kind: Trigger, name: mine, event: mail, agent: a, skill: memory-get, user: '{{ event.data.from }}', with: {key: k}}
---
{kind: Trigger, name: other, event: mail, agent: a, message: Hi, when: '{{ false }}'}
"""
    async with hosted(project, agents("a") + listeners) as (platform, _):
        for user in ("ann", "bob"):
            await platform.triggers.emit("mail", {"from": user, "text": f"letter of {user}"})
            inputs = {"key": "k", "value": f"letter of {user}"}
            dry = Origin(agent="a", revision=1, skill="memory-set", user=user, rehearsal="dry")
            task = Task(inputs=inputs | {"ttl": None})
            await platform.runs.finish(platform.core.engine.submit(await platform.core.current(), dry, task))

        async def offered():
            return len(await platform.runs.timeline(types=["trigger.fired", "trigger.skipped"])) == 4

        await eventually(offered)
        assert len(await platform.runs.timeline(types=["tool.previewed"])) == 2
        await platform.memory.forget_user("ann")
        holding = [await platform.core.store.ask(TablesHolding(f"letter of {user}")) for user in ("ann", "bob")]
        assert holding == [[], ["events"]]


async def test_forgetting_again_completes_what_a_kill_cut_short(project):
    hers = f"text-{secrets.token_hex(8)}"
    async with project.applied(agents("a")) as platform:
        for user, said in (("ann", hers), ("bob", "his")):
            await use(platform, "memory.set", user=user, key="k", value=said)
    assert "add --yes" in project.cli("memory", "forget-user", "ann", code=1).stderr
    command = [sys.executable, "-c", DIE_BEFORE_THE_SWAP, "-C", project.root, "memory", "forget-user", "ann", "--yes"]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    assert "state.duckdb" in files_holding(project.root, hers), "deleted rows alone leave the text in the file"

    async with project.open() as platform:
        await platform.memory.forget_user("ann")
        assert await platform.memory.get("a", "k", user="bob") == "his"
    assert files_holding(project.root, hers) == set()
    assert not (project.root / ".platform" / "rewriting").exists()


async def test_pruning_removes_a_deleted_agents_items_and_graph(project):
    async with project.applied(agents("a", "b")) as platform:
        for name in "ab":
            await use(platform, "kg.upsert", agent=name, entities=[{"name": "x"}])
            await platform.items.remember(name, "A note")
        project.manifests(agents("b"))
        await platform.apply(await platform.plan())
        assert [(it.agent, it.items, it.graph) for it in await platform.memory.orphans()] == [("a", 1, 1)]
        await platform.memory.prune(["a"])
        left = await platform.reports.sql("SELECT agent FROM items UNION ALL SELECT agent FROM entities")
        assert left.rows == [["b"], ["b"]]


async def test_a_restore_brings_back_artifacts_but_not_a_user_forgotten_since(project, tmp_path):
    names = {f"user-{secrets.token_hex(8)}": f"text-{secrets.token_hex(8)}" for _ in range(2)}
    (ann, hers), (bob, his) = names.items()
    async with project.applied(agents("a") + BUSY) as platform:
        await platform.memory.forget_user(bob)  # he comes back before the backup
        folder = platform.core.folder
        for user, said in names.items():
            run = await platform.run("w", skill="busy", inputs={"text": said}, user=user)
            await platform.memory.set("a", "said", said, user=user)
            (folder.artifacts / run.id).mkdir(parents=True)
            (folder.artifacts / run.id / "made.txt").write_text(said * 500_000)
            (folder.artifacts / run.id / "empty").touch()
        await platform.upkeep.backup(tmp_path / "backup")
        await platform.memory.forget_user(ann)
    folder.database.unlink()
    shutil.rmtree(folder.artifacts)
    whole = (tmp_path / "backup").read_bytes()
    async with project.open() as platform:
        for damaged in (whole[:-1001], whole.replace(his.encode() * 1000, b"x" * len(his) * 1000, 1)):
            (tmp_path / "damaged").write_bytes(damaged)
            with pytest.raises(InvalidInput, match="it is damaged"):
                await platform.upkeep.restore(tmp_path / "damaged")
        await platform.upkeep.restore(tmp_path / "backup")
        assert await platform.memory.get("a", "said", user=bob) == his
        assert [await platform.core.store.ask(TablesHolding(text)) for text in (ann, hers)] == [[], []]
    assert files_holding(project.root, ann) | files_holding(project.root, hers) == set()
    assert {it.name: it.read_text() for it in folder.artifacts.glob("*/*")} == {"made.txt": his * 500_000, "empty": ""}


async def test_a_name_that_no_run_could_have_is_not_remembered_and_can_be_forgotten(project):
    manifests = """
        {kind: Agent, name: a}
        ---
        {kind: Trigger, name: hook, webhook: {verify: none}, agent: a, message: Hi, user: "{{ event.body }}"}
    """
    async with hosted(project, manifests) as (platform, api):
        for user in ("", "Ada\tLovelace"):
            with pytest.raises(InvalidInput, match="a user is a line"):
                await platform.items.remember("a", "Likes tea", user=user)
        assert (await api.post("/hooks/hook", json="Ada\tLovelace")).json()["status"] == "failed"
        assert (await platform.memory.forget_user("Ada\tLovelace")).events == 1
