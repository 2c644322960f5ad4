"""Kills a loaded server at random moments, and checks a ledger kept outside it.

Each run has a token, and goes through ten numbered stages: writes, a fan-out, an `llm` step, an agent loop with
parallel calls, and a sub-agent. Tools and the model add a line to the ledger for whatever they are asked to do. A
write whose outcome is unknown is settled as a person would settle it: by looking in the ledger.
"""

import itertools
import random
import socket
import threading
import time
from collections import defaultdict
from contextlib import suppress

import httpx

from tests.support.sandbox import PATIENCE, wait_for
from tests.support.scripted_model import ScriptedModel, calls, text

TOOLS = """
    @tool
    async def write(line: str) -> None:
        await asyncio.sleep(0.002)
        with open(HERE / "ledger", "a") as ledger:
            ledger.write(f"{line} write\\n")
        await asyncio.sleep(0.002)
"""
MANIFESTS = """
    kind: Agent
    name: a
    skills: [s]
    grants: [{allow: [t.write, agent.b, memory.set]}]
    ---
    {kind: Agent, name: b, grants: [{allow: t.write}]}
    ---
    {kind: Trigger, name: h, webhook: {verify: none}, agent: a, skill: s, with: {t: "{{ event.body.t }}"}}
    ---
    kind: Skill
    name: s
    inputs: {t: string}
    steps:
      first: {tool: t.write, with: {line: "{{ inputs.t }} 0 -"}}
      fan: {tool: t.write, each: [x, y, z], with: {line: "{{ inputs.t }} 1 {{ item }}"}, after: first}
      ask: {llm: "{{ inputs.t }} 2", after: fan}
      loop: {agent_loop: "{{ inputs.t }} 3", tools: [t.write], after: ask}
      child: {tool: agent.b, with: {message: "{{ inputs.t }} 6"}, after: loop}
      keep: {tool: memory.set, with: {key: "{{ inputs.t }}", value: true}, after: child}
      last: {tool: t.write, with: {line: "{{ inputs.t }} 9 -"}, after: keep}
"""
WRITES = ("0 -", "1 x", "1 y", "1 z", "4 x", "4 y", "7 x", "7 y", "9 -")
MAX_BACKLOG = 60
"""Senders pause above this, or a server that is down most of the time would never catch up."""
TOKEN = "a-token-for-the-chaos-test"


