import asyncio
import json
import os
import random
import shutil
import stat
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from agentsd.contracts.errors import StoreError
from agentsd.engines.mirror import files as worker_files
from agentsd.engines.mirror.copies import Copy
from agentsd.server import worker_files as routes
from tests.support.cluster import Cluster
from tests.support.media_server import SOUND, media_server
from tests.support.sandbox import PATIENCE, eventually, wait_for
from tests.support.skills import one_skill

MARKER = "never-leaves-the-server"


@pytest.fixture
def cluster(project, temporal):
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    made = Cluster(project.root.with_name("server"), temporal)
    pin(made)
    yield made
    made.close()


def pin(project):
    """After `left.go` or `right.go`, a run is on that worker."""
    project.write("tools/go.py", "from agentsd import tool\n@tool(effect='read')\ndef go() -> None: ...")
    for side in ("left", "right"):
        project.write(f"agents.d/{side}.yaml", f"{{kind: Toolset, name: {side}, python: tools/go.py, worker: {side}}}")


@asynccontextmanager
async def two_workers(cluster, manifests):
    cluster.manifests(manifests)
    async with cluster.open(workers=0) as platform, cluster.worker("left"), cluster.worker("right"):
        await platform.apply(await platform.plan())
        yield platform


def in_turn(calls, name="s"):
    """A skill that makes the calls one after another, and gives each one's result and errors."""
    lenient = {"on_error": "continue", "on_unknown": "fail"}
    steps = {
        f"n{at}": {"tool": tool, "with": given, "after": [f"n{at - 1}"] if at else []} | lenient
        for at, (tool, given) in enumerate(calls)
    }
    output = [[f"{{{{ steps.{it} }}}}", f"{{{{ errors.{it} | map(attribute='message') | list }}}}"] for it in steps]
    return json.dumps({"kind": "Skill", "name": name, "steps": steps, "output": output})


def agent(*skills, **settings):
    names = [json.loads(it)["name"] for it in skills]
    head = {"kind": "Agent", "name": "a", "skills": names, "grants": [{"allow": "*"}], "budget": {"steps": 1000}}
    return "\n---\n".join([json.dumps(head | settings), *skills])


def tree(top):
    def described(path):
        mode = path.lstat().st_mode
        return mode, path.readlink().name if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None

    found = (path for path in top.rglob("*") if ".platform" not in path.parts[len(top.parts) :])
    return {str(path.relative_to(top)): described(path) for path in found}


def on_workers(cluster):
    folders = cluster.root.parent.glob("*-worker-*")
    return [Path(head, name) for it in folders for head, _, names in os.walk(it) for name in names]


@pytest.fixture
def traffic(monkeypatch):
    """What the server was asked, with the paths that it listed, sent or was sent."""
    seen = []

    def spy(verb, holder, name, paths):
        real = getattr(holder, name)

        def spied(*arguments):
            result = real(*arguments)
            seen.append((verb, sorted(paths(result, arguments[-1]))))
            return result

        monkeypatch.setattr(holder, name, spied)

    spy("list", routes.Survey, "listing", lambda listing, _: listing.entries)
    spy("fetch", routes, "fetch", lambda _, paths: paths)
    spy("push", routes.Delivery, "make", lambda _, changes: changes)
    return seen


def sh(command):
    return "shell.run", {"command": command}


def fs(verb, path, **more):
    return f"fs.{verb}", {"path": path, **more}


CALLS = [
    *(fs("read", path) for path in ("to-notes", "absolute", "docs/../notes.txt", "out", "loop", "../x", "pipe")),
    *(fs("read", path) for path in (".env", "alias", "repo/.git/config", "peek", ".platform/token", "nothing/x")),
    *(fs("write", path, content="x") for path in ("agents.d/new.yaml", "tools/new.py", "notes.txt/x", "x" * 300)),
    fs("delete", "repo", recursive=True),
    fs("delete", "repo"),
    fs("delete", "agents.d", recursive=True),
    fs("write", "to-docs/deep/new.txt", content="one two"),
    fs("edit", "docs/deep/new.txt", old="two", new="three"),
    fs("write", "run.sh", content="echo changed"),
    fs("list", "."),
    fs("glob", ".", pattern="*/*/*.txt"),
    fs("grep", ".", pattern="thre+|never", glob="*.txt"),
    ("sql.query", {"query": "SELECT sum(n) AS n FROM sales", "files": ["to-docs/sales.csv"]}),
    sh(r"./run.sh; mkdir -p empty/er; mv docs/deep moved; chmod 600 notes.txt; ln -sf run.sh to-notes; :> $'\xff'"),
    sh("stat -c '%a %n' notes.txt; readlink to-notes; find empty moved; ls | wc -l; rm -r moved; echo file > moved"),
    sh("cat moved; rm moved; mkdir moved; echo more >> notes.txt; head -c 3000000 /dev/zero | tr '\\0' x > large"),
    sh("md5sum large notes.txt; echo x > platform.yaml; ln -s /etc up; rm notes.txt"),
    sh("rm -r repo"),
    ("t.shout", {}),
    fs("read", "shouted/notes.txt"),
    fs("delete", "to-docs"),
    fs("list", "docs"),
    fs("delete", "empty", recursive=True),
]


