import asyncio

from agentsd.contracts import events
from agentsd.contracts.errors import StoreError
from tests.support.hosted import hosted
from tests.support.sandbox import eventually

MANIFESTS = "{kind: Agent, name: a}\n---\n{kind: Model, name: m, model: openai/big, base_url: 'http://127.0.0.1/v1'}"
UP = dict.fromkeys(("store", "models", "toolsets", "embeddings", "engine"), "up")
ANONYMOUS = {"authorization": ""}


async def report(platform, event_type, name, state):
    platform.core.record(event_type, {"name": name, "state": state, "reason": "it hung up"})
    await platform.core.store.acknowledged()


async def outages(platform):
    return [it.name for it in (await platform.health.report()).down]


async def test_what_is_down_shows_in_readyz_and_status_but_a_stranger_learns_only_the_part(project):
    async with hosted(project, MANIFESTS) as (platform, api):
        assert (await api.get("/readyz")).json() == {"status": "ok", "parts": UP, "down": []}
        await report(platform, events.MODEL_HEALTH, "openai/big", "down")
        await report(platform, events.TOOLSET_HEALTH, "shop", "down")
        await report(platform, events.TOOLSET_HEALTH, "shop", "up")
        await eventually(lambda: outages(platform))

        stranger = await api.get("/readyz", headers=ANONYMOUS)
        assert (stranger.status_code, stranger.json()) == (
            200,
            {"status": "degraded", "parts": UP | {"models": "down"}},
        )
        [outage] = (await api.get("/readyz")).json()["down"]
        assert (outage["part"], outage["name"], outage["reason"]) == ("models", "openai/big", "it hung up")
        assert 'agentsd_up{part="models"} 0.0' in (await api.get("/metrics")).text
        shown = (await asyncio.to_thread(project.cli, "status")).stdout
        assert "Down         openai/big (models)" in shown and "shop" not in shown


async def test_an_outage_is_forgotten_when_nothing_would_ever_report_its_end(project):
    async with project.applied(MANIFESTS) as platform:
        await report(platform, events.MODEL_HEALTH, "openai/big", "down")
        await report(platform, events.MODEL_HEALTH, "openai/gone", "down")
        await report(platform, events.EMBEDDING_HEALTH, "local/small", "down")
        assert await outages(platform) == ["openai/big", "openai/gone", "local/small"]
    async with project.applied(MANIFESTS.replace("name: a}", "name: a, description: New}")) as platform:
        assert await outages(platform) == ["openai/big", "local/small"]
    async with hosted(project) as (platform, _):
        assert await eventually(lambda: outages(platform)) == ["local/small"]


async def test_a_failing_store_makes_it_unready_and_is_recorded_once_it_recovers(project, monkeypatch):
    def full(*_):
        raise StoreError("the disk is full")

    async def states():
        found = await platform.runs.timeline(types=[events.STORE_HEALTH])
        return len(found) == 2 and [it.data["state"] for it in found]

    async with hosted(project, MANIFESTS) as (platform, api):
        with monkeypatch.context() as patch:
            patch.setattr("agentsd.store.database.Database.append", full)
            platform.core.record(events.NOTED, {})
            await eventually(lambda: outages(platform))
            stranger = await api.get("/readyz", headers=ANONYMOUS)
            assert stranger.status_code == 503
            assert stranger.json() == {"status": "unavailable", "parts": UP | {"store": "down"}}
            assert 'agentsd_up{part="store"} 0.0' in (await api.get("/metrics")).text
        assert await eventually(states) == ["down", "up"]
        assert (await api.get("/readyz")).status_code == 200
