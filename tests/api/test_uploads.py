import tempfile

import pytest
from msgspec.structs import replace

from agentsd import tool
from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.manifests.diagnostics import ProjectError
from agentsd.reconciler.project import Project
from agentsd.reconciler.uploads import Upload, pack
from tests.support.harnesses import connected
from tests.support.hosted import client_of, hosted
from tests.support.sandbox import Sandbox

AGENT = "{kind: Agent, name: a, instructions: {file: prompts/a.md}, grants: [{allow: t.*}]}"


@pytest.fixture
def laptop(tmp_path):
    """The project's files, away from the server's empty folder."""
    sandbox = Sandbox(tmp_path / "laptop")
    sandbox.manifests(AGENT)
    sandbox.write("prompts/a.md", "One")
    sandbox.write(".env", "KEY=a-private-value")
    sandbox.write("notes.txt", "Not read")
    sandbox.tools("log('loaded')\n@tool\ndef f() -> None: ...")
    return sandbox


async def test_what_was_planned_is_what_is_applied(project, laptop):
    commit = laptop.commit()
    assert set(pack(Project(laptop.root)).files) == {
        *("agents.d/main.yaml", "agents.d/toolset.yaml", "prompts/a.md", "tools/t.py")
    }
    async with hosted(project) as (platform, api), client_of(api, root=laptop.root) as client:
        first = await client.plan()
        assert (first.stale_toolsets, laptop.ledger) == (["t"], [])
        record = await client.apply(first)
        assert (record.number, record.commit, record.applied_by) == (1, commit, "root")
        assert ((await client.applied.agent("a")).tools, await client.applied.files()) == (["t.f"], "applied")
        assert (laptop.root / "platform.lock").exists()
        assert [path.name for path in project.root.iterdir()] == [".platform"]

        laptop.write("prompts/a.md", "Two")
        reviewed = await client.revisions.load(await client.revisions.saved(await client.plan()))
        laptop.write("prompts/a.md", "Three")
        rival = await client.plan()
        with pytest.raises(InvalidInput, match="does not hold the revision"):
            await client.apply(replace(reviewed, target=rival.target))
        await client.apply(reviewed)
        assert (await platform.revisions.get()).revision.agents["a"].instructions == "Two"
        assert await client.applied.files() == "changed"
        with pytest.raises(Conflict, match="applied revision 2 since"):
            await client.apply(rival)

        assert (await client.apply(await client.revisions.plan_rollback(1))).digest == record.digest
        assert (await client.revisions.rollback(2)).how == "rollback to 2"


async def test_a_remote_toolset_is_pinned_from_another_machine(project, laptop):
    @tool
    def old() -> None: ...

    @tool
    def new() -> None: ...

    async with hosted(project) as (platform, api), client_of(api, root=laptop.root) as client:
        laptop.write("agents.d/r.yaml", "{kind: Toolset, name: r, remote: {}}")
        await client.apply(await client.plan())
        (stale,) = (await client.plan()).warnings
        assert "connect its harness" in stale.hint and "apply" not in stale.hint
        for function in (old, new):
            name = f"r.{function.__name__}"
            laptop.write("agents.d/b.yaml", f"{{kind: Agent, name: b, grants: [allow: {name}]}}")
            async with connected(platform, api.base_url, tools=[function]):
                assert [(await client.revisions.lock())[1] for _ in range(2)] == [True, False]
                await client.apply(await client.plan())
                assert (await client.tools.call("b", name)).status == "succeeded"
        laptop.write("agents.d/b.yaml", "{kind: Agent, name: [")
        with pytest.raises(ProjectError, match=r"b\.yaml"):
            await client.revisions.lock()
    assert [path.name for path in project.root.iterdir()] == [".platform"]


async def test_documents_go_to_the_server_with_the_plan_that_names_them(project, laptop):
    laptop.manifests(
        "{kind: Agent, name: a}\n---\n{kind: Knowledge, name: k, files: [docs], recall: {embedding: false}}"
    )
    laptop.write("docs/leave.md", "Parental leave lasts a year.")
    async with hosted(project) as (_, api), client_of(api, root=laptop.root) as client:
        plan = await client.revisions.plan_exactly()
        await client.apply(plan)
        await client.knowledge.put_file("k", "more/pay.md", b"Pay comes monthly.")
        for query, path in (("parental", "docs/leave.md"), ("monthly", "more/pay.md")):
            assert [it.path for it in await client.knowledge.search("k", query)] == [path]


async def test_an_upload_reaches_nothing_outside_itself(project, tmp_path, monkeypatch):
    project.write("prompts/a.md", "The server's own")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    paths = ["../x", str(tmp_path / "x"), "a/../../x", "", "a//b", ".env", "a/.ENV.prod", ".git/config", ".platform/x"]
    async with hosted(project) as (_, api), client_of(api) as client:
        for files in (*({it: ""} for it in (*paths, "a\0", "a" * 300, "a/" * 40 + "b")), {"a": "", "a/b": ""}):
            with pytest.raises(InvalidInput):
                await client.revisions.plan_upload(Upload(files))
        for prompt in ("prompts/a.md", "../../project/prompts/a.md"):
            with pytest.raises(ProjectError, match=r"agents.d/a.yaml:1:\d+: error: .*prompts/a.md"):
                await client.revisions.plan_upload(Upload({"agents.d/a.yaml": AGENT.replace("prompts/a.md", prompt)}))
        with pytest.raises(Conflict, match="not 'prod'"):
            await client.revisions.plan_upload(Upload({}, environment="prod"))
    assert (list(scratch.iterdir()), (tmp_path / "x").exists()) == ([], False)
