"""Turns a backup into a store that repeats nothing, and puts it in the place of the present one."""

import errno
import os
import shutil
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.disk import sync
from agentsd.contracts.errors import Conflict, Fault, InvalidInput, StoreError
from agentsd.contracts.events import instant
from agentsd.contracts.runs import Standing
from agentsd.contracts.values import encode
from agentsd.store import backed_artifacts, erasure, forgotten
from agentsd.store.database import CONFIG, Database
from agentsd.store.folder import StateFolder
from agentsd.store.projections import PROJECTIONS
from agentsd.store.repeats import KEYED_RUNS
from agentsd.store.requests import Exclusive, sql_list
from agentsd.store.revisions import ListRevisions, RevisionRecord
from agentsd.store.runs import UNFINISHED
from agentsd.store.trigger_projections import FIRINGS

_CARRIED = (
    *(events.RECEIPT, events.REVISION_APPLIED, events.SERVER_STARTED, events.RELOAD_CHANGED),
    *(events.TOKEN_CREATED, events.TOKEN_REVOKED, events.REQUEST_ANSWERED),
    *(*FIRINGS, events.EMITTED, events.DISPATCHED, events.ALERT_SENT, events.ALERT_FAILED),
)
_HALTED = "it was unfinished in the backup that was restored, and may have made more calls since"


class Contents(Struct, frozen=True):
    """What a backup holds."""

    revision: RevisionRecord
    last_event_at: datetime
    runs: int
    unfinished: list[str]
    """The top runs that a restore marks as failed."""


def prepare(backup: Path, draft: StateFolder) -> Contents:
    """Check a copy of the backup, bring it up to date, and say what it holds."""
    shutil.copyfile(backup, draft.database)
    if _wal(backup).exists():
        shutil.copyfile(_wal(backup), _wal(draft.database))
    try:
        backed_artifacts.unpack(backup, draft)
        with duckdb.connect(draft.database, read_only=True, config=CONFIG) as unchecked:
            unchecked.execute("SELECT number FROM migrations")
            for (table,) in unchecked.execute("SHOW TABLES").fetchall():  # reading a block checks its checksum
                unchecked.execute("SELECT bit_xor(hash(COLUMNS(*))) FROM query_table(?)", [table]).fetchall()
        with closing(Database(draft)) as db:
            db.catch_up(PROJECTIONS)
            [(last_time, runs)] = db.rows("SELECT max(time), (SELECT count(*) FROM runs) FROM events")
            unfinished = db.rows(f"SELECT id FROM runs WHERE id = root AND {UNFINISHED} ORDER BY id")
            for revision in ListRevisions(1).run(db):
                return Contents(revision, instant(last_time), runs, [run_id for (run_id,) in unfinished])
        reason = "it holds no revision"
    except duckdb.Error as error:
        reason = "it is damaged, or is not a backup: " + str(error).splitlines()[0]
    except StoreError as error:
        reason = str(error)
    raise InvalidInput(f"{backup} cannot be restored: {reason.replace(str(draft.database), str(backup))}")


def _halt_runs(db: Database) -> None:
    """Any run that could go on may have done so after the backup was made. `resume` now asks for --retry."""
    db.rows("UPDATE runs SET standing = json_merge_patch(standing, ?) WHERE status = 'failed'", '{"fault": "unknown"}')
    runs = db.rows(f"SELECT id, root, agent, standing FROM runs WHERE {UNFINISHED} ORDER BY id")

    def halted(text: str) -> str:
        standing = msgspec.json.decode(text, type=Standing)
        return encode(replace(standing, owner=None, error=_HALTED, fault=Fault.UNKNOWN, redo=()))

    now = time.time()
    db.append([(now, root, run, agent, events.RUN_FAILED, None, halted(text), None) for run, root, agent, text in runs])


def _replace_tokens(db: Database, present: list[Any]) -> None:
    """The present store says which tokens are good. One that only the backup has may have been revoked since."""
    db.rows("UPDATE tokens SET revoked_at = coalesce(revoked_at, ?)", time.time())
    for token in present:
        db.rows("DELETE FROM tokens WHERE name = ?", token[0])
        db.rows(f"INSERT INTO tokens VALUES ({', '.join('?' * len(token))})", *token)


