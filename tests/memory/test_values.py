import asyncio
import random
import signal
import time

import pytest

from agentsd.contracts.errors import InvalidInput, NotFound
from agentsd.store import value_cache
from agentsd.store.requests import Query
from tests.support.effort import cases
from tests.support.remembering import agents, attempt, use
from tests.support.sandbox import eventually
from tests.support.skills import one_skill


class StoredKeys(Query[list[str]], frozen=True):
    def run(self, db):
        return [key for (key,) in db.rows("SELECT key FROM memory ORDER BY key")]


async def test_values_belong_to_one_agent_and_one_user(project):
    async with project.applied(agents("a", "b")) as platform:
        for user in (None, "ann", "bob"):
            await use(platform, "memory.set", user=user, key="city", value=f"Zürich of {user}")
        await use(platform, "memory.delete", user="bob", key="city")

        assert await use(platform, "memory.get", user="ann", key="city") == "Zürich of ann"
        assert await use(platform, "memory.get", user="bob", key="city", default=0) == 0
        assert await use(platform, "memory.get", agent="b", user="ann", key="city") is None
        assert await use(platform, "memory.keys", user="bob") == []
        found = await use(platform, "memory.search", user="ann", query="ZURICH city")
        assert found == [{"key": "city", "value": "Zürich of ann"}]
        assert await use(platform, "memory.search", user="ann", query="Zürich Oslo") == []

        assert await use(platform, "shared.increment", user="ann", space="self", key="served") == 1
        assert await use(platform, "shared.increment", user="bob", space="self", key="served") == 2
    assert project.cli("memory", "get", "a", "served", "--json").json == 2
    assert [it["value"] for it in project.cli("memory", "list", "a", "--user", "ann", "--json").json] == [
        "Zürich of ann"
    ]


async def test_a_space_opens_only_by_a_grant_of_its_own_which_a_plan_shows(project):
    own, team = "{allow: skill.*}, {allow: memory.*}", "{allow: shared.*, where: {space: team}}"
    reader = "{kind: Agent, name: b, grants: [%s]}"
    async with project.applied(agents("a") + reader % own) as platform:
        await use(platform, "shared.set", user="ann", space="team", key="k", value=1)
        assert (await attempt(platform, "shared.get", agent="b", space="team", key="k")).fault == "denied"

        project.manifests(agents("a") + reader % f"{own}, {team}")
        plan = await platform.plan()
        assert {(it.agent, it.tool, it.change) for it in plan.permissions} >= {("b", "shared.get", "widened")}
        await platform.apply(plan)
        assert await use(platform, "shared.get", agent="b", user="bob", space="team", key="k") == 1
        assert (await attempt(platform, "shared.get", agent="b", space="other", key="k")).fault == "denied"
        assert [it.key for it in await platform.memory.list("b", space="team")] == ["k"]
        assert await platform.memory.list("a") == await platform.memory.orphans() == []


async def test_a_value_expires_and_its_row_is_removed(project):
    async with project.applied(agents("a")) as platform:
        await use(platform, "memory.set", key="lasting", value=1, ttl="1h")
        expires_at = (await platform.memory.list("a"))[0].expires_at
        assert await use(platform, "memory.increment", key="lasting", by=0.5, ttl="1ms") == 1.5
        assert (await platform.memory.list("a"))[0].expires_at == expires_at

        await use(platform, "memory.set", key="brief", value=1, ttl="200ms")
        await use(platform, "memory.keys")
        due = time.time() + 0.2
        await eventually(lambda: time.time() > due)
        assert (await use(platform, "memory.get", key="brief"), await use(platform, "memory.keys")) == (
            None,
            ["lasting"],
        )
        await platform.upkeep.gc()
        assert await platform.core.store.ask(StoredKeys()) == ["lasting"]
        assert await use(platform, "memory.set_if_absent", key="brief", value=2) is True


async def test_increments_and_claims_are_atomic_across_runs_and_holders(project):
    async with project.applied(agents("a")) as first, project.open() as second:
        sides = [first, second] * 20
        sums = await asyncio.gather(*(use(side, "memory.increment", key="n") for side in sides))
        assert sorted(sums) == list(range(1, 41))
        claims = (use(side, "memory.set_if_absent", key="owner", value=n) for n, side in enumerate(sides))
        won = await asyncio.gather(*claims)
        assert (won.count(True), won.index(True)) == (1, await second.memory.get("a", "owner"))


DIE_AFTER_THE_NEXT_CHANGE = """
    from agentsd.store.holder import Holder

    @tool
    def arm() -> None:
        decide = Holder._decide
        Holder._decide = lambda self, jobs: decide(self, [jobs[0]._replace(reply=lambda *_: os.kill(os.getpid(), 9))])
"""


