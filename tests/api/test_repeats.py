import asyncio

from agentsd.service import repeats
from tests.support.hosted import hosted

RUNS = "/api/v1/runs"
ECHO = {"agent": "a", "skill": "echo", "inputs": {"v": 1}, "wait": True}
KEY = {"idempotency-key": "k-1"}


async def test_a_key_starts_one_run_among_concurrent_requests_and_across_a_restart(desk, monkeypatch):
    async with hosted(desk) as (platform, api):
        assert (await api.post(RUNS, json=ECHO | {"agent": "b"}, headers=KEY)).status_code == 404
        answers = await asyncio.gather(*(api.post(RUNS, json=ECHO, headers=KEY) for _ in range(8)))
        [(run_id, status)] = {(it.json()["id"], it.json()["status"]) for it in answers}
        assert (status, sum("idempotent-replayed" in it.headers for it in answers)) == ("succeeded", 7)
        [queued] = await platform.runs.timeline(types=["run.queued"])
        assert queued.data["request"]
        other = {"authorization": f"Bearer {(await platform.tokens.create('other', ['run'])).secret}"}
    async with hosted(desk) as (_, api):
        assert (await api.post(RUNS, json=dict(reversed(ECHO.items())), headers=KEY)).json()["id"] == run_id
        assert (await api.post(RUNS, json=ECHO | {"inputs": {"v": 2}}, headers=KEY)).status_code == 409
        assert (await api.post(f"{RUNS}/{run_id}/rerun", headers=KEY)).status_code == 409
        assert desk.ledger == ["1!"]
        assert (await api.post(RUNS, json=ECHO, headers=KEY | other)).json()["id"] != run_id
        assert (await api.post(RUNS, json=ECHO, headers={"idempotency-key": "k" * 256})).status_code == 400

        monkeypatch.setattr(repeats, "MAX_KEYS", 2)
        assert (await api.post(RUNS, json=ECHO, headers={"idempotency-key": "k-2"})).status_code == 429
        monkeypatch.setattr(repeats, "KEPT_FOR", 0)
        assert (await api.post(RUNS, json=ECHO, headers=KEY)).json()["id"] != run_id


async def test_a_repeated_decision_resume_or_change_takes_effect_once(desk):
    async with hosted(desk) as (platform, api):
        twice, failed, doomed = [await platform.run("a", skill=it) for it in ("twice", "fail", "send")]
    requests = {
        f"{RUNS}/{twice.id}/decisions": {"decision": "approve"},
        f"{RUNS}/{failed.id}/resume": {},
        f"{RUNS}/{doomed.id}/cancel": {},
    }
    for _ in range(2):
        async with hosted(desk) as (_, api):
            for _ in range(2):
                sent = [await api.post(it, json=body, headers={"idempotency-key": it}) for it, body in requests.items()]
                assert [it.json().get("status") for it in sent] == ["waiting", "failed", "cancelled"]
    assert (desk.ledger.count("sent"), desk.ledger.count("failed")) == (1, 3)


async def test_an_event_is_the_whole_body_and_is_sent_once(desk):
    async with hosted(desk) as (platform, api):
        sent = [await api.post("/api/v1/events/orders", json=[n], headers=KEY) for n in (1, 1, 2)]
        assert [it.status_code for it in sent] == [200, 200, 409]
        assert [(it.payload, it.data["by"]) for it in await platform.runs.timeline(types=["event.emitted"])] == [
            ([1], "root")
        ]


async def test_a_restore_does_not_free_a_key(desk, tmp_path):
    async with hosted(desk) as (platform, api):
        await platform.upkeep.backup(tmp_path / "backup")
        await api.post(RUNS, json=ECHO, headers=KEY)
        await platform.upkeep.restore(tmp_path / "backup")
    async with hosted(desk) as (_, api):
        assert (await api.post(RUNS, json=ECHO, headers=KEY)).status_code == 404
    assert desk.ledger == ["1!"]
