import asyncio
import os
import socket
from pathlib import Path

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsd.tools.python.outcomes import may_have_been_sent
from agentsd.tools.sources import postgres_tls
from agentsd.tools.sources.postgres_rows import _literal
from tests.support.certificates import self_signed
from tests.support.granted import granted
from tests.support.postgres import PASSWORD, postgres
from tests.support.sandbox import eventually, wait_for

TOOLSETS = """
{kind: Toolset, name: postgres, extends: postgres, postgres: {superuser: true}}
---
{kind: Toolset, name: one, postgres: {secret: DATABASE_URL, connections: 1, statement_timeout: 0.3s, superuser: true}}
---
{kind: Toolset, name: plain, extends: postgres}
"""


@pytest.fixture(scope="session")
def address():
    with postgres() as address:
        yield address


@pytest.fixture
def admin(address):
    with psycopg.connect(address, autocommit=True) as connection:
        connection.execute("""
            DROP SCHEMA public CASCADE; CREATE SCHEMA public;
            CREATE TABLE notes (id serial PRIMARY KEY, body text NOT NULL, tags text[], extra jsonb);
            COMMENT ON COLUMN notes.body IS 'What it says';
            INSERT INTO notes (body) VALUES ('first')
        """)
        yield connection


@pytest.fixture
async def call(project, address, admin, caplog, monkeypatch):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    project.write(".env", f"DATABASE_URL={address}")
    async with granted(
        project, "[{allow: [postgres.*, one.*, plain.*]}]", TOOLSETS, marker=PASSWORD, caplog=caplog
    ) as call:
        yield call


def backends(admin, running):
    found = "SELECT pid FROM pg_stat_activity WHERE application_name = 'agentsd' AND state = 'active' AND query LIKE %s"
    return [pid for (pid,) in admin.execute(found, [running])]


async def test_values_are_bound_and_come_back_exactly(call):
    text = "'); DROP TABLE notes; -- %s $1 \\ é"
    values = [text, [text, None, "NULL", "{"], {"a": [1, None]}]
    insert = "INSERT INTO notes (body, tags, extra) VALUES ($1, $2, $3) RETURNING body, tags, extra"
    done = await call("postgres.execute", sql=insert, params=values)
    assert (done["affected"], list(done["rows"][0].values())) == (1, values)
    found = await call("postgres.query", sql="SELECT id FROM notes WHERE id = ANY($1) AND $2", params=[[2, 3], True])
    assert found == {"columns": ["id"], "rows": [{"id": 2}], "truncated": False}
    assert (await call("postgres.query", sql="/* none */ (SELECT id FROM notes LIMIT 0)"))["columns"] == ["id"]

    kinds = {
        "9223372036854775807::int8": 2**63 - 1,
        "12345678901234567890.123456789012": "12345678901234567890.123456789012",
        "0.1::float8 + 0.2": 0.1 + 0.2,
        "'NaN'::float8": "NaN",
        "'infinity'::date": "infinity",
        "'2024-02-29 12:00:00.000001+01'::timestamptz": "2024-02-29 11:00:00.000001+00",
        "interval '1 month 2 days'": "P1M2D",
        "'\\x00ff'::bytea": "\\x00ff",
        "'[0.5, 0.12345678901234567890123]'::jsonb": [0.5, "0.12345678901234567890123"],
        "(repeat('[', 100) || repeat(']', 100))::json": "[" * 100 + "]" * 100,
        "ARRAY[[1.10], [NULL::numeric]]": [["1.10"], [None]],
        "int4range(1, 5)": "[1,5)",
        "ROW(1, 'a')": "(1,a)",
        "point(1, 2)": "(1,2)",
        "NULL": None,
    }
    [row] = (await call("postgres.query", sql="SELECT " + ", ".join(f"{kind} AS x" for kind in kinds)))["rows"]
    assert list(row.values()) == list(kinds.values())
    assert "NUL" in await call.error("postgres.query", sql="SELECT $1", params=["a\0b"])


def test_any_list_of_texts_is_that_array(admin):
    @given(st.lists(st.none() | st.text(st.characters(codec="utf-8", min_codepoint=1)) | st.text('\\"{}, NUL')))
    def check(texts):
        assert admin.execute("SELECT %s::text[]", [_literal(texts)]).fetchone() == (texts,)

    check()


