"""The folders of workers that share a state folder."""

from pathlib import Path

from agentsd.reconciler.project import Project
from agentsd.service.worker import WorkerCore


def test_two_workers_that_start_together_clear_a_killed_ones_folder_and_no_other(project, monkeypatch):
    state, glob = project.root / "state", Path.glob

    def start():
        return WorkerCore(Project(project.root), state, "http://127.0.0.1:1", "a-token", []).folder

    def overtaken(folder, pattern):
        """The other worker clears up between this one's listing and its look at what it listed."""
        found = list(glob(folder, pattern))
        monkeypatch.setattr(Path, "glob", glob)
        living.append(start())
        return found

    living, killed = [start()], start()
    killed.holder_lock.release()
    monkeypatch.setattr(Path, "glob", overtaken)
    living.append(start())
    assert (len(living), set((state / "workers").iterdir())) == (3, {folder.path for folder in living})
    for folder in living:
        folder.holder_lock.release()
