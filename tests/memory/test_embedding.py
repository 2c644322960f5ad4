import os
import threading
from pathlib import Path

import pytest

from agentsd.contracts import events
from agentsd.memory import backlog, embedding
from agentsd.models import local
from agentsd.service.items import Turn
from agentsd.store.vectors import FindUnembedded
from tests.support.hosted import hosted
from tests.support.recalling import agents, embedded, embedder, find, keep, texts
from tests.support.sandbox import eventually, wait_for
from tests.support.scripted_model import vector

HUB = os.environ.get("HF_HOME") or str(Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "huggingface").expanduser())
NOTES = ("My car is red", "The soup is cold", "It rains a lot")


def knows_synonyms(text):
    return vector(text.replace("automobile", "car"))


async def health(platform):
    found = await platform.runs.timeline(types=[events.EMBEDDING_HEALTH])
    return [(event.data["name"], event.data["state"]) for event in sorted(found, key=lambda event: event.seq)]


@pytest.mark.skipif(not local.installed(), reason="fastembed is not installed")
def test_the_real_local_model_finds_a_paraphrase(project):
    project.manifests(agents())
    project.cli("apply", "--yes")
    notes = ["I am allergic to peanuts", "My car is a red hatchback", "We moved to Lisbon", "Our puppy chews shoes"]
    turns = project.write("notes.json", str({"notes": [{"text": note} for note in notes]}).replace("'", '"'))
    project.cli("run", "a", "--skill", "keep", "--inputs", turns)
    asked = ("run", "a", "--skill", "find", "--input", "query=Which vehicle do they drive?", "--json")
    best = project.cli(*asked, env={"HF_HOME": HUB}).json["output"][0]
    assert (best["text"], best["fallback"]) == ("My car is a red hatchback", None)


