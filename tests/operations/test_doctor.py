import shutil

import pytest

from agentsd.service.deploy.wheel import Release


async def findings(project):
    async with project.open() as platform:
        checks = await platform.upkeep.doctor()
    assert all(check.remedy for check in checks if check.status != "ok")
    return {check.name: check.status for check in checks if check.status != "ok" and check.name != "space"}


async def test_a_sound_project_passes_and_nothing_is_contacted_or_made(project, model):
    project.manifests("{kind: Agent, name: a}")
    assert await findings(project) == {"applied": "warning"}
    assert not (project.root / ".platform").exists()
    async with project.applied():
        assert await findings(project) == {}
    assert model.requests == []


async def test_each_problem_is_found(shop):
    async with shop.applied() as platform:
        await platform.run("boss", skill="gated")
    shop.write(".env", "OTHER=1")
    shop.commit()
    (shop.root / ".platform").chmod(0o755)
    (shop.root / "agents.d/default-model.yaml").unlink()
    with (shop.root / "tools/t.py").open("a") as tools:
        tools.write("\nCHANGED = True\n")
    warnings, failures = ("lock", "applied", "runs"), ("state", "secrets", "models", ".env")
    assert await findings(shop) == dict.fromkeys(warnings, "warning") | dict.fromkeys(failures, "failed")


async def test_an_extra_that_the_manifests_need_is_missed(project, model, monkeypatch):
    project.manifests("{kind: Agent, name: a, grants: [{allow: documents.read}]}")
    assert "extras" not in await findings(project)
    running = Release.running()
    needing_more = running._replace(requirements=[*running.requirements, 'not-here; extra == "documents"'])
    monkeypatch.setattr(Release, "running", lambda: needing_more)
    assert (await findings(project))["extras"] == "warning"


def test_broken_files_and_a_damaged_store_exit_with_one(project):
    project.manifests("{kind: Agent, name: a, modle: x}")
    project.write(".platform/state.duckdb", "garbage")
    report = project.cli("doctor", "--json", code=1).json
    assert not report["ok"]
    assert {"files", "store"} <= {check["name"] for check in report["checks"] if check["status"] == "failed"}


async def test_it_says_which_sandbox_there_is_if_an_agent_needs_one(project, tmp_path, monkeypatch):
    async def sandbox(rule):
        project.manifests(f"{{kind: Agent, name: a, grants: [{rule}]}}")
        async with project.open() as platform:
            return [f"{it.status}: {it.message}" for it in await platform.upkeep.doctor() if it.name == "sandbox"]

    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    assert await sandbox("{allow: fs.read}") == []
    assert await sandbox("{allow: shell.run}") == ["ok: programs run in bubblewrap"]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert await sandbox("{allow: shell.run}") == [
        "failed: bubblewrap is not installed, so shell.run is refused, for: a"
    ]
    assert "uses Monty" in (await sandbox("{allow: code.execute}"))[0]
    assert await sandbox("{allow: shell.run, sandbox: none}") == ["warning: programs run unconfined for: a"]
