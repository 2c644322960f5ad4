"""The store's tables, as numbered migrations. A released migration is never edited: a change is a new one.

There are no indexes or unique constraints. They slow the append path, and keep DuckDB from reclaiming deleted rows.
Rows lie in the order of `seq`, and run ids sort by time, so DuckDB's zone maps find both.
"""

from duckdb import DuckDBPyConnection

from agentsd.contracts.errors import StoreError

MIGRATIONS = (
    """
    CREATE TABLE migrations (number INTEGER);
    CREATE TABLE events (
        seq BIGINT, time DOUBLE, root VARCHAR, run VARCHAR, agent VARCHAR, type VARCHAR, place VARCHAR,
        data VARCHAR, payload VARCHAR USING COMPRESSION zstd
    );
    CREATE TABLE revisions (
        number INTEGER, record VARCHAR, identities VARCHAR USING COMPRESSION zstd, includes VARCHAR,
        content VARCHAR USING COMPRESSION zstd
    );
    CREATE TABLE projections (name VARCHAR, seq BIGINT);
    CREATE TABLE runs (
        id VARCHAR, root VARCHAR, agent VARCHAR, origin VARCHAR, first_seq BIGINT, created_at DOUBLE,
        status VARCHAR, standing VARCHAR, last_seq BIGINT, changed_at DOUBLE
    );
    CREATE TABLE waits (
        seq BIGINT, time DOUBLE, root VARCHAR, run VARCHAR, agent VARCHAR, place VARCHAR, data VARCHAR,
        payload VARCHAR, due_at DOUBLE, answer VARCHAR
    );
    CREATE TABLE memory (agent VARCHAR, key VARCHAR, value VARCHAR, time DOUBLE);
    CREATE TABLE turns (
        seq BIGINT, agent VARCHAR, thread VARCHAR, person VARCHAR, run VARCHAR, messages VARCHAR USING COMPRESSION zstd
    );
    CREATE TABLE uses (counter VARCHAR, time DOUBLE, amount DOUBLE, owner VARCHAR);
    CREATE TABLE leases (counter VARCHAR, time DOUBLE, ceiling DOUBLE, owner VARCHAR);
    CREATE TABLE cache (key VARCHAR, seq BIGINT, expires_at DOUBLE, time DOUBLE, value VARCHAR USING COMPRESSION zstd);
    CREATE TABLE stopped (agent VARCHAR);
    """,
)


def migrate(db: DuckDBPyConnection) -> None:
    """Bring the file up to date. One from a newer version is refused untouched."""
    [(exists,)] = db.execute("SELECT count(*) FROM duckdb_tables() WHERE table_name = 'migrations'").fetchall()
    version = db.execute("SELECT max(number) FROM migrations").fetchall()[0][0] if exists else 0
    if version > len(MIGRATIONS):
        db.execute("PRAGMA disable_checkpoint_on_shutdown")
        raise StoreError(
            f"the store has format {version}, and this agentsd reads up to {len(MIGRATIONS)}; upgrade agentsd"
        )
    for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
        db.execute(f"BEGIN; {script}; INSERT INTO migrations VALUES ({number}); COMMIT; CHECKPOINT")
