"""Requests that remove all that is kept of one user, and then their bytes from the file."""

import shutil
from contextlib import closing

import duckdb
from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.disk import sync
from agentsd.contracts.errors import StoreError
from agentsd.contracts.runs import ENDED
from agentsd.contracts.values import encode
from agentsd.store.database import Database, Reader
from agentsd.store.folder import StateFolder
from agentsd.store.projections import PROJECTIONS, RUNS
from agentsd.store.requests import Command, Exclusive, Query, sql_list
from agentsd.store.snapshots import SNAPSHOT, CopyStore
from agentsd.store.trigger_projections import FIRINGS

_THEIR_RUNS = "FROM runs WHERE root IN (SELECT root FROM runs WHERE (origin ->> 'user') = ?)"
_SENT_FOR_THEM = f"""
    WITH firings AS (
        SELECT seq, (data ->> 'event')::BIGINT AS event, data ->> 'user' AS person FROM events
        WHERE type IN {sql_list(FIRINGS)}
    ), sent AS (
        SELECT seq FROM events
        WHERE type = '{events.EMITTED}' AND run IS NULL AND seq IN (SELECT event FROM firings WHERE person = $2)
    )
    FROM sent UNION ALL SELECT seq FROM firings WHERE person IS NULL AND event IN (FROM sent)
"""
"""An event from outside names no user until a trigger does, and each trigger that it was offered to has a copy."""
_TABLES_WITH_USERS = """
    SELECT table_name FROM duckdb_columns() WHERE column_name = 'person' AND database_name = current_database()
"""


class TheirRun(Struct, frozen=True):
    id: str
    root: str
    agent: str
    revision: int
    ended: bool


class RunsOf(Query[list[TheirRun]], frozen=True):
    needs = (RUNS,)
    slow = True
    user: str

    def run(self, db: Reader) -> list[TheirRun]:
        rows = db.rows(f"SELECT id, root, agent, (origin ->> 'revision')::INTEGER, status {_THEIR_RUNS}", self.user)
        return [TheirRun(run, root, agent, revision, status in ENDED) for run, root, agent, revision, status in rows]


class DeleteUser(Command[dict[str, int] | None], frozen=True):
    """Gives how many rows each table lost. None, with nothing deleted, if the user has a run that is not `cleared`."""

    needs = PROJECTIONS
    user: str
    cleared: list[str]
    """The runs that have ended, and whose files are gone."""
    by: str

    def run(self, db: Database) -> dict[str, int] | None:
        runs = RunsOf(self.user).run(db)
        if {run.id for run in runs} - set(self.cleared) or not all(run.ended for run in runs):
            return None
        ids, theirs = [run.id for run in runs], "(SELECT unnest($1::VARCHAR[]))"
        deletions: dict[str, tuple[object, ...]] = {
            "events": (f"run IN {theirs} OR (data ->> 'user') = $2 OR seq IN ({_SENT_FOR_THEM})", ids, self.user),
            "runs": (f"id IN {theirs}", ids),
            "waits": (f"run IN {theirs}", ids),
            "cache": ("true",),  # its keys are hashes, which do not tell whose a result is
            **{table: ("person = ?", self.user) for (table,) in db.rows(_TABLES_WITH_USERS)},
        }
        counts = {
            table: db.rows(f"DELETE FROM {table} WHERE {condition}", *values)[0][0]
            for table, (condition, *values) in deletions.items()
        }
        db.rows("DELETE FROM events WHERE type = ?", events.CACHE_SET)
        # The API keeps its answers for repeated requests. One that loses its answer is still not carried out twice.
        db.rows(
            f"""
            UPDATE events SET payload = NULL WHERE type = '{events.REQUEST_ANSWERED}' AND (
                contains(payload, $2)
                OR EXISTS (FROM unnest(regexp_extract_all(payload, '[0-9a-f]{{24}}')) AS named(id) WHERE id IN {theirs})
            )
            """,
            *(ids, encode(self.user)),
        )
        db.values.reset()
        # It names nobody. Being last in the journal, it keeps any deleted event's `seq` from being used again.
        db.record(events.MEMORY_ERASED, {"by": self.by, "runs": len(runs)})
        return counts


def users(db: Reader) -> list[str]:
    """All of whom anything is kept."""
    columns = [
        "SELECT origin ->> 'user' FROM runs",
        "SELECT data ->> 'user' FROM events",
        *(f"SELECT person FROM {table}" for (table,) in db.rows(_TABLES_WITH_USERS)),
    ]
    return [user for (user,) in db.rows(" UNION ".join(columns)) if user]


class RewriteFile(Exclusive[None], frozen=True):
    """Deleted rows stay in DuckDB's file, so the others are copied to a new one.

    The store's name always leads to a whole file, and the old one's log is gone before the new one takes it.
    """

    def run(self, folder: StateFolder) -> None:
        drafts = folder.path / "rewriting"
        try:
            drafts.mkdir(exist_ok=True)
            with closing(Database(folder)) as db:
                CopyStore(str(drafts)).run(db)
                db.rows("CHECKPOINT")
            folder.database.with_name(f"{folder.database.name}.wal").unlink(missing_ok=True)
            sync(drafts / SNAPSHOT)
            sync(folder.path)
            (drafts / SNAPSHOT).replace(folder.database)
            sync(folder.path)
        except (duckdb.Error, OSError) as error:
            raise StoreError(f"the store could not be rewritten, so deleted text may still be in it: {error}") from None
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
