"""The store's promise: what any released version wrote, every later one opens whole and finishes."""

import json
import tarfile
from contextlib import closing

import pytest

from agentsd.store.database import Database
from agentsd.store.folder import StateFolder
from tests.support.frozen_store import ARCHIVES, CURRENT, reply, vocabulary
from tests.support.hosted import hosted
from tests.support.sandbox import eventually
from tests.support.scripted_model import ScriptedModel

HINT = "a released format needs a migration; for another, run `python -m tests.support.frozen_store`"


@pytest.fixture(params=sorted(ARCHIVES.glob("*.tar.xz")), ids=lambda path: path.name)
def known(request, project):
    """Unpacks an archive as the project, and gives what its version said of it."""
    with tarfile.open(request.param) as archive:
        for member in archive:
            (file := project.root / member.name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(archive.extractfile(member).read())
    return json.loads((project.root / "known.json").read_text())


def within(old, new):
    """The new value, less the keys that have been added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], value) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


def test_this_format_has_an_archive():
    assert CURRENT.exists(), "run `python -m tests.support.frozen_store`"


def test_migrations_lead_to_the_tables_of_a_new_store(known, project, tmp_path):
    def columns(folder):
        with closing(Database(StateFolder(folder))) as db:
            return db.rows("SELECT name, column_names, column_types FROM (SHOW ALL TABLES) ORDER BY name")

    assert columns(project.root / ".platform") == columns(tmp_path), HINT


def test_no_field_default_tool_or_event_that_stored_data_relies_on_has_changed(known):
    old, new = set(known["vocabulary"]), vocabulary()
    assert not {fact for fact in old - new if " requires " not in fact}, HINT
    assert not {fact for fact in new - old if " requires " in fact and fact.split()[0] in old}, HINT


async def test_an_old_store_opens_whole_and_its_runs_finish_with_no_call_repeated(known, project, monkeypatch):
    runs, ledger = known["runs"], project.write("work/ledger", "")
    with ScriptedModel() as model:
        model.respond(reply)
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
        async with hosted(project) as (platform, api):
            for path, old in known["views"].items():
                assert within(old, (await api.get(f"/api/v1{path}")).json()) == old, path
            reader = {"authorization": f"Bearer {known['token']}"}
            for path in ("timeline", "logs", "stats", "deliveries", *(f"runs/{it}/trace" for it in runs.values())):
                assert (await api.get(f"/api/v1/{path}", headers=reader)).status_code == 200, path
            assert [it for it in (await platform.plan()).changes if it.kind != "Settings"] == []
            assert "twelve weeks" in repr(await platform.knowledge.search("handbook", "parental leave"))
            assert "bees" in repr(await platform.items.search("a", "bees", user="ada"))

            approved = await platform.waits.decide(runs["approval"], "approve")
            assert approved.output == [["x", "y"], "re asked", "re delegated", "re guarded", "Oslo"]
            assert (await platform.waits.decide(runs["question"], "answer", text="Ada")).output == "Ada"
            assert (await platform.waits.resume(runs["failed"])).status == "succeeded"
            assert [wait.kind for wait in (await platform.runs.finish(runs["cut off"])).waits] == ["unknown"]
            assert (await platform.waits.resume(runs["cut off"], skip=True)).status == "succeeded"
            assert ([it for it in ledger.read_text().splitlines() if "tick" not in it], len(model.requests)) == (
                ["guarded", "fails"],
                1,
            )

            await platform.run("b", "Again", thread="chat", user="ada")
            assert [it["content"] for it in model.requests[-1]["messages"][1:]] == ["Hello", "re Hello", "Again"]
            ledger.write_text("")
            assert await platform.triggers.resume("clock")
            await eventually(lambda: "tick" in ledger.read_text())