async def test_a_query_changes_nothing_and_no_call_leaves_anything_for_the_next(call, admin):
    for sql, problem in {
        "DELETE FROM notes": "a query starts with",
        "SET TRANSACTION READ WRITE": "a query starts with",
        "/* /* */ SELECT */ COPY notes TO STDOUT": "a query starts with",
        "-- \rCOPY notes TO STDOUT --\nSELECT": "a query starts with",
        "SELECT 1; COMMIT; DELETE FROM notes": "multiple commands",
        "WITH gone AS (DELETE FROM notes RETURNING id) SELECT * FROM gone": "read-only",
        "EXPLAIN ANALYZE DELETE FROM notes": "read-only",
        "SELECT nextval('notes_id_seq')": "read-only",
        "SELECT set_config('transaction_read_only', 'off', false)": "read-write mode",
    }.items():
        assert problem in await call.error("one.query", sql=sql)
    await call.run("one.query", sql="EXPLAIN ANALYZE CREATE TABLE made AS SELECT 1")
    assert admin.execute("SELECT count(*), to_regclass('made') FROM notes").fetchone() == (1, None)

    state = "SELECT pg_backend_pid() AS pid, current_setting('search_path') AS path"
    before = await call("one.query", sql=state)
    await call("one.query", sql="SELECT pg_advisory_lock(1), set_config('search_path', 'x', false)")
    await call("one.execute", sql="SET search_path = x")
    assert await call("one.query", sql=state) == before
    assert admin.execute("SELECT pg_try_advisory_lock(1)").fetchone() == (True,)
    assert "COPY cannot" in await call.error("one.execute", sql="COPY notes FROM STDIN")


async def test_rows_and_time_are_bounded_and_a_cancelled_call_stops_on_the_server(call, admin):
    endless = await call("postgres.query", sql="SELECT generate_series(1, 1e12::int8) AS n", limit=2)
    assert (endless["rows"], endless["truncated"]) == ([{"n": 1}, {"n": 2}], True)
    wide = await call("postgres.query", sql="SELECT repeat('x', 400000) FROM generate_series(1, 5)")
    assert (len(wide["rows"]), wide["truncated"]) == (2, True)
    assert "first row is larger" in await call.error("postgres.query", sql="SELECT repeat('x', 2000000)")
    many = "INSERT INTO notes (body) SELECT generate_series(1, 3000) RETURNING id"
    done = await call("postgres.execute", sql=many, limit=1)
    assert (done["affected"], len(done["rows"]), done["truncated"]) == (3000, 1, True)
    assert admin.execute("SELECT count(*) FROM notes").fetchone() == (3001,)

    slow = "SELECT set_config('statement_timeout', '0', false), pg_sleep(100)"
    assert "statement timeout" in await call.error("one.query", sql=slow)
    run = await call.start("postgres.query", sql="SELECT pg_sleep(100)")
    await eventually(lambda: backends(admin, "%pg_sleep%"))
    await call.platform.runs.cancel(run.id)
    async with asyncio.timeout(20):  # before the statement's own timeout
        await eventually(lambda: not backends(admin, "%pg_sleep%"))


async def test_tables_are_listed_and_described(call):
    listed = {"schema": "public", "name": "notes", "kind": "table", "comment": None}
    assert await call("postgres.tables") == {"tables": [listed], "truncated": False}
    assert (await call("postgres.tables", schema="other"))["tables"] == []
    described = await call("postgres.schema", table="public.notes")
    body = {"name": "body", "type": "text", "nullable": False, "default": None, "comment": "What it says"}
    assert (described["columns"][1], described["constraints"]) == (body, ["PRIMARY KEY (id)"])
    assert "does not exist" in await call.error("postgres.schema", table="nothing")


async def test_only_a_connection_lost_during_the_commit_leaves_a_write_in_doubt(call, admin):
    admin.execute("""
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(100); END';
        CREATE CONSTRAINT TRIGGER late AFTER DELETE ON notes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall()
    """)
    outcomes = []
    for sql, running in (("SELECT pg_sleep(100)", "%pg_sleep%"), ("DELETE FROM notes", "COMMIT")):
        run = asyncio.create_task(call.run("postgres.execute", sql=sql))
        [pid] = await eventually(lambda running=running: backends(admin, running))
        admin.execute("SELECT pg_terminate_backend(%s)", [pid])
        outcomes.append(await run)
    assert "nothing was changed" in outcomes[0].error
    assert [wait.kind for wait in outcomes[1].waits] == ["unknown"]


