"""Small commits wait in the inbox. Nobody can tell: not a reader, not a backup, and not the start after a crash."""

import shutil
import time
from contextlib import closing, suppress

import duckdb
from hypothesis import given, settings
from hypothesis import strategies as st

from agentsd.store import journal
from agentsd.store.database import Database
from agentsd.store.folder import StateFolder
from agentsd.store.snapshots import SNAPSHOT, CopyStore
from agentsd.store.store import Store
from agentsd.store.timeline import Timeline
from tests.support.full_disk import fill_disk

TEXT = st.none() | st.text(max_size=8) | st.sampled_from(["'); DROP TABLE events; --", "null", '"\\u0000\x00'])
ENTRY = st.tuples(st.floats(0, 2e9), TEXT, TEXT, TEXT, st.just("test.note"), TEXT, TEXT, TEXT)
KINDS = st.sampled_from([*["small"] * 12, "many", "long", "read", "command", "refused", "crash", "close"])


def crashed(folder, copy):
    """The files as a kill would leave them."""
    copy.mkdir()
    for file in folder.path.glob("state.duckdb*"):
        shutil.copy(file, copy)
    return StateFolder(copy)


def in_inbox(db):
    with closing(db.reader()) as reader:
        return len(reader.rows("FROM inbox"))


def test_any_mix_of_commits_reads_and_crashes_keeps_each_event_once_and_in_order(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(journal, "_MAX_BATCHES", 4)
    waited = set()

    @settings(max_examples=6)
    @given(st.lists(st.tuples(KINDS, ENTRY), min_size=40, max_size=40))
    def check(acts):
        root = tmp_path_factory.mktemp("inbox")
        db, kept = Database(StateFolder(root)), []
        for number, (kind, entry) in enumerate(acts):
            entries = {"many": [entry] * 40, "long": [(*entry[:-1], "x" * 70_000)]}.get(kind, [entry] * 2)
            waited.add(in_inbox(db))
            if kind == "read":
                assert db.rows("FROM events") == [(seq, *it) for seq, it in enumerate(kept, 1)]
            elif kind == "refused":
                with suppress(KeyError), db.transaction():
                    db.append(entries)
                    raise KeyError
            elif kind == "command":
                with db.transaction():
                    for _ in range(5):
                        db.append(entries)
                kept += entries * 5
            elif kind in ("crash", "close"):
                folder = crashed(db.folder, root / str(number)) if kind == "crash" else db.folder
                db.close()
                db = Database(folder)
            else:
                db.append(entries)
                kept += entries
            assert db.last_seq == len(kept)
        db.close()
        with duckdb.connect(db.folder.database) as plain:
            assert plain.sql("FROM events").fetchall() == [(seq, *it) for seq, it in enumerate(kept, 1)]

    check()
    assert waited == {0, 1, 2, 3, 4}


async def note(store, places):
    for place in places:
        store.append((time.time(), None, None, None, "test.note", place, None, None))
        await store.committed()


async def test_what_a_crash_left_there_is_read_and_backed_up_even_on_a_full_disk(tmp_path, monkeypatch):
    first = Store(StateFolder(tmp_path / "first"))
    await note(first, "abcdef")
    folder = crashed(first.folder, tmp_path / "second")
    await first.close()
    with monkeypatch.context() as patch:
        fill_disk(patch)
        store = Store(folder)
        assert [row[6] for row in await store.ask(Timeline(10))] == list("abcdef")
        await store.ask(CopyStore(str(tmp_path)))
    await note(store, "g")
    assert [(row[0], row[6]) for row in await store.ask(Timeline(10))] == list(enumerate("abcdefg", 1))
    await store.close()

    with closing(Database(StateFolder((tmp_path / SNAPSHOT).rename(tmp_path / "state.duckdb").parent))) as backup:
        assert in_inbox(backup) == 3
        assert backup.rows("SELECT string_agg(place, '') FROM events") == [("abcdef",)]


def test_reads_between_commits_keep_it_out_of_use(tmp_path):
    with closing(Database(StateFolder(tmp_path))) as db:
        for _ in range(4):
            db.record("test.note")
            db.record("test.note")
            assert in_inbox(db) == 0
            db.rows("SELECT 1")


def test_a_commit_that_is_large_in_any_column_stays_out(tmp_path):
    with closing(Database(StateFolder(tmp_path))) as db:
        for column in (1, 2, 3, 4, 5, 6, 7):
            for _ in range(4):
                db.record("test.note")
            assert in_inbox(db) == 1
            db.append([tuple("x" * 20_000 if at == column else it for at, it in enumerate((0.0, *"abcdefg")))])
            assert in_inbox(db) == 0