def shuffled_calls(count):
    chance = random.Random(11)

    def path():
        return "/".join(["r", *chance.choices("ab", k=chance.randint(1, 3))])

    def call():
        return chance.choice(
            [
                fs("write", path(), content=str(chance.randrange(10, 99))),
                fs("write", path(), content=str(chance.randrange(10, 99))),
                fs("delete", path(), recursive=chance.random() < 0.7),
                fs("read", path()),
                fs("exists", path()),
                fs("glob", "r", pattern="**"),
            ]
        )

    return [call() for _ in range(count)]


def furnish(project):
    project.tools("""
        @tool
        def shout(context: ToolContext) -> None:
            (context.workspace / "shouted").mkdir()
            (context.workspace / "shouted/notes.txt").write_text((context.workspace / "notes.txt").read_text().upper())
            raise ToolError("what it wrote stays all the same")
    """)
    project.write("tools/t.py", (project.root / "tools/t.py").read_text().replace(str(project.root), ""))
    root = project.root
    for name, text in {"notes.txt": "notes\n", "docs/sales.csv": "n\n1\n2\n", "repo/file": "", "run.sh": ""}.items():
        project.write(name, text)
    for name in (".env", "repo/.git/config"):
        project.write(name, f"A={MARKER}")
    links = {"to-notes": "notes.txt", "to-docs": "docs", "absolute": root / "notes.txt", "out": "../x", "loop": "loop"}
    for name, target in (links | {"peek": "repo/.git/config"}).items():
        (root / name).symlink_to(target)
    (root / "alias").hardlink_to(root / ".env")
    (root / "run.sh").chmod(0o755)
    os.mkfifo(root / "pipe")


def timeless(value):
    if isinstance(value, list):
        return [timeless(it) for it in value]
    return {key: timeless(it) for key, it in value.items() if key != "modified"} if isinstance(value, dict) else value


async def test_calls_that_go_from_worker_to_worker_give_what_they_give_on_one_machine(cluster, project):
    calls = []
    for at, call in enumerate([*shuffled_calls(60), *CALLS]):
        if at % 4 == 0 or call[0] == "shell.run":
            calls.append((f"{'left' if sum(tool.endswith('.go') for tool, _ in calls) % 2 else 'right'}.go", {}))
        calls.append(call)
    manifests = agent(in_turn(calls), workspace=".")
    pin(project)
    furnish(project)
    furnish(cluster)
    async with project.applied(manifests) as platform:
        alone = await platform.run("a", skill="s")
    async with two_workers(cluster, manifests) as platform:
        shared = await platform.run("a", skill="s")
        copies = [it for it in on_workers(cluster) if it.is_file()]
        assert sum(it.name == "large" for it in copies) == 2
        assert not [it for it in copies if MARKER.encode() in it.read_bytes() or it.name in ("token", "state.duckdb")]
    assert (alone.status, shared.status) == ("succeeded", "succeeded"), shared.error
    for call, expected, got in zip(calls, alone.output, shared.output, strict=True):
        assert timeless(got) == timeless(expected), call
    assert tree(cluster.root) == tree(project.root)
    assert (cluster.root / "shouted/notes.txt").read_text() == "NOTES\nMORE\n"


