"""Sends signed deliveries as fast as a server answers, and again until each is acknowledged, as a sender would."""

import asyncio
import hmac
import json
import random
import re
import time
from collections import Counter

SECRET = "the secret of the load's sender"
MANIFESTS = """
    {kind: Agent, name: a, skills: [note], grants: [{allow: memory.set}], description: VERSION}
    ---
    kind: Skill
    name: note
    inputs: {id: string, title: string}
    steps: {keep: {tool: memory.set, with: {key: last, value: "{{ inputs.title }}"}}}
    output: "{{ inputs.id }}"
    ---
    kind: Trigger
    name: hook
    webhook: {verify: github, secret: HOOK_SECRET}
    when: "{{ event.body.action == 'opened' }}"
    agent: a
    skill: note
    with: {id: "{{ event.headers['x-github-delivery'] }}", title: "{{ event.body.issue.title }}"}
"""


def body(chance, size=10_240):
    """Shaped like an issue from GitHub: some two hundred fields, and text that differs each time."""

    def words(count):
        return " ".join(chance.randbytes(chance.randint(1, 4)).hex() for _ in range(count))

    def thing(fields):
        name = words(1)
        links = {f"link_{n}_url": f"https://api.example.com/things/{name}/part-{n}" for n in range(fields)}
        return {"id": chance.getrandbits(30), "name": name, "private": False, "parent": None, **links}

    issue = {"title": words(8), "user": thing(12), "labels": [thing(1) for _ in range(3)], "body": ""}
    value = {"action": "opened", "issue": issue, "repository": thing(50) | {"owner": thing(12)}, "sender": thing(12)}
    issue["body"] = words(2000)[: size - len(json.dumps(value))]
    return json.dumps(value).encode()


class Load:
    def __init__(self, bodies=500):
        chance = random.Random(0)
        self._requests = [_request(body(chance)) for _ in range(bodies)]
        self.port = None
        self.sent = 0
        self.acknowledged = {}
        """The answer to each delivery, by its id."""
        self.statuses = Counter()
        self.latencies = []

    async def send(self, until, connections=64):
        await asyncio.gather(*(self._connection(until) for _ in range(connections)))

    async def _connection(self, until):
        streams = None
        while not until():
            number, self.sent = self.sent, self.sent + 1
            request = self._requests[number % len(self._requests)].replace(b"NUMBER", b"%d" % number, 1)
            while str(number) not in self.acknowledged:
                try:
                    streams = streams or await asyncio.open_connection("127.0.0.1", self.port)
                    await self._exchange(*streams, request, str(number))
                except (OSError, EOFError):
                    streams = streams and streams[1].close()
                    await asyncio.sleep(0.05)
        if streams:
            streams[1].close()

    async def _exchange(self, reader, writer, request, delivery):
        began = time.perf_counter()
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        self.latencies.append(time.perf_counter() - began)
        status = int(head[9:12])
        self.statuses[status] += 1
        assert status in (200, 202, 429), answer
        if status == 429:
            await asyncio.sleep(1)
        else:
            self.acknowledged[delivery] = answer


def _request(content):
    signature = hmac.digest(SECRET.encode(), content, "sha256").hex()
    lines = ["POST /hooks/hook HTTP/1.1", "Host: localhost", "Content-Type: application/json", "X-GitHub-Event: issues"]
    lines += ["X-GitHub-Delivery: NUMBER", f"X-Hub-Signature-256: sha256={signature}"]
    return "\r\n".join([*lines, f"Content-Length: {len(content)}", "", ""]).encode() + content


def start(project, load):
    server = project.serve(env={"HOOK_SECRET": SECRET})
    load.port = int(server.url.rpartition(":")[2])
    return server


def apply(project, version):
    project.manifests(MANIFESTS.replace("VERSION", f"version {version}"))
    project.cli("apply", "--yes")


async def drained(server):
    while any(server.api.get("/api/v1/runs", params={"status": it, "limit": 1}).json() for it in ("queued", "running")):
        await asyncio.sleep(0.02)


async def kill_and_reload(project, load, rounds, each, connections=64):
    """Under load, take a new revision live and then kill the server, `rounds` times. Then check the record."""
    chance, done = random.Random(1), False
    apply(project, 0)
    server = start(project, load)
    sending = asyncio.create_task(load.send(lambda: done, connections))

    async def progress():
        goal = len(load.acknowledged) + chance.randint(each // 2, each)
        while len(load.acknowledged) < goal and not sending.done():
            await asyncio.sleep(0.002)

    for version in range(1, rounds + 1):
        await asyncio.to_thread(apply, project, version)
        await progress()
        server.kill()
        server = await asyncio.to_thread(start, project, load)
    await progress()
    done = True
    await sending
    await drained(server)
    check(project, load)


def check(project, load):
    """Each delivery has one run, the one that its answer named, and that made its one call."""
    ends = "SELECT run, payload AS id FROM events WHERE type = 'run.succeeded'"
    runs = project.cli("sql", ends, "--limit", 10**6, "--json").json
    answers = [(delivery, json.loads(answer)["run"]) for delivery, answer in load.acknowledged.items()]
    assert sorted((it["id"], it["run"]) for it in runs) == sorted(answers)
    counts = "SELECT count(*) AS n FROM events WHERE type IN ('run.queued', 'memory.set') GROUP BY type"
    assert project.cli("sql", counts, "--json").json == [{"n": load.sent}] * 2