async def test_a_key_in_the_environment_sends_memory_nowhere(project, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setattr(local, "installed", lambda: False)
    (project.root / "agents.d/default-model.yaml").unlink()
    async with project.applied(agents()) as platform:
        await keep(platform, *NOTES)
        [hit] = await find(platform, "car")
    assert "agentsd[local]" in hit["fallback"]
    assert model.embeddings == []


async def test_each_text_is_embedded_once_at_the_first_recall_and_on_the_runs_account(project, model):
    embedder(project, model)
    model.vector = knows_synonyms
    async with project.applied(agents()) as platform:
        await keep(platform, *NOTES)
        await keep(platform, "My automobile is another user's", user="bo")
        assert model.embeddings == []
        run = await platform.run("a", skill="find", inputs={"query": "automobile"})
        assert [hit["text"] for hit in run.output][:1] == ["My car is red"]
        assert run.usage.input_tokens == 40
    async with project.open() as platform:
        assert await texts(platform, "automobile", limit=1) == ["My car is red"]
        await keep(platform, "One more")
        await find(platform, "more")
    assert sorted(embedded(model)) == sorted(["automobile", *NOTES, "automobile", "more", "One more"])


async def test_in_an_outage_writes_succeed_and_search_says_that_it_fell_back(project, model, monkeypatch):
    monkeypatch.setattr(embedding, "_FIRST_REST", 3600)
    embedder(project, model)
    model.vector = knows_synonyms
    model.fail_embedding(401, "the key is revoked")
    async with project.applied(agents()) as platform:
        await keep(platform, *NOTES)
        [hit] = await find(platform, "car")
        assert "words alone" in hit["fallback"]
        assert "the key is revoked" in hit["fallback"]
        await keep(platform, "A car again")
        assert len(await find(platform, "car")) == 2
        assert len(model.embeddings) == 1, "a model that is down is left alone"
    async with project.open() as platform:
        best = (await find(platform, "automobile"))[0]
        assert (best["text"], best["fallback"]) == ("A car again", None)
        assert await health(platform) == [("openai/embedder", "down"), ("openai/embedder", "up")]


async def test_a_server_catches_up_unasked_but_only_for_agents_that_recall(project, model, monkeypatch):
    monkeypatch.setattr(embedding, "_FIRST_REST", 0)
    embedder(project, model)
    async with hosted(project, agents()) as (platform, _):
        await keep(platform, "Never recalled", agent="b")
        await keep(platform, *NOTES)
        model.fail_embedding(401, "down")
        assert (await find(platform, "car"))[0]["fallback"]
        await keep(platform, "Written meanwhile")

        async def recovered():
            return ("openai/embedder", "up") in await health(platform) and "Written meanwhile" in embedded(model)

        await eventually(recovered)
        assert (await find(platform, "soup"))[0]["fallback"] is None
    assert sorted(embedded(model)) == sorted(["car", "soup", "Written meanwhile", *NOTES])


async def test_a_new_model_embeds_all_again_and_no_vectors_are_mixed(project, model):
    embedder(project, model)
    model.vector = knows_synonyms
    async with project.applied(agents()) as platform:
        await keep(platform, *NOTES)
        await find(platform, "soup")

        model.vector = lambda text: [-value for value in knows_synonyms(text)]  # an old vector would now come last
        embedder(project, model, "openai/another")
        await platform.apply(await platform.plan())
        assert await texts(platform, "automobile", limit=1) == ["My car is red"]

        model.vector = lambda text: [0.0, *knows_synonyms(text)]  # the server has another model under the same name
        assert await texts(platform, "automobile", limit=1) == ["My car is red"]
    assert embedded(model).count("The soup is cold") == 3


async def test_a_text_too_long_for_the_model_holds_up_nothing(project, model):
    embedder(project, model)
    async with project.applied(agents()) as platform:
        await keep(platform, "car " * 900, *NOTES)

        def refuse_the_next(text):
            if text == "soup":
                model.fail_embedding(400, "the input is too long")
            return vector(text)

        model.vector = refuse_the_next
        best = (await find(platform, "soup"))[0]
    assert (best["text"], best["fallback"]) == ("The soup is cold", None)


async def test_a_crash_while_indexing_loses_only_the_batch_under_way(project, model):
    embedder(project, model)
    async with project.applied(agents()) as platform:
        await platform.items.append("a", "t", [Turn(f"line {number}") for number in range(150)])
    killed = threading.Event()

    def stall_in_the_second_batch(text):
        if len(model.embeddings) == 3:
            killed.wait()
        return vector(text)

    model.vector = stall_in_the_second_batch
    process = project.spawn("memory", "search", "a", "line")
    try:
        wait_for(lambda: len(model.embeddings) == 3 or process.poll() is not None)
        process.kill()
        process.wait()
    finally:
        killed.set()
    kept = set(model.embeddings[1]["input"])
    async with project.open() as platform:
        found = await platform.items.search("a", "line 7", limit=1000)
    assert (len(found.hits), found.hits[0].item.text, found.fallback) == (150, "line 7", None)
    again = {text for request in model.embeddings[4:] for text in request["input"]}
    assert kept
    assert again == {f"user: line {number}" for number in range(150)} - kept


async def test_a_long_backlog_is_found_seldom_and_each_text_is_embedded_once(project, model, monkeypatch):
    monkeypatch.setattr(backlog, "_BATCH", 2)
    monkeypatch.setattr(backlog, "_FOUND_AT_ONCE", 10)
    found, find_them = [], FindUnembedded.run
    monkeypatch.setattr(FindUnembedded, "run", lambda *its: found.append(find_them(*its)) or [*found[-1]])
    embedder(project, model)
    async with project.applied(agents("{embedding: embedder}")) as platform:
        await platform.items.append("a", "t", [Turn(f"{n:02}") for n in range(25)])
    async with hosted(project):
        await eventually(lambda: len(embedded(model)) >= 25)
    assert sorted(embedded(model)) == [f"user: {n:02}" for n in range(25)]
    assert sorted(embedded(model)[:2]) == ["user: 23", "user: 24"]
    assert [len(serials) for serials in found if serials] == [10, 10, 5]
