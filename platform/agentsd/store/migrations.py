"""The store's tables, as the numbered migrations in tables/. A released one is never edited.

There are no indexes or unique constraints. They slow the append path, and keep DuckDB from reclaiming deleted rows.
Rows lie in the order of `seq`, and run ids sort by time, so DuckDB's zone maps find both.
"""

from pathlib import Path

from duckdb import DuckDBPyConnection

from agentsd.contracts.errors import StoreError

MIGRATIONS = tuple(path.read_text("utf-8") for path in sorted(Path(__file__).with_name("tables").glob("*.sql")))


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
