"""The store's tables, as the numbered migrations in tables/. A released one is never edited.

There are no indexes or unique constraints. They slow the append path, and keep DuckDB from reclaiming deleted rows.
Rows lie in the order of `seq`, and run ids sort by time, so DuckDB's zone maps find both.
"""

from pathlib import Path

from duckdb import CatalogException, DuckDBPyConnection

from agentsd.contracts.errors import StoreError

MIGRATIONS = tuple(path.read_text("utf-8") for path in sorted(Path(__file__).with_name("tables").glob("*.sql")))


def migrate(db: DuckDBPyConnection) -> None:
    """Bring the file up to date. One from a newer version is refused untouched."""
    try:
        [(version,)] = db.execute("SELECT max(number) FROM migrations").fetchall()
    except CatalogException:  # asking the catalogue first would add 10 ms to every command
        version = 0
    if version > len(MIGRATIONS):
        db.execute("PRAGMA disable_checkpoint_on_shutdown")
        raise StoreError(
            f"the store has format {version}, and this agentsd reads up to {len(MIGRATIONS)}; upgrade agentsd"
        )
    pending = enumerate(MIGRATIONS[version:], start=version + 1)
    if scripts := "".join(f"{script}; INSERT INTO migrations VALUES ({number}); " for number, script in pending):
        db.execute(f"BEGIN; {scripts} COMMIT; CHECKPOINT")
