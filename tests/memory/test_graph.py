import random

from tests.support.effort import cases
from tests.support.remembering import agents, attempt, use


def link(source, target, relation="knows", **more):
    return {"source": source, "relation": relation, "target": target, **more}


def names(found):
    return {entity["name"]: entity["depth"] for entity in found["entities"]}


async def test_a_walk_is_bounded_and_stays_with_its_agent_and_user(project):
    async with project.applied(agents("a", "b")) as platform:

        async def query(user="ann", **arguments):
            return await use(platform, "kg.query", user=user, **arguments)

        ring = [link(f"p{n}", f"p{(n + 1) % 5}") for n in range(5)]
        star = [link("hub", f"s{n}", "owns") for n in range(300)]
        person = {"name": "p0", "type": "person", "properties": {"age": 3}}
        await use(platform, "kg.upsert", user="ann", entities=[person, {"name": "Zoë"}], relations=ring + star)

        assert await query(entity="p0", direction="out") == {
            "entities": [person | {"depth": 0}, {"name": "p1", "type": None, "properties": {}, "depth": 1}],
            "relations": [link("p0", "p1", properties={})],
            "truncated": False,
        }
        whole = await query(type="person", depth=6)
        assert (names(whole), len(whole["relations"])) == ({"p0": 0, "p1": 1, "p4": 1, "p2": 2, "p3": 2}, 5)
        assert names(await query(entity="p0", direction="in", depth=2)) == {"p0": 0, "p4": 1, "p3": 2}
        assert names(await query(entity="p0", relation="owns")) == {"p0": 0}
        assert names(await query(search="ZOE")) == {"Zoë": 0}
        for bounds, count in (({"fan_out": 7}, 8), ({"fan_out": 500, "limit": 20}, 20)):
            found = await query(entity="hub", **bounds)
            assert (len(found["entities"]), len(found["relations"]), found["truncated"]) == (count, count - 1, True)

        for other in ({"user": "bob"}, {"user": None}, {"agent": "b"}):
            assert await query(**other) == {"entities": [], "relations": [], "truncated": False}
        large = {"name": "x", "properties": {"text": "x" * 5000}}
        assert "4 KiB" in (await attempt(platform, "kg.upsert", entities=[large])).error


async def test_changes_apply_in_order_however_many_come_between_two_queries(project):
    chance, entities, relations = random.Random(1), {}, {}
    async with project.applied(agents("a")) as platform:
        for number in range(cases(60)):
            one, other = chance.choices("xyz", k=2)
            properties = chance.choice([{}, {"properties": {"n": number}}])
            match chance.choice(["entity", "entity", "relation", "relation", "no entity", "no relation", "query"]):
                case "entity":
                    given = properties | chance.choice([{}, {"type": f"t{number}"}])
                    entities[one] = entities.get(one, {}) | given
                    await use(platform, "kg.upsert", entities=[{"name": one, **given}])
                case "relation":
                    relations[one, other] = relations.get((one, other), {}) | properties.get("properties", {})
                    await use(platform, "kg.upsert", relations=[link(one, other, **properties)])
                case "no entity":
                    entities.pop(one, None)
                    relations = {ends: kept for ends, kept in relations.items() if one not in ends}
                    await use(platform, "kg.delete", entities=[one])
                case "no relation":
                    relations.pop((one, other), None)
                    await use(platform, "kg.delete", relations=[link(one, other)])
                case "query":
                    found = await use(platform, "kg.query")
                    assert {(it["source"], it["target"]): it["properties"] for it in found["relations"]} == relations
                    assert found["entities"] == [
                        {"name": name, "type": None, "properties": {}, "depth": 0} | entities.get(name, {})
                        for name in sorted({*entities, *(end for ends in relations for end in ends)})
                    ]
