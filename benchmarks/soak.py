"""Mixed load on a server that is reloaded and killed, whose model fails and whose disk fills. Exits with 1 if
anything acknowledged is lost, a write is repeated, or what the server holds does not level off.

unshare --map-root-user --mount python -m benchmarks.soak [MINUTES] [SEED] [FOLDER]

The state folder is a small tmpfs, hence `unshare`. The kills stop halfway, so that the last server lives long enough
to show a leak. With FOLDER, the project, a backup, the server's log and the samples are kept there.
"""

import csv
import errno
import itertools
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import httpx
import psutil

from benchmarks import soak_project
from benchmarks.soak_load import PAUSES, Load
from tests.support.chaos import TOKEN, steady_port
from tests.support.sandbox import PATIENCE, Sandbox
from tests.support.scripted_model import ScriptedModel, error

RETENTION = 90
LEEWAY = {"memory, MB": 15, "store, MB": 10, "state files": 30, "descriptors": 5, "threads": 3, "children": 1}
"""How far each may rise from the middle third of the last server's life to the last third."""


@contextmanager
def small_disk(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m,mode=700", "soak", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Soak:
    def __init__(self, project, model, log, seed):
        self._project, self._model, self._log = project, model, log
        self._chance = random.Random(seed)
        self._state = project.root / ".platform"
        self._port = steady_port()
        headers = {"Authorization": f"Bearer {TOKEN}"}
        self._api = httpx.Client(
            base_url=f"http://127.0.0.1:{self._port}", headers=headers, timeout=PATIENCE, trust_env=False
        )
        self._load = Load(self._api, project)
        self._counts = self._load.counts
        self._over = threading.Event()
        self._full_at = 0
        self._samples = []

    def run(self, seconds):
        """Yields each finding, with whether it is as it should be."""
        soak_project.write_project(self._project, self._model.url)
        self._model.respond(soak_project.reply)
        self._project.cli("apply", "--yes")
        self._calm_from = time.monotonic() + seconds / 2
        self._serve()
        duties = [(partial(self._load.send, kind), pause) for kind, pause in PAUSES.items()]
        duties += [(self._kill, 20), (self._reload, 20), (self._fail_model, 60), (self._fill_disk, 70)]
        duties += [(self._collect, 30), (self._sample, 3), (lambda _: self._load.attend(), 2)]
        with self._api, ThreadPoolExecutor(len(duties)) as pool:
            futures = [pool.submit(self._repeat, *duty) for duty in duties]
            try:
                self._over.wait(seconds)
            finally:
                self._over.set()
            for future in futures:
                future.result()
            yield from self._check_writes()
            yield from self._check_levels()
            wrong = self._load.wrong_answers
            yield not wrong, f"{len(wrong)} answers that were neither a success nor 503 {wrong[:20] or ''}"
            yield self._api.get("/readyz").is_success, "ready at the end"
        self._project.cli("backup", self._project.root.parent / "backup.duckdb")
        children = psutil.Process(self._server.pid).children(recursive=True)
        self._server.terminate()
        yield self._server.wait(PATIENCE) == 0, "a clean stop"
        strays = psutil.wait_procs(children, 5)[1] or self._strays()
        yield not strays, f"{len(strays)} processes left behind"
        tracebacks = Path(self._log.name).read_text().count("Traceback")
        yield not tracebacks, f"{tracebacks} tracebacks in the server's log"
        for name, count in (*sorted(self._counts.items()), *self._load.failures.most_common()):
            yield True, f"{count:7,} {name}"

    def _repeat(self, duty, pause):
        try:
            for number in itertools.count(1):
                if self._over.wait(self._chance.uniform(0.5, 1.5) * pause):
                    return
                duty(number)
        finally:
            self._over.set()

    def _serve(self):
        options = {"env": {"PLATFORM_TOKEN": TOKEN}, "stdout": self._log, "stderr": self._log}
        self._server = self._project.spawn("serve", "--watch", "--port", self._port, **options)

    def _kill(self, _):
        if time.monotonic() > self._calm_from:
            return
        self._server.kill()
        self._server.wait()
        self._counts["kills"] += 1
        while True:
            began = time.monotonic()
            self._serve()
            while self._server.poll() is None:
                with suppress(httpx.TransportError):
                    self._api.get("/healthz")
                    return
                time.sleep(0.2)
            assert self._full_at > began, "the server did not start"
            self._counts["starts refused on a full disk"] += 1
            time.sleep(2)

    def _reload(self, number):
        if number % 2:
            soak_project.edit_instructions(self._project, number)
        else:
            soak_project.edit_tools(self._project, number)
            self._project.cli("apply", "--yes", code=None)

    def _fail_model(self, number):
        fault = error(*[(500, "it broke"), (429, "slow down"), (200, "not a completion")][number % 3])
        self._model.respond(lambda _: fault)
        self._over.wait(8)
        self._model.respond(soak_project.reply)
        self._counts["model outages"] += 1

    def _fill_disk(self, _):
        ballast, self._full_at = self._state / "ballast", float("inf")
        with ballast.open("wb", buffering=0) as file:
            for _ in range(60):  # and again, as the store frees some
                try:
                    while True:
                        file.write(bytes(1 << 20))
                except OSError as full:
                    assert full.errno == errno.ENOSPC
                self._over.wait(0.1)
        ballast.unlink()
        self._full_at = time.monotonic()
        self._counts["full disks"] += 1

    def _collect(self, _):
        """A server does so only every hour. A failed run has ended too, so this spares those not resumed yet."""
        age = RETENTION + time.monotonic() - self._load.none_failed_at
        self._project.cli("gc", "--older-than", f"{age:.0f}s", code=None)

    def _sample(self, _):
        self._model.requests.clear()
        self._model.headers.clear()
        if time.monotonic() < self._calm_from + 15:
            return
        assert self._server.poll() is None, "the server died by itself"
        server = psutil.Process(self._server.pid)
        with suppress(FileNotFoundError):
            store = (self._state / "state.duckdb").stat().st_size
            levels = (server.memory_info().rss / 1e6, store / 1e6, len(list(self._state.rglob("*"))))
            levels += (server.num_fds(), server.num_threads(), len(server.children(recursive=True)))
            self._samples.append(levels)
            with (self._project.root.parent / "samples.csv").open("a") as file:
                csv.writer(file).writerow((round(time.monotonic() - self._calm_from), *levels))

    def _writes(self):
        writes = defaultdict(list)
        for token, name in map(str.split, self._project.ledger):
            writes[token].append(name)
        return writes

    def _check_writes(self):
        give_up, jobs = time.monotonic() + PATIENCE, self._load.acknowledged
        while True:
            writes = self._writes()
            lost = [token for token in jobs if "last" not in writes.get(token, ())]
            if not lost or time.monotonic() > give_up:
                break
            self._load.attend()
            time.sleep(1)
        yield not lost, f"{len(lost)} of {len(jobs):,} acknowledged jobs lost {lost[:5] or ''}"
        wrong = {token: made for token, made in writes.items() if made != soak_project.WRITES[token.split("-")[0]]}
        total = sum(map(len, writes.values()))
        yield not wrong, f"{len(wrong)} jobs with a write repeated or missing, of {total:,} writes {wrong or ''}"
        ticks = sorted(datetime.fromisoformat(token[5:]).timestamp() for token in writes if token.startswith("tick"))
        ticks = ticks[:-5]  # the last ones may still be under way
        gaps = sum(later - earlier != soak_project.TICK for earlier, later in itertools.pairwise(ticks))
        yield not gaps, f"{gaps} gaps in {len(ticks):,} ticks"
        counted = self._api.get("/api/v1/agents/a/memory/count").json()
        expected = sum("mcp" in made for made in writes.values())
        yield counted == expected, f"a counter in memory says {counted}, and the ledger {expected}"
        [revision] = self._api.get("/api/v1/revisions", params={"limit": 1}).json()
        self._counts["revisions"] = revision["number"]

    def _check_levels(self):
        third = len(self._samples) // 3
        for (name, leeway), values in zip(LEEWAY.items(), zip(*self._samples, strict=True), strict=True):
            first, middle, last = (statistics.median(values[at * third : (at + 1) * third]) for at in range(3))
            yield last <= middle + leeway, f"{name}: {first:.0f}, {middle:.0f}, {last:.0f}; at most {max(values):.0f}"

    def _strays(self):
        """Those of killed servers too."""
        inside = str(self._project.root)
        return [it for it in psutil.process_iter(["cwd"]) if (it.info["cwd"] or "").startswith(inside)]


def main(minutes=30, seed=0, folder=None):
    with tempfile.TemporaryDirectory(prefix="soak-") as temporary:
        project = Sandbox(Path(folder or temporary, "project").absolute())
        with (
            small_disk(project.root / ".platform"),
            ScriptedModel() as model,
            (project.root.parent / "server.log").open("a") as log,
            closing(project),
        ):
            findings = []
            for good, finding in Soak(project, model, log, int(seed)).run(float(minutes) * 60):
                print("     " if good else "FAIL ", finding, flush=True)
                findings.append(good)
    return not all(findings)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
