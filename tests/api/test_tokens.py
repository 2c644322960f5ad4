import asyncio

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from agentsd.api.errors import Unauthorized
from agentsd.api.table import OPERATIONS
from agentsd.contracts.errors import Conflict, Forbidden, InvalidInput
from agentsd.service.keyring import Keyring
from tests.support.hosted import client_of, hosted

RUNS = "/api/v1/runs"


async def bearer(platform, name, *scopes, **options):
    return {"authorization": f"Bearer {(await platform.tokens.create(name, scopes, **options)).secret}"}


async def test_each_operation_is_closed_to_a_token_without_its_scope(desk):
    async with hosted(desk) as (platform, api):
        run = await platform.run("a", skill="echo", inputs={"v": 1})
        tokens = {it: await bearer(platform, it[:3], it) for it in ("read", "run", "approve", "connect:t")}
        for operation in OPERATIONS:
            path = "/api/v1" + operation.path.replace(":path", "").replace("{run_id}", run.id)
            assert (await api.request(operation.method, path, headers={"authorization": ""})).status_code == 401
            for scope in tokens.keys() - set(operation.scopes):
                body = {"decision": "approve"} if "decisions" in path else {}
                refused = await api.request(operation.method, path, headers=tokens[scope], json=body)
                assert refused.status_code == 403, (operation, scope, refused.text)
        with pytest.raises(InvalidStatus, match="401"):
            await connect(str(api.base_url.copy_with(scheme="ws", path="/api/v1/anything")), proxy=None)
    assert not [it for it in OPERATIONS if it.method != "GET" and not it.keyless and "read" in it.scopes]


async def test_a_run_token_sees_its_own_runs_and_cannot_approve_them(desk):
    async with hosted(desk) as (platform, api):
        site, boss = [(await platform.tokens.create(*it)).secret for it in (("site", ["run"]), ("boss", ["approve"]))]
        async with client_of(api, site) as runner, client_of(api, boss) as approver:
            run = await runner.run("a", skill="send", on_event=lambda event: None)
            assert (run.status, run.by, (await runner.runs.get(run.id)).id) == ("waiting", "site", run.id)
            for attempt in (runner.waits.decide(run.id, "approve"), runner.waits.resume(run.id, retry=True)):
                with pytest.raises(Forbidden):
                    await attempt
            assert desk.ledger == []

            assert [it.run for it in await approver.waits.list()] == [run.id]
            assert (await approver.waits.decide(run.id, "approve", on_event=lambda event: None)).status == "succeeded"
            assert (await runner.runs.cancel((await runner.runs.rerun(run.id)).id)).error == "cancelled by site"
        acted = await platform.runs.timeline(run=run.id, types=["run.queued", "wait.answered"])
        assert [event.data["by"] for event in acted] == ["site", "boss"]


async def test_a_token_is_stored_hashed_and_checked_with_no_query(desk, monkeypatch):
    async with desk.open(server=True) as platform:
        keyring = Keyring(platform.core.store, "the-root")
        made, old = [await platform.tokens.create(it, ["read"], expires_in=f"{n}d") for it, n in (("a", 1), ("b", 0))]
        for name, scopes, error in (
            ("a", ["read"], Conflict),
            ("root", ["read"], Conflict),
            ("c", ["x"], InvalidInput),
        ):
            with pytest.raises(error):
                await platform.tokens.create(name, scopes)
        assert await keyring.find(made.secret) == made.token
        with monkeypatch.context() as patch:
            patch.delattr(type(platform.core.store), "ask")
            assert [await keyring.find(it) for it in (made.secret, old.secret, "x", "")] == [made.token] + [None] * 3
    stored = b"".join(path.read_bytes() for path in (desk.root / ".platform").glob("state.*"))
    assert made.secret.encode() not in stored


async def test_revoking_in_another_process_closes_streams_at_once_and_outlives_a_restore(desk, tmp_path):
    async with hosted(desk) as (platform, api):
        headers = await bearer(platform, "ci", "read")
        await platform.upkeep.backup(tmp_path / "backup")
        later = await bearer(platform, "later", "read")
        async with api.stream("GET", "/api/v1/logs/events", headers=headers) as stream:
            assert stream.status_code == 200
            await asyncio.to_thread(desk.cli, "tokens", "revoke", "ci")
            assert (await api.get(RUNS, headers=headers)).status_code == 401
            await stream.aread()
        await platform.upkeep.restore(tmp_path / "backup")
    async with hosted(desk) as (platform, api):
        assert [(await api.get(RUNS, headers=it)).status_code for it in (headers, later)] == [401, 200]

    (desk.root / ".platform" / "state.duckdb").unlink()
    async with desk.open() as platform:
        await platform.upkeep.restore(tmp_path / "backup")
    async with hosted(desk) as (platform, api), client_of(api, headers["authorization"].split()[1]) as client:
        with pytest.raises(Unauthorized, match="refused the token"):
            await client.runs.list()


async def test_a_stream_ends_when_its_token_expires(desk):
    async with desk.open(server=True) as platform:
        keyring = Keyring(platform.core.store, "the-root")
        made = await platform.tokens.create("brief", ["read"], expires_in="200ms")
        await keyring.outlast(made.token)
        assert await keyring.find(made.secret) is None
