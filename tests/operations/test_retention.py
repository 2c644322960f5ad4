import asyncio
import time

from agentsd.contracts.values import encode
from agentsd.service.retention import keep_tidy
from agentsd.store.deliveries import OutcomeOf
from agentsd.store.memory import ReadThread
from agentsd.store.requests import Command
from agentsd.store.schedules import KeepPlaces, Place, ReadPlaces
from agentsd.store.timeline import LastSeq
from tests.support.sandbox import eventually

DAY = 86400


class Sql(Command[list], frozen=True):
    statement: str

    def run(self, db):
        return [row[0] for row in db.rows(self.statement)]


def happened(platform, days_ago, event_type, data, *, run=None, position=None):
    platform.core.store.append(
        (time.time() - days_ago * DAY, run, run, "boss", event_type, position, encode(data), "1")
    )


def past_run(platform, name, days_ago, ending="run.succeeded", parent=None):
    happened(platform, 90, "run.queued", {"agent": "boss", "revision": 1, "parent": parent}, run=name)
    happened(platform, days_ago, ending, {}, run=name)


async def test_ended_runs_go_and_memory_threads_and_waiting_runs_stay(shop, platform, model, busy_run):
    model.say("Hello.")
    await platform.run("helper", "Hi.", thread="t")
    await platform.memory.set("boss", "k", 1)
    waiting = await platform.run("boss", skill="gated")
    store = platform.core.store
    gone, kept = (shop.write(f".platform/workspaces/boss/runs/{run.id}/f", "x") for run in (busy_run, waiting))
    assert (await platform.upkeep.gc()).runs == 0
    last = await store.ask(LastSeq())

    assert (await platform.upkeep.gc("0s")).runs == 3
    assert await store.ask(LastSeq()) > last
    assert await store.ask(Sql("SELECT DISTINCT root FROM events WHERE root IS NOT NULL")) == [waiting.id]
    assert (gone.parent.exists(), kept.exists()) == (False, True)
    assert (await platform.reports.sql("SELECT value FROM memory")).rows == [[1]]
    assert len(await store.ask(ReadThread("helper", "t", None, ""))) == 1
    assert (await platform.waits.decide(waiting.id, "approve")).status == "succeeded"


async def test_background_runs_keep_their_family_and_its_counters(platform):
    past_run(platform, "alone", 40)
    past_run(platform, "waits", 40, "run.waiting")
    past_run(platform, "its-child", 40, parent="waits")
    past_run(platform, "elder", 40)
    past_run(platform, "middle", 40, parent="elder")
    past_run(platform, "young", 1, parent="middle")
    for days_ago, counter in ((40, "run:alone usd"), (40, "run:elder usd"), (9, "old"), (7, "recent")):
        happened(platform, days_ago, "limit.used", {"amounts": [[counter, 1]]})
        await platform.core.store.ask(
            Sql(f"INSERT INTO leases VALUES ('{counter}', {time.time() - days_ago * DAY}, 1, 'x')")
        )
    happened(platform, 2, "cache.set", {"key": "expired", "lifetime": DAY})
    happened(platform, 2, "cache.set", {"key": "fresh", "lifetime": 3 * DAY})

    removed = await platform.upkeep.gc()
    assert (removed.runs, removed.cached, removed.counts) == (1, 1, 4)
    ask = platform.core.store.ask
    assert await ask(Sql("SELECT id FROM runs ORDER BY 1")) == ["elder", "its-child", "middle", "waits", "young"]
    for table in ("uses", "leases"):
        assert await ask(Sql(f"SELECT counter FROM {table} ORDER BY 1")) == ["recent", "run:elder usd"]
    assert await ask(Sql("SELECT key FROM cache")) == ["fresh"]


async def test_delivery_ids_and_each_last_tick_outlast_their_events(platform):
    store = platform.core.store
    await store.ask(KeepPlaces({"yearly": Place("s", 0, 1)}, 0))
    for days_ago in (50, 40):
        happened(platform, days_ago, "trigger.fired", {"tick": 100 - days_ago}, position="yearly")
    for days_ago in (8, 6):
        happened(platform, days_ago, "trigger.fired", {"ids": [str(days_ago)]}, position="hook")
    assert (await platform.upkeep.gc("0s")).events == 4
    assert (await store.ask(ReadPlaces()))["yearly"].through == 60
    assert [await store.ask(OutcomeOf(it)) for it in "86"] == [[], [None]]


async def test_a_server_tidies_in_batches_by_the_projects_setting(shop, platform):
    shop.write("platform.yaml", "retention: 2d")
    await platform.apply(await platform.plan())
    for number in range(450):
        past_run(platform, f"old{number}", 3)
    past_run(platform, "new", 1)

    async def only_the_new_one_is_left():
        return [run.id for run in await platform.runs.list()] == ["new"]

    duty = asyncio.create_task(keep_tidy(platform.core))
    await eventually(only_the_new_one_is_left)
    duty.cancel()
    assert [event.data["runs"] for event in await platform.runs.timeline(types=["store.tidied"])] == [200, 200, 50]


def test_a_wrong_duration_is_explained(shop):
    assert "expected a duration" in shop.cli("gc", "--older-than", "soon", code=1).stderr