async def test_calls_queue_for_connections_and_outlive_their_loss(call, admin):
    sql = "SELECT pg_backend_pid() AS pid, pg_sleep(0.05)"
    pids = {it["rows"][0]["pid"] for it in await asyncio.gather(*(call("postgres.query", sql=sql) for _ in range(24)))}
    assert len(pids) <= 8
    for pid in pids:
        admin.execute("SELECT pg_terminate_backend(%s, 10000)", [pid])
    assert await call("postgres.query", sql="SELECT 1")


async def test_a_changed_secret_is_used_at_once_and_a_bad_one_is_explained_but_not_shown(call, project, address, admin):
    assert (await call("postgres.query", sql="SELECT $1 AS x", params=["a"]))["rows"] == [{"x": "a"}]
    admin.execute("INSERT INTO notes (body) VALUES (%s)", [PASSWORD])
    assert (await call("postgres.query", sql="SELECT body FROM notes WHERE id = 2"))["rows"] == [{"body": "[secret]"}]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for changed, problem in {
            address.replace(PASSWORD, f"{PASSWORD}-old"): "password authentication failed",
            f"postgresql://boss:{PASSWORD}@127.0.0.1:{closed.getsockname()[1]}/x": "is unreachable",
            address.replace(PASSWORD, f"{PASSWORD}%zz"): "is not of the form",
        }.items():
            project.write(".env", f"DATABASE_URL={changed}")
            assert problem in await call.error("postgres.tables")
    project.write(".env", f"DATABASE_URL={address.replace('boss', 'reader')}")
    assert "is unreachable" in await call.error("postgres.tables")
    admin.execute(f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'")
    assert (await call("postgres.tables"))["tables"] == []


async def test_a_superuser_and_a_public_host_without_tls_must_be_asked_for(call, project, address, admin, monkeypatch):
    assert "`superuser: true`" in await call.error("plain.query", sql="SELECT 1")
    admin.execute(f"CREATE ROLE clerk LOGIN PASSWORD '{PASSWORD}'")
    monkeypatch.setattr(postgres_tls, "is_public", lambda address: True)
    project.write(".env", f"DATABASE_URL={address.replace('boss', 'clerk')}")
    assert "unless the address has an `sslmode`" in await call.error("plain.query", sql="SELECT 1")
    project.write(".env", f"DATABASE_URL={address.replace('boss', 'clerk')}?sslmode=disable")
    assert (await call("plain.query", sql="SELECT 1 AS x"))["rows"] == [{"x": 1}]


@pytest.fixture
def certificate(address, admin):
    """The server offers TLS with it, until the test ends."""

    def switch(state):
        def has_switched():
            with psycopg.connect(address) as connection:
                return connection.pgconn.ssl_in_use == (state == "on")

        admin.execute(f"ALTER SYSTEM SET ssl = {state}")
        admin.execute("SELECT pg_reload_conf()")
        wait_for(has_switched)

    folder, pem = Path(admin.execute("SHOW data_directory").fetchone()[0]), b"".join(self_signed())
    for file in (folder / "server.crt", folder / "server.key"):
        file.write_bytes(pem)
        file.chmod(0o600)
        os.chown(file, folder.stat().st_uid, -1)
    switch("on")
    yield pem.decode()
    switch("off")


async def test_a_server_proves_itself_by_tls(certificate, call, project, address, monkeypatch):
    async def ask(options):
        project.write(".env", f"DATABASE_URL={address}?{options}")
        run = await call.run("postgres.query", sql="SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
        return run.error or run.output["rows"][0]["ssl"]

    project.write("other.pem", self_signed()[0].decode())
    trusted = project.write("ca.pem", certificate)
    assert await ask("sslrootcert=ca.pem") is True
    assert "certificate verify failed" in await ask("sslrootcert=other.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
    assert await ask("sslmode=verify-full") is True
    monkeypatch.setattr(postgres_tls, "is_public", lambda address: True)
    assert await ask("application_name=public") is True


def test_a_python_tool_that_loses_its_connection_has_an_unknown_outcome(address):
    with psycopg.connect(address) as connection:
        with socket.socket(fileno=os.dup(connection.fileno())) as link:
            link.shutdown(socket.SHUT_RD)
        with pytest.raises(psycopg.OperationalError) as lost:
            connection.execute("SELECT pg_sleep(1)")
    with pytest.raises(psycopg.OperationalError) as refused:
        psycopg.connect(address.replace(PASSWORD, "wrong"))
    assert (may_have_been_sent(lost.value), may_have_been_sent(refused.value)) == (True, False)
