from datetime import UTC, datetime, timedelta

import pytest

from agentsd.contracts.errors import Conflict, NotFound
from agentsd.tools.builtin import schedules
from tests.support.scheduling import scheduling
from tests.support.scripted_model import text
from tests.support.skills import tool_results

WATCHER = "{kind: Agent, name: w, grants: [{allow: [schedule.*, memory.get, memory.set, agent.b]}]}"
MESSAGE = "Check {{ the }} price"


def later(**interval):
    return datetime.now(UTC) + timedelta(**interval)


async def test_a_monitor_from_a_chat_outlives_a_restart_and_can_only_read(project, model):
    async with scheduling(project, WATCHER) as it:
        model.call(("schedule_create", {"message": MESSAGE, "every": "1h"}))
        model.say("I will.")
        await it.platform.run("w", "Watch the price", thread="chat", user="ada")
        [made] = await it.platform.triggers.list()
        assert (made.source, made.agent, made.user, made.message) == ("every 1h", "w", "ada", MESSAGE)

    async with scheduling(project, start=later()) as it:
        model.call(
            ("memory_get", {"key": "k"}), ("memory_set", {"key": "k", "value": 1}), ("agent_b", {"message": "x"})
        )
        model.say("It is 5.")
        assert await it.at(made.next) == ["It is 5."]
        request = model.requests[-1]
        assert {tool["function"]["name"] for tool in request["tools"]} == {"memory_get", "schedule_list"}
        assert [result.split(":")[0] for result in tool_results(request)[1:]] == ["null", "Error", "Error"]
        assert [m["content"] for m in request["messages"] if m["role"] == "user"] == ["Watch the price", MESSAGE]
        assert (await it.platform.runs.list())[0].trigger == made.name

        await it.platform.triggers.delete(made.name)
        assert (await it.at(later(hours=3)), await it.platform.triggers.list()) == ([], [])
        with pytest.raises(NotFound):
            await it.platform.triggers.delete(made.name)


async def test_one_that_is_made_beside_others_keeps_its_place_across_a_restart(project, model, monkeypatch):
    model.respond(lambda body: text("Done"))
    async with scheduling(project, WATCHER, start=later()) as it:
        monkeypatch.setattr(it.scheduler, "_arrange", None)  # which reads every schedule
        terms = {"message": "Go", "every": "1d"}
        kept, gone = [(await it.platform.tools.call("w", "schedule.create", terms)).output for _ in range(2)]
        await it.scheduler.tick()
        await it.platform.tools.call("w", "schedule.delete", {"id": gone["id"]})
        due = datetime.fromisoformat(kept["next"])
        assert await it.at(due) == ["Done"]
    async with scheduling(project, start=due) as it:
        assert (await it.at(due), await it.at(due + timedelta(days=1))) == ([], ["Done"])


async def test_a_schedule_stops_when_it_expires_or_its_grant_goes(project, model):
    async with scheduling(project, WATCHER, start=later()) as it:
        for expires in ("90m", "30d"):
            await it.platform.tools.call("w", "schedule.create", {"message": "Go", "every": "1h", "expires": expires})
        model.say("Done")
        assert await it.at(later(hours=5)) == ["Done"]
        await it.apply("{kind: Agent, name: w}")
        assert await it.at(later(hours=9)) == []
        kept = (await it.platform.triggers.list())[-1]
        assert kept.next is None and "no longer granted" in (await it.platform.triggers.fire(kept.name)).reason


async def test_each_user_has_their_own_schedules_up_to_a_limit(project, monkeypatch):
    monkeypatch.setattr(schedules, "MAX_PER_USER", 2)
    burst = """{kind: Skill, name: burst, steps: {x: {tool: schedule.create, with: {message: Go, cron: "@daily"},
        each: [1, 2, 3, 4], on_error: continue}}}"""
    declared = "{kind: Trigger, name: t, every: 1h, agent: w, message: Go}"
    manifests = "\n---\n".join(
        [WATCHER.replace("grants", "skills: [burst], grants"), "{kind: Agent, name: b}", burst, declared]
    )
    async with project.applied(manifests) as platform:
        assert (await platform.run("w", skill="burst", user="ada")).tolerated == 2
        own = (await platform.tools.call("w", "schedule.list", user="ada")).output
        assert len(own) == 2
        for user in ("bob", None):
            assert (await platform.tools.call("w", "schedule.list", user=user)).output == []
            assert (
                "no schedule"
                in (await platform.tools.call("w", "schedule.delete", {"id": own[0]["id"]}, user=user)).error
            )
        await platform.tools.call("w", "schedule.delete", {"id": own[0]["id"]}, user="ada")
        assert [it.name for it in await platform.triggers.list("w")] == ["t", own[1]["id"]]
        with pytest.raises(Conflict, match="comes from a manifest"):
            await platform.triggers.delete("t")

        now = datetime.now(UTC)
        for terms in ({"every": "1d", "expires": "366d"}, {"at": f"{now + timedelta(366):%FT%T}"}):
            assert not (await platform.tools.call("w", "schedule.create", {"message": "Go", **terms})).error
        for terms, message in [
            ({}, "give one of"),
            ({"every": "5s"}, "at least 1m"),
            ({"cron": "* * * * * *"}, "5 fields"),
            ({"at": "2020-01-01T09:00"}, "would never fire"),
            ({"cron": "@daily", "timezone": "Mars/Olympus"}, "unknown time zone"),
            ({"every": "1d", "expires": "366d1s"}, "a year at most"),
            ({"at": f"{now + timedelta(366, 60):%FT%T}"}, "a year at most"),
        ]:
            assert message in (await platform.tools.call("w", "schedule.create", {"message": "Go", **terms})).error
