"""The open DuckDB file, as the one thread that writes to it sees it."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from agentsd.contracts import events
from agentsd.contracts.disk import sync
from agentsd.contracts.errors import StoreError
from agentsd.contracts.events import Entry, Row
from agentsd.contracts.values import encode
from agentsd.store.catching_up import statements
from agentsd.store.folder import StateFolder
from agentsd.store.journal import Journal
from agentsd.store.migrations import migrate
from agentsd.store.projection import Projection
from agentsd.store.projections import PROJECTIONS
from agentsd.store.requests import EVENT_COLUMNS, sql_list
from agentsd.store.value_cache import VALUE_EVENTS, ValueCache

CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "storage_compatibility_version": "v2.0.0",
    "memory_limit": "1GB",
    "fsync_mode": "FULL",  # on macOS a plain fsync stops short of the disk
    "threads": 1,  # handing a small commit to a second thread costs more than the commit
}
_ROW_GROUP = 16_384
"""A checkpoint rewrites the last row groups to merge them. At DuckDB's own size, that stalls commits for seconds."""
_RESTING_MEMORY = "32MB"
_MAX_LAG = 100_000
_STREAMED_ROWS = 100


class Reader:
    """A connection that queries can use."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: StateFolder) -> None:
        self._connection = connection
        self.folder = folder

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def stream(self, sql: str, *parameters: object) -> Iterator[Any]:
        """Rows that are never all in memory. The connection serves nothing else until the last is read."""
        self._connection.execute(sql, parameters)
        while rows := self._connection.fetchmany(_STREAMED_ROWS):
            yield from rows

    @contextmanager
    def one_moment(self) -> Iterator[None]:
        """All that is read meanwhile is as it was at the start."""
        self._connection.begin()
        try:
            yield
        finally:
            self._connection.rollback()

    @contextmanager
    def attached(self, path: Path, name: str, *, read_only: bool = False) -> Iterator[None]:
        """Another file, under a name, within one transaction: all that is read belongs to one moment."""
        self.rows(_attach(path, name, read_only))
        try:
            self._connection.begin()
            yield
            self._connection.commit()
            if not read_only:
                self.rows(f"CHECKPOINT {name}")  # the file must be whole without its log
        except BaseException:
            for cleanup in ("ROLLBACK", f"DETACH {name}"):
                with suppress(duckdb.Error):
                    self.rows(cleanup)
            raise
        self.rows(f"DETACH {name}")

    def close(self) -> None:
        with suppress(duckdb.Error):
            self._connection.close()


class Database(Reader):
    def __init__(self, folder: StateFolder) -> None:
        try:
            if not folder.database.exists():
                _create(folder.database)
            super().__init__(_connect(folder.database), folder)
        except duckdb.Error as error:
            raise StoreError(f"the store {folder.database} cannot be opened: {error}") from None
        try:
            migrate(self._connection)
            self._journal = Journal(self._connection)
            self._projected: dict[str, int] = dict(super().rows("SELECT name, seq FROM projections"))
        except BaseException:
            self._connection.close()
            raise
        self.last_seq = self._journal.last_seq
        self._in_transaction = False
        self._unprojected = {projection.name: set(projection.types) for projection in PROJECTIONS}
        self._recent_types: set[str] = set()
        self._tidied_at: int = self.last_seq
        self.values = ValueCache()
        self.appended: list[Row] = []
        """The rows that have not been announced yet."""
        self.outcome: Any = None
        """The result of the command that is being committed."""

    def reader(self) -> Reader:
        return Reader(self._connection.cursor().execute("USE state"), self.folder)

    def settle(self) -> None:
        """Let other connections find every event in `events`. This one always does."""
        if not self._in_transaction:
            self._journal.settle()

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        self.settle()
        return super().rows(sql, *parameters)

    def stream(self, sql: str, *parameters: object) -> Iterator[Any]:
        self.settle()
        return super().stream(sql, *parameters)

    @contextmanager
    def one_moment(self) -> Iterator[None]:
        """It writes nothing to the disk."""
        with super().one_moment(), self._inside():
            self._journal.unpack()
            yield

    def append(self, entries: Sequence[Entry]) -> None:
        """Outside a transaction this is one commit, and so is on disk when it returns."""
        types = {entry[4] for entry in entries}
        if events.MODEL_DELTA in types:
            rows, seq = [], self.last_seq
            for entry in entries:
                seq += entry[4] != events.MODEL_DELTA
                rows.append((seq, *entry))
            stored = [row for row in rows if row[5] != events.MODEL_DELTA]
        else:
            rows = stored = [(seq, *entry) for seq, entry in enumerate(entries, self.last_seq + 1)]
        self.appended += rows
        if stored:
            self.last_seq += len(stored)
            self._recent_types |= types
            (self._journal.insert if self._in_transaction else self._journal.commit)(stored)
        if not types.isdisjoint(VALUE_EVENTS):
            self.values.note(entries)
            self.values.trim()

    def repeat_last(self) -> None:
        """Have the last event announced, as if it had just been appended."""
        self.appended += self.rows(f"SELECT {EVENT_COLUMNS} FROM events WHERE seq = ?", self.last_seq)

    def holds(self, entries: Sequence[Entry]) -> bool:
        """Whether these were committed. They share a commit, so the last speaks for all."""
        stored = [entry for entry in entries if entry[4] != events.MODEL_DELTA]
        columns = ("root", "run", "agent", "type", "place", "data")
        same = " AND ".join(f"{column} IS NOT DISTINCT FROM ?" for column in columns)
        return bool(stored and self.rows(f"SELECT 1 FROM events WHERE time = ? AND {same}", *stored[-1][:-1]))

    def record(
        self,
        event_type: str,
        data: object = None,
        payload: object = None,
        *,
        root: str | None = None,
        run: str | None = None,
        agent: str | None = None,
        position: str | None = None,
    ) -> None:
        text = None if payload is None else encode(payload)
        self.append([(time.time(), root, run, agent, event_type, position, encode(data or {}), text)])

    def reserve(self, count: int) -> int:
        """The first of that many `seq` that no event will get. An event must be recorded after, in the same commit."""
        self.last_seq += count
        return int(self.last_seq - count + 1)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        seq, announced = self.last_seq, len(self.appended)
        self.settle()
        self._connection.begin()
        try:
            with self._inside():
                yield
        except BaseException:
            if self.last_seq != seq:
                self.values.reset()
            self.last_seq, self.appended = seq, self.appended[:announced]
            self._journal.discard()
            with suppress(duckdb.Error):
                self._connection.rollback()
            raise
        self._connection.commit()

    @contextmanager
    def _inside(self) -> Iterator[None]:
        self._in_transaction = True
        try:
            yield
        finally:
            self._in_transaction = False

    def catch_up(self, projections: Iterable[Projection]) -> None:
        """Bring projections level with the journal."""
        for projection in PROJECTIONS if self._recent_types else ():
            self._unprojected[projection.name] |= self._recent_types & projection.types
        self._recent_types = set()
        for projection in projections:
            if self._unprojected[projection.name]:
                self._project(projection, self._unprojected[projection.name])
                self._unprojected[projection.name] = set()

    def _project(self, projection: Projection, suspected: set[str]) -> None:
        after = self._projected.get(projection.name, 0)
        found = self.rows(f"SELECT DISTINCT type FROM events WHERE seq > {after} AND type IN {sql_list(suspected)}")
        if not found:
            return
        with self.transaction():
            for statement in statements(projection, after, self.last_seq, {event_type for (event_type,) in found}):
                self.rows(statement)
            if projection.name in self._projected:
                self.rows("UPDATE projections SET seq = ? WHERE name = ?", self.last_seq, projection.name)
            else:
                self.rows("INSERT INTO projections VALUES (?, ?)", projection.name, self.last_seq)
        self._projected[projection.name] = self.last_seq

    @property
    def lagging(self) -> bool:
        return bool(self.last_seq - self._tidied_at > _MAX_LAG)

    def tidy(self) -> None:
        """Keep the projections near enough that no single read has much to catch up on."""
        self._tidied_at = self.last_seq
        self.catch_up(PROJECTIONS)

    def shed_cache(self) -> None:
        """DuckDB keeps each block that it writes until its limit is reached. Lowering that for an instant lets them
        go, which would fail a query that was under way."""
        with suppress(duckdb.OutOfMemoryException):
            self.rows(f"SET memory_limit = '{_RESTING_MEMORY}'")
        self.rows(f"SET memory_limit = '{CONFIG['memory_limit']}'")

    def close(self) -> None:
        """The journal goes too: while its appender lives, reopening the file would give the same, broken, instance."""
        self._journal.discard()
        with suppress(duckdb.Error):
            self.settle()
        del self._journal
        super().close()


def _attach(path: Path, name: str, read_only: bool = False) -> str:
    literal = str(path).replace("'", "''")
    return f"ATTACH '{literal}' AS {name} (TYPE duckdb, ROW_GROUP_SIZE {_ROW_GROUP}{', READ_ONLY' * read_only})"


def _connect(path: Path) -> duckdb.DuckDBPyConnection:
    """Only ATTACH can set the size of row groups."""
    connection = duckdb.connect(config=CONFIG | {"temp_directory": f"{path}.tmp"})
    return connection.execute(f"{_attach(path, 'state')}; USE state")


def _create(path: Path) -> None:
    """The file gets its name only when it is whole, so a kill during the first start leaves nothing broken."""
    draft = path.with_suffix(".new")
    for leftover in path.parent.glob(f"{draft.name}*"):
        leftover.unlink()
    with _connect(draft) as connection:
        migrate(connection)
    draft.rename(path)
    sync(path.parent)