def steady_port():
    """A free port below those that the system hands out, so that no connection takes it while the server is down."""
    for port in random.sample(range(20_000, 30_000), 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


class Chaos:
    def __init__(self, project, seed):
        self._project = project
        self._chance = random.Random(seed)
        self._acknowledged = {}
        self._written = set()
        self._ledger = project.write("ledger", "").open()
        self._finished = 0
        self._loading = True
        self._settling = True
        self._settled = set()
        self._port = steady_port()
        headers = {"Authorization": f"Bearer {TOKEN}"}
        self._api = httpx.Client(
            base_url=f"http://127.0.0.1:{self._port}", headers=headers, timeout=60, trust_env=False
        )

    def run(self, kills):
        """Raises if anything was lost or repeated, and otherwise returns what was done."""
        project = self._project
        with ScriptedModel() as model, self._api, self._ledger:
            model.respond(self._reply)
            project.tools(TOOLS)
            project.manifests(MANIFESTS)
            project.write(
                "agents.d/model.yaml", f"{{kind: Model, name: default, model: openai/m, base_url: '{model.url}'}}"
            )
            project.cli("apply", "--yes")
            senders = [threading.Thread(target=self._send, args=(name,), daemon=True) for name in ("api", "hook")]
            settler = threading.Thread(target=self._settle, daemon=True)
            for thread in (*senders, settler):
                thread.start()
            try:
                for _ in range(kills):
                    self._kill_one()
                    model.requests.clear()
                    model.headers.clear()
                self._loading = False
                self._serve()
                for thread in senders:
                    thread.join()
                self._await_the_end()
            finally:
                self._loading = self._settling = False
            settler.join()
            return self._check() | {"kills": kills}

    def _serve(self, *options):
        with (self._project.root.parent / "chaos.log").open("a") as log:
            return self._project.spawn(
                "serve", "--port", self._port, *options, env={"PLATFORM_TOKEN": TOKEN}, stdout=log, stderr=log
            )

    def _kill_one(self):
        """One kill in five falls while the server starts. Others fall in recovery, or once it calls its model."""
        server, moment = self._serve(), self._chance.choices(("start", "recovery", "work"), (1, 2, 2))[0]
        ledger = self._project.root / "ledger"
        with ledger.open() as news:
            news.seek(0, 2)
            if moment != "start":
                wait_for(lambda: server.poll() is not None or (" model" if moment == "work" else " ") in news.read())
        time.sleep(self._chance.uniform(0, 0.7 if moment == "start" else 0.25))
        assert server.poll() is None, "the server died by itself"
        server.kill()
        server.wait()

    def _reply(self, request):
        token, stage = request["messages"][0]["content"].split()
        answered = request["messages"][-1]["role"] == "tool"
        with (self._project.root / "ledger").open("a") as ledger:
            ledger.write(f"{token} {int(stage) + 2 * answered} - model\n")
        if answered or "tools" not in request:
            return text("Done.")
        return calls(*(("t_write", {"line": f"{token} {int(stage) + 1} {name}"}) for name in "xy"))

    def _send(self, way):
        """A delivery is sent again until it is acknowledged, as real senders do."""
        for number in itertools.count():
            token = f"{way}{number}"
            while token not in self._acknowledged:
                if not self._loading:
                    return
                time.sleep(0.12)
                if len(self._acknowledged) - self._finished > MAX_BACKLOG:
                    continue
                try:
                    if way == "hook":
                        answer = self._api.post("/hooks/h", json={"t": token}, headers={"Idempotency-Key": token})
                    else:
                        answer = self._api.post(
                            "/api/v1/runs", json={"agent": "a", "skill": "s", "inputs": {"t": token}}
                        )
                except httpx.TransportError:
                    if way == "api":
                        break
                else:
                    self._acknowledged[token] = answer.json().get("run") or answer.json()["id"]

    def _settle(self):
        unread = ""
        while self._settling:
            time.sleep(0.1)
            with suppress(httpx.TransportError):
                waits = {
                    wait["id"]: wait for run in self._runs("waiting") for wait in run["waits"] if not wait["answer"]
                }
                *lines, unread = (unread + self._ledger.read()).split("\n")
                self._written.update(lines)
                self._finished += sum(line.endswith(" 9 - write") for line in lines)
                for wait in waits.values():
                    decision = "skip" if f"{wait['arguments']['line']} write" in self._written else "retry"
                    body = {"decision": decision, "call": wait["id"]}
                    with suppress(httpx.ReadTimeout):  # the answer would come only once the run has ended
                        self._api.post(
                            f"/api/v1/runs/{wait['root']}/decisions", json=body, timeout=httpx.Timeout(5, read=0.02)
                        )
                    self._settled.add(wait["id"])

    def _runs(self, status):
        return self._api.get("/api/v1/runs", params={"status": status, "limit": 1000}).json()

    def _await_the_end(self):
        give_up = time.monotonic() + PATIENCE
        while unfinished := self._project.cli("status", "--json").json["runs"]:
            assert time.monotonic() < give_up, (unfinished, self._runs("waiting")[:2], self._runs("running")[:2])
            time.sleep(0.3)

    def _check(self):
        runs = {run["id"]: run for run in self._project.cli("runs", "a", "--limit", 10**9, "--json").json}
        assert set(self._acknowledged.values()) <= runs.keys(), "an acknowledged run was lost"
        assert not [run for run in runs.values() if run["status"] != "succeeded"]
        stages, writes = defaultdict(list), defaultdict(list)
        for token, stage, name, kind in map(str.split, self._project.ledger):
            stages[token].append(int(stage))
            if kind == "write":
                writes[token].append(f"{stage} {name}")
        assert len(stages) == len(runs), "a delivery started two runs, or a run did nothing"
        assert self._acknowledged.keys() <= stages.keys()
        for token, reached in stages.items():
            assert sorted(writes[token]) == list(WRITES), f"{token} made the writes {writes[token]}"
            assert reached == sorted(reached), f"{token} went back to a call that had finished: {reached}"
        assert {item["key"] for item in self._project.cli("memory", "list", "a", "--json").json} == stages.keys()
        model_calls = sum(line.endswith("model") for line in self._project.ledger)
        return {
            "runs": len(runs),
            "acknowledged": len(self._acknowledged),
            "writes": len(WRITES) * len(runs),
            "unknown outcomes settled": len(self._settled),
            "model calls": model_calls,
            "of those, cut off and made again": model_calls - 5 * len(runs),
        }