@pytest.mark.parametrize(
    ("step", "output"),
    [("memory.increment, with: {key: k, by: 5}", 5), ("memory.set_if_absent, with: {key: k, value: 5}", True)],
)
async def test_a_change_that_was_committed_just_before_a_kill_is_not_made_again(project, step, output):
    project.tools(DIE_AFTER_THE_NEXT_CHANGE)
    steps = f"arm: {{tool: t.arm}}\nchange: {{tool: {step}, after: arm}}"
    async with project.applied(one_skill(steps, skill="output: '{{ steps.change }}'")):
        pass
    project.cli("run", "a", "--skill", "s", code=-signal.SIGKILL)
    async with project.open() as platform:
        assert await platform.memory.get("a", "k") == 5
        [run] = await platform.runs.list()
        assert ((await platform.waits.resume(run.id)).output, await platform.memory.get("a", "k")) == (output, 5)


@pytest.mark.parametrize("cache_size", [1500, 3500, 1 << 20])
async def test_any_order_of_reads_and_writes_behaves_as_a_dict(project, monkeypatch, cache_size):
    monkeypatch.setattr(value_cache, "_MAX_SIZE", cache_size)
    monkeypatch.setattr(value_cache, "_LOOKUPS_BEFORE_LISTING", 2)
    chance, expected = random.Random(cache_size), {None: {}, "ann": {}}
    async with project.applied(agents("a")) as platform:
        for number in range(cases(50)):
            user, key = chance.choice(list(expected)), f"k{chance.randrange(4)}"
            kept, where = expected[user], {"user": user, "key": key}
            match chance.choice(["set", "delete", "get", "increment", "set_if_absent", "list"]):
                case "set":
                    kept[key] = number
                    await use(platform, "memory.set", value=number, **where)
                case "delete":
                    kept.pop(key, None)
                    await use(platform, "memory.delete", **where)
                case "get":
                    assert await use(platform, "memory.get", **where) == kept.get(key)
                case "increment":
                    kept[key] = kept.get(key, 0) + 1
                    assert await use(platform, "memory.increment", **where) == kept[key]
                case "set_if_absent":
                    assert await use(platform, "memory.set_if_absent", value=number, **where) == (key not in kept)
                    kept.setdefault(key, number)
                case "list":
                    assert {it.key: it.value for it in await platform.memory.list("a", user=user)} == kept


async def test_bad_values_are_refused_and_pages_are_bounded(project, monkeypatch):
    async with project.applied(agents("a")) as platform:
        for key in "abcdef":
            await platform.memory.set("a", key, "x" * 1_000_000)
        assert [it["key"] for it in await use(platform, "memory.search", query="xx")] == list("abcde")
        assert [it.key for it in await platform.memory.list("a")] == list("abcdef")
        assert [it.key for it in await platform.memory.list("a", after="c", limit=2)] == list("de")
        monkeypatch.setattr("agentsd.service.memory._MAX_PARTS", 1)
        with pytest.raises(InvalidInput, match="at most 5 at a time"):
            await platform.memory.list("a")

        assert "its type is string" in (await attempt(platform, "memory.increment", key="a")).error
        assert "too large" in (await attempt(platform, "memory.increment", key="n", by=1e300)).error
        assert "1 MiB" in (await attempt(platform, "memory.set", key="n", value="é" * 600_000)).error
        for wrong in ({"ttl": "0s"}, {"ttl": "soon"}, {"user": ""}, {"space": "A B"}, {"user": "u", "space": "s"}):
            with pytest.raises(InvalidInput):
                await platform.memory.set("a", "n", 1, **wrong)
        with pytest.raises(NotFound):
            await platform.memory.get("a", "n")


async def test_scratch_values_last_for_one_run_and_a_note_is_only_a_note(project):
    steps = """
        before: {tool: scratch.get, with: {key: k, default: unset}}
        set: {tool: scratch.set, with: {key: k, value: [1]}, after: before}
        note: {tool: timeline.note, with: {name: run.succeeded, data: {n: 1}}, after: set}
        pause: {tool: human.ask, with: {question: Well}, after: note}
        later: {tool: scratch.get, with: {key: k}, after: pause}
    """
    async with project.applied(
        one_skill(steps, skill="output: ['{{ steps.before }}', '{{ steps.later }}']")
    ) as platform:
        first, second = [await platform.run("a", skill="s") for _ in range(2)]
        assert (await platform.waits.decide(first.id, "answer", text="Yes.")).output == ["unset", [1]]
    async with project.open() as platform:
        [note] = await platform.runs.timeline(run=second.id, types=["timeline", "run.succeeded"])
        assert (note.type, note.data, note.payload) == ("timeline.noted", {"name": "run.succeeded"}, {"n": 1})
        assert (await platform.waits.decide(second.id, "answer", text="Yes.")).output == ["unset", [1]]
        assert await platform.memory.list("a") == []
