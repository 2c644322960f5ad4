import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import duckdb
import pytest

from agentsd.contracts.errors import AgentsdError, StoreError
from agentsd.store import folder_link
from agentsd.store.folder import StateFolder
from agentsd.store.requests import Append
from agentsd.store.runs import GetRun
from agentsd.store.store import Store
from agentsd.store.timeline import LastSeq, Timeline
from tests.support.sandbox import wait_for


class Appenders:
    def __init__(self, state, stack):
        self.state, self._stack, self.processes = state, stack, {}

    def prepare(self, name, role="command"):
        """It does its imports and then waits, so that the others need not write for as long as those take."""
        with (self.state.parent / name).open("w") as out:
            command = [sys.executable, Path(__file__).with_name("appender.py"), self.state, name, role]
            process = self._stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out))
        self._stack.callback(process.kill)
        self.processes[name] = process

    def start(self, name):
        self.processes[name].stdin.close()
        self.progress(name)

    def acknowledged(self, name):
        return len((self.state.parent / name).read_text().split())

    def progress(self, *names):
        for name in names:
            goal = self.acknowledged(name) + 3
            wait_for(lambda n=name, g=goal: self.processes[n].poll() is not None or self.acknowledged(n) >= g)
            assert self.processes[name].poll() is None

    def stop(self, name):
        (self.state / f"stop-{name}").touch()
        assert self.processes[name].wait(60) == 0


@pytest.fixture
def appenders(tmp_path):
    with ExitStack() as stack:
        yield Appenders(tmp_path / "state", stack)


def note(position):
    return time.time(), None, None, None, "test.note", position, None, None


def test_no_event_is_lost_or_doubled_as_holders_exit_die_and_give_way(appenders):
    killed = ["server0", "server1"]
    for name in (*killed, "exits", "a", "b"):
        appenders.prepare(name, "server" if name in killed else "command")
    for name in ("exits", "a", "b"):
        appenders.start(name)
    appenders.stop("exits")
    appenders.progress("a", "b")
    for name in killed:
        appenders.start(name)
        appenders.progress("a", "b")
        appenders.processes[name].kill()
        appenders.processes[name].wait()
        appenders.progress("a", "b")
    appenders.stop("a")
    appenders.stop("b")

    with duckdb.connect(appenders.state / "state.duckdb") as db:
        [(count, distinct, highest)] = db.sql("SELECT count(*), count(DISTINCT seq), max(seq) FROM events").fetchall()
        assert count == distinct == highest
        for name in appenders.processes:
            rows = db.execute("SELECT type, place FROM events WHERE agent = ? ORDER BY seq", [name]).fetchall()
            notes = [int(place) for kind, place in rows if kind == "test.note"]
            assert notes == list(range(len(notes)))
            for stored in (len(notes), len(rows) - len(notes)):
                assert 0 <= stored - appenders.acknowledged(name) <= (name in killed)


def test_many_commands_at_once_never_fail_on_a_lock(project):
    project.manifests("{kind: Agent, name: a}")
    project.cli("apply", "--yes")
    processes = [project.spawn("memory", "set", "a", f"k{number}", number) for number in range(8)]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [("", 0)] * 8
    assert len(project.cli("memory", "list", "a", "--json").json) == 8


async def test_a_suspended_holder_is_reported(appenders, monkeypatch):
    appenders.prepare("holder")
    appenders.start("holder")
    appenders.processes["holder"].send_signal(signal.SIGSTOP)
    os.waitpid(appenders.processes["holder"].pid, os.WUNTRACED)
    monkeypatch.setattr(folder_link, "_PATIENCE", 0.2)
    store = Store(StateFolder(appenders.state))
    with pytest.raises(StoreError, match="is it suspended"):
        await store.ask(LastSeq())
    await store.close()


@pytest.fixture
async def pair(tmp_path):
    """A holder and its guest, in a folder whose path is too long for a socket."""
    state = tmp_path.joinpath(*["it's-deep" * 6] * 8)
    holder = Store(StateFolder(state))
    await holder.ask(LastSeq())
    guest = Store(StateFolder(state))
    yield holder, guest
    await guest.close()
    await holder.close()


async def test_a_very_deep_state_folder_is_shared(pair):
    holder, guest = pair
    guest.append(note("from afar"))
    await guest.acknowledged()
    assert [row[6] for row in await holder.ask(Timeline(10))] == ["from afar"]


@pytest.mark.parametrize("who", [0, 1], ids=["holder", "guest"])
async def test_text_that_cannot_be_stored_holds_nothing_up(pair, who):
    store = pair[who]
    with pytest.raises(AgentsdError):
        await store.ask(GetRun("a\ud83d"))
    for position in ("before", "a\ud83d", "after"):
        store.append(note(position))
    await store.committed()
    assert [row[6] for row in await store.ask(Timeline(10))] == ["before", "a\ufffd", "after"]


async def test_a_second_attempt_at_a_commit_that_took_effect_adds_nothing(pair):
    holder, _ = pair
    stored, lost = [note("1"), note("2")], [note("3")]
    for request in (Append(stored), Append(stored, again=True), Append(lost, again=True)):
        await holder.ask(request)
    assert [row[6] for row in await holder.ask(Timeline(10))] == ["1", "2", "3"]