class ReplaceStore(Exclusive[str | None], frozen=True):
    """Swap a prepared store in. Gives the path at which the one that it replaces is kept."""

    tells = True
    draft: str
    since: float
    """The time of the backup's last event."""
    by: str

    def run(self, folder: StateFolder) -> str | None:
        draft = StateFolder(Path(self.draft))
        if not draft.database.exists():
            raise Conflict("the process that held the store stopped during the restore; see `platform logs`")
        try:
            present, tokens = _read_if_idle(folder)
            with closing(Database(draft)) as db:
                ours = db.rows("SELECT record FROM revisions ORDER BY number")
                if present[: len(ours)] == ours:
                    self._carry_over(db, folder.database)
                elif folder.server_lock.held:
                    raise Conflict(
                        "the backup's revisions are not those of the store that the server has loaded, so nothing "
                        "was changed; stop the server, restore, and start it again"
                    )
                _halt_runs(db)
                _replace_tokens(db, tokens)
                has_forgotten = self._forget_again(db, folder)
                backed_artifacts.take(draft, folder, {run for (run,) in db.rows("SELECT id FROM runs")})
                db.record(events.RESTORED, {"by": self.by, "as_of": instant(self.since)})
                db.rows("CHECKPOINT")
            if has_forgotten:
                erasure.RewriteFile().run(draft)
            return _swap(folder.database, draft.database)
        except (duckdb.Error, OSError) as error:
            raise StoreError(f"the store could not be replaced: {error}") from None

    def _forget_again(self, db: Database, folder: StateFolder) -> bool:
        """Remove the users who were forgotten after the backup was made. Says whether there were any."""
        db.catch_up(PROJECTIONS)
        users = forgotten.among(folder, erasure.users(db), self.since) if folder.forgotten.exists() else []
        for user in users:
            erasure.DeleteUser(user, [run.id for run in erasure.RunsOf(user).run(db)], self.by).run(db)
        return bool(users)

    def _carry_over(self, db: Database, present: Path) -> None:
        """What keeps things from happening twice outlives a restore, and a running server's view stays true."""
        with db.attached(present, "present", read_only=True):
            db.rows("INSERT INTO revisions FROM present.revisions WHERE number > (SELECT max(number) FROM revisions)")
            for table in ("uses", "leases", "stopped", "places", "paused", "schedules", "taken"):
                db.rows(f"DELETE FROM {table}")
                db.rows(f"INSERT INTO {table} FROM present.{table}")
            [(last_seq,)] = db.rows("SELECT greatest(max(seq), ?) FROM present.events", db.last_seq)
            later = f"present.events WHERE seq > {db.last_seq}"
            db.rows(
                f"""
                INSERT INTO events
                SELECT * REPLACE (NULL AS root) FROM {later} AND type IN {sql_list(_CARRIED)}
                UNION ALL SELECT seq, time, NULL, NULL, NULL, '{events.REQUEST_ANSWERED}', NULL,
                    json_object('request', data ->> 'request', 'run', run)::VARCHAR, NULL
                FROM {later} AND {KEYED_RUNS} ORDER BY seq
                """
            )
        db.last_seq = last_seq


def _read_if_idle(folder: StateFolder) -> tuple[list[Any], list[Any]]:
    """The present store's revisions and tokens: none if it is missing or damaged.

    It leaves the inbox empty and the projections level, so that the file can be read as it stands.
    """
    if not folder.database.exists():
        return [], []
    try:
        with closing(Database(folder)) as db:
            db.catch_up(PROJECTIONS)
            revisions, tokens = db.rows("SELECT record FROM revisions ORDER BY number"), db.rows("FROM tokens")
            owners = db.rows(
                "SELECT standing ->> 'owner', count(*), min(id) FROM runs "
                "WHERE id = root AND status IN ('queued', 'running') GROUP BY 1"
            )
    except (StoreError, duckdb.Error) as error:
        if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
            raise  # it is sound, and what it holds must be carried over
        return [], []
    for owner, count, example in owners:
        if folder.is_alive(owner):
            raise Conflict(
                f"runs are being executed ({count}, such as {example}), and a restore would take their record from "
                "under them, so nothing was changed; let them end, cancel them, or stop the server"
            )
    return revisions, tokens


def _swap(database: Path, draft: Path) -> str | None:
    """The store's name always leads to a whole file."""
    kept = database.with_name(f"replaced-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.duckdb")
    sync(draft)
    if database.exists():
        os.link(database, kept)
    if _wal(database).exists():
        _wal(database).rename(_wal(kept))
    draft.replace(database)
    sync(database.parent)
    return str(kept) if kept.exists() else None


def _wal(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")