async def test_only_what_a_call_needs_and_what_has_changed_travels(cluster, traffic, monkeypatch):
    monkeypatch.setattr(worker_files, "SWEEP_EVERY", 0.05)
    for name in ("a/one", "a/two", "b/three"):
        cluster.write(f"work/{name}", name)
    skills = {
        "none": [("memory.set", {"key": "k", "value": 1})],
        "names": [fs("list", "a")],
        "one": [fs("read", "a/one")],
        "all": [sh("cat */* > b/sum")],
    }
    own = "{kind: Agent, name: own, skills: [all], grants: [{allow: '*'}], workspace_per_run: true}"
    manifests = agent(*(in_turn([("left.go", {}), *calls], name) for name, calls in skills.items()), workspace="work")
    async with two_workers(cluster, f"{manifests}\n---\n{own}") as platform:

        async def after(skill):
            traffic.clear()
            output = (await platform.run("a", skill=skill)).output[1][0]
            return output, [it for it in traffic if it[0] != "list"]

        await after("none")
        assert not traffic
        os.utime(cluster.root / "work/a/one", (0, 86400))
        listed, moved = await after("names")
        assert (listed[0]["size"], listed[0]["modified"], moved) == (5, "1970-01-02T00:00:00Z", [])
        assert await after("one") == ("a/one", [("fetch", ["a/one"])])
        assert {path for _, paths in traffic for path in paths} == {"a", "a/one"}
        assert await after("one") == ("a/one", [])
        assert (await after("all"))[1] == [("fetch", ["a/two", "b/three"]), ("push", ["b/sum"])]
        cluster.write("work/a/one", "A/ONE")
        (cluster.root / "work/a/two").unlink()
        assert (await after("all"))[1] == [("fetch", ["a/one"]), ("push", ["b/sum"])]
        assert (cluster.root / "work/b/sum").read_text().startswith("A/ONEb/three")

        cluster.manifests(f"{agent(in_turn([fs('write', 'mine', content='x')], 'all'))}\n---\n{own}")
        await platform.apply(await platform.plan())
        run = await platform.run("own", skill="all")
        assert (cluster.root / f".platform/workspaces/own/runs/{run.id}/mine").read_text() == "x"
        await platform.run("a", skill="all", user="ann")
        assert len([*cluster.root.glob(".platform/workspaces/@users/*/a/mine")]) == 1
        await eventually(lambda: not any(it.name == "mine" for it in on_workers(cluster)))


async def test_two_workers_at_once_lose_no_change_and_say_which_was_not_kept(cluster):
    cluster.write("work/list", "END")
    cluster.tools("""
        @tool
        async def note(side: str, context: ToolContext) -> None:
            for name in (side, "both"):
                (context.workspace / name).write_text(side)
            log(side)
            while not (HERE / f"{side}-may-end").exists():
                await asyncio.sleep(0.01)
    """)
    skills = []
    for side in ("left", "right"):
        go = f"{side}.go", {}
        skills.append(in_turn([go, *[fs("edit", "list", old="END", new="x END")] * 5], f"edit-{side}"))
        skills.append(in_turn([go, ("t.note", {"side": side})], f"note-{side}"))
    wait = f"touch {cluster.root}/begun; until [ -e {cluster.root}/go ]; do sleep 0.02; done"
    skills.append(in_turn([("left.go", {}), sh(f"mv left list; echo > left; echo new > new; {wait}")], "slow"))
    manifests = agent(*skills, workspace="work", grants=[{"allow": "*", "sandbox": "none"}])
    work = cluster.root / "work"
    async with two_workers(cluster, manifests) as platform:
        runs = await asyncio.gather(*(platform.run("a", skill=f"edit-{side}") for side in ("left", "right") * 3))
        assert not [errors for run in runs for _, errors in run.output if errors]
        assert (work / "list").read_text() == "x " * 30 + "END"

        left, right = (asyncio.create_task(platform.run("a", skill=f"note-{side}")) for side in ("left", "right"))
        await eventually(lambda: len(cluster.ledger) == 2)
        cluster.write("left-may-end", "")
        assert (await left).output[1] == [None, []]
        cluster.write("right-may-end", "")
        assert "not kept: both: something else wrote it" in (await right).output[1][1][0]
        assert [(work / name).read_text() for name in ("left", "right", "both")] == ["left", "right", "left"]

        slow = asyncio.create_task(platform.run("a", skill="slow"))
        await eventually((cluster.root / "begun").exists)
        await platform.run("a", skill="edit-right")
        cluster.write("go", "")
        result = (await slow).output[1][0]
        assert (result["exit_code"], "[not kept: list: something else wrote it" in result["stderr"]) == (1, True)
        assert [(work / name).read_text() for name in ("left", "new", "list")] == ["left", "new\n", "x " * 35 + "END"]


