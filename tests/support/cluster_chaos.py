"""The chaos test's load and ledger, on three workers. It kills a worker, then the server, then Temporal, in turn."""

import itertools
import time

from tests.support.chaos import TOKEN, Chaos
from tests.support.sandbox import wait_for


class ClusterChaos(Chaos):
    def __init__(self, cluster, temporal, seed):
        super().__init__(cluster, seed)
        cluster.url, cluster.token = f"http://127.0.0.1:{self._port}", TOKEN
        self._temporal = temporal
        self._server = None
        self._victims = itertools.cycle((self._kill_worker, self._kill_server, self._kill_temporal))

    def _serve(self):
        cluster = self._project
        if self._server is None:
            self._server = super()._serve("--engine", cluster.engine)
        while len(cluster.workers) < 3:
            worker = cluster.spawn_worker()
            wait_for(lambda worker=worker: "takes runs" in worker.log.read_text(), "a worker to start")

    def _kill_one(self):
        self._serve()
        finished = self._finished
        wait_for(lambda: self._finished > finished + 3, "runs to go on")
        time.sleep(self._chance.uniform(0, 0.25))
        assert [it.poll() for it in (self._server, *self._project.workers)] == [None] * 4, "one died by itself"
        next(self._victims)()

    def _kill_worker(self):
        """One that is executing a run."""
        workers = self._project.workers

        def busy():
            for run in self._runs("running"):
                started = self._api.get("/api/v1/timeline", params={"run": run["id"], "types": "run.started"}).json()
                owners = [event["data"]["owner"] for event in started]
                return next((it for it in workers if owners[-1] in it.log.read_text()), None)
            return None

        workers.remove(victim := wait_for(busy, "a busy worker"))
        victim.kill()

    def _kill_server(self):
        self._server.kill()
        self._server.wait()
        self._server = None

    def _kill_temporal(self):
        self._temporal.kill()
        time.sleep(self._chance.uniform(0, 1))
        self._temporal.start()