async def test_an_edit_whose_answer_is_lost_is_never_made_twice(cluster, monkeypatch):
    file, make = cluster.write("work/list", "END"), routes.Delivery.make
    meanwhile = []

    def losing_the_answer(delivery, changes):
        receipt = make(delivery, changes)
        if meanwhile:
            meanwhile.pop()()
            raise StoreError("the server is going down")
        return receipt

    monkeypatch.setattr(routes.Delivery, "make", losing_the_answer)
    async with cluster.applied(
        agent(in_turn([fs("edit", "list", old="END", new="x END")]), workspace="work")
    ) as platform:
        meanwhile.append(lambda: None)
        assert (await platform.run("a", skill="s")).output == [[{"path": "list", "size": 5}, []]]
        meanwhile.append(lambda: file.write_text(f"y {file.read_text()}"))
        assert "may or may not have taken effect" in (await platform.run("a", skill="s")).output[0][1][0]
    assert file.read_text() == "y x x END"


async def test_an_artifact_reaches_the_server_another_worker_and_a_cached_result(cluster):
    steps = """
        left: {tool: left.go, when: "{{ inputs.first }}"}
        right: {tool: right.go, when: "{{ not inputs.first }}"}
        say: {tool: speech.tts, with: {text: Hello there, format: wav}, cache: 1h, after: [left, right]}
        move: {tool: right.go, after: say}
        hear: {tool: speech.asr, with: {audio: "{{ steps.say.artifact }}"}, after: move}
    """
    async with media_server() as studio:
        for name in ("speech", "transcription"):
            model = {"kind": "Model", "name": name, "model": f"openai/{name}", "base_url": studio.url}
            cluster.write(f"agents.d/{name}.yaml", json.dumps(model | {"default_for": [name], "unit_price": 0}))
        async with two_workers(cluster, one_skill(steps, skill="inputs: {first: boolean}")) as platform:
            for first in (True, False):
                run = await platform.run("a", skill="s", inputs={"first": first})
                assert run.status == "succeeded", run.error
                [kept] = await platform.artifacts.list(run.id)
                assert (await platform.artifacts.get(run.id, kept.name)).content == SOUND
    assert [request.body.get("file") for request in studio.requests] == [None, *[("speech.wav", SOUND)] * 2]


def test_files_outlast_a_killed_worker_and_a_server_that_is_down_during_a_call(cluster):
    cluster.engine += "?takeover=3s"
    cluster.tools("""
        @tool(effect="idempotent")
        def extend(context: ToolContext) -> None:
            with open(context.workspace / "file", "a") as file:
                file.write(" extended")
            log("begun")
            while not (HERE / "go").exists():
                time.sleep(0.01)
    """)
    calls = [fs("write", "file", content="written"), ("t.extend", {}), fs("read", "file")]
    cluster.manifests(agent(in_turn(calls), workspace="work"))
    cluster.cli("apply", "--yes")
    server = cluster.serve()
    run = server.api.post("/api/v1/runs", json={"agent": "a", "skill": "s"}).json()
    wait_for(lambda: cluster.ledger)
    server.workers[0].kill()
    successor = cluster.spawn_worker()
    wait_for(lambda: len(cluster.ledger) == 2)
    server.kill()
    cluster.write("go", "")
    wait_for(lambda: "files are waiting for the server" in successor.log.read_text())
    assert (cluster.root / "work/file").read_text() == "written"
    cluster.engine = cluster.engine.replace("3s", "60s")
    assert cluster.serve().ended(run["id"])["output"][2] == ["written extended", []]
    assert ((cluster.root / "work/file").read_text(), len(cluster.ledger)) == ("written extended", 2)


async def test_a_workspace_that_is_reached_by_another_way_comes_when_asked_for_or_the_call_fails(cluster, traffic):
    cluster.write("work/file", "one")
    cluster.tools("""
        def folder(context):
            return getattr(context, "workspace")

        @tool
        def plain(context: ToolContext) -> str:
            return context.agent

        @tool
        def extend(context: ToolContext) -> None:
            (folder(context) / "file").write_text((folder(context) / "file").read_text() + " more")

        @tool
        def fail(context: ToolContext) -> None:
            (folder(context) / "other").write_text("kept")
            raise ToolError("it broke")

        @tool
        async def shrug(context: ToolContext) -> list[str]:
            try:
                return os.listdir(folder(context))
            except Exception:
                return []
    """)
    calls = [(f"t.{name}", {}) for name in ("extend", "fail", "shrug")]
    async with cluster.applied(
        agent(in_turn([("t.plain", {})], "plain"), in_turn(calls), workspace="work")
    ) as platform:
        assert ((await platform.run("a", skill="plain")).output, traffic) == ([["a", []]], [])
        extended, failed, shrugged = (await platform.run("a", skill="s")).output
    assert (extended, failed) == ([None, []], [None, ["it broke"]])
    assert "write `context.workspace`" in shrugged[1][0]
    assert [(cluster.root / "work" / name).read_text() for name in ("file", "other")] == ["one more", "kept"]


async def test_what_comes_from_the_server_during_a_call_never_silently_undoes_its_work(cluster):
    work = cluster.root / "work"
    for name in ("log", "out/old"):
        cluster.write(f"work/{name}", "first")
    cluster.tools("""
        def pause(name):
            log(name)
            while not (HERE / name).exists():
                time.sleep(0.01)

        @tool
        def report(context: ToolContext) -> None:
            (context.workspace / "out/new").write_text("report")
            pause("report")

        @tool
        def append(context: ToolContext) -> None:
            with open(context.workspace / "log", "a") as file:
                pause("append")
                file.write(" appended")
    """)
    skills = [in_turn([(f"t.{name}", {})], name) for name in ("report", "append")]
    async with cluster.applied(agent(*skills, workspace="work")) as platform:

        async def during(skill, change, path):
            run = asyncio.create_task(platform.run("a", skill=skill))
            await eventually(lambda: skill in cluster.ledger)
            change()
            seen = await platform.tools.call("a", "fs.read", {"path": path})
            cluster.write(skill, "")
            return seen.output, (await run).output[0][1]

        reported = await during("report", lambda: shutil.rmtree(work / "out"), "out/old")
        appended = await during("append", lambda: (work / "log").write_text("second"), "log")
    assert appended[0] == "second" and "not kept: log: something else wrote it" in str(appended[1])
    assert (reported, tree(work / "out").keys()) == ((None, []), {"new"})
    assert (work / "log").read_text() == "second"


async def test_another_calls_temporary_file_does_not_fail_a_call(cluster, monkeypatch):
    cluster.tools("""
        @tool
        def write(context: ToolContext) -> None:
            for name in ("temporary", "file"):
                (context.workspace / name).write_text("x")
    """)
    changes = Copy.changes

    def and_then_it_is_gone(copy, paths):
        found = changes(copy, paths)
        (copy.top / "temporary").unlink(missing_ok=True)
        return found

    monkeypatch.setattr(Copy, "changes", and_then_it_is_gone)
    async with cluster.applied(agent(in_turn([("t.write", {})]), workspace="work")) as platform:
        assert (await platform.run("a", skill="s")).output == [[None, []]]
    assert tree(cluster.root / "work").keys() == {"file"}


async def test_a_cancelled_program_keeps_its_copies_of_a_file_whose_overwriting_another_call_has_saved(cluster):
    for name in "de":
        cluster.write(f"work/{name}", f"old {name}")
    script = "cp d d.bak; cp e .env; echo x > d; echo x > e; sleep 300"
    skills = [
        in_turn([("shell.run", {"command": script})], "cut"),
        in_turn([("shell.run", {"command": "until grep -q x e; do sleep 0.01; done"})], "beside"),
    ]
    cluster.manifests(agent(*skills, workspace="work"))
    async with cluster.open() as platform:
        await platform.apply(await platform.plan())
        cut = await platform.runs.start("a", skill="cut")
        await platform.run("a", skill="beside")
        assert (cluster.root / "work/d").read_text() == "x\n"
        await platform.runs.cancel(cut.id)
        assert (await platform.runs.finish(cut.id)).status == "cancelled"
        assert (cluster.root / "work/d.bak").read_text() == "old d"
        [archive] = await platform.artifacts.list(cut.id)
        assert b"old e" in (await platform.artifacts.get(cut.id, archive.name)).content


@pytest.mark.parametrize("command", ["echo x > e", "cp e .env; echo x > e; sleep 300"])
async def test_a_cancel_does_not_wait_for_ever_on_a_server_that_takes_no_files(cluster, monkeypatch, command):
    pushes = []

    def refuse(*_):
        pushes.append(None)
        raise StoreError("the server is going down")

    def has_written():
        return any(it.read_text() == "x\n" for it in cluster.root.parent.glob("*-worker-*/**/mirrors/*/e"))

    cluster.write("work/e", "old")
    monkeypatch.setattr(routes.Delivery, "make", refuse)
    monkeypatch.setattr("agentsd.engines.mirror.mirrors._PARTING_TIME", 0.3)
    async with cluster.applied(agent(in_turn([sh(command)]), workspace="work")) as platform:
        run = await platform.runs.start("a", skill="s")
        await eventually(has_written if "sleep" in command else lambda: pushes)
        assert (await asyncio.wait_for(platform.runs.cancel(run.id), PATIENCE)).status == "cancelled"
        assert pushes and not await platform.artifacts.list(run.id)
    assert (cluster.root / "work/e").read_text() == "old"
