"""Each request and page, on a project and on one that is ten times its size in every way.

    python -m benchmarks.growth [--commands] [WORD ...]

A request whose job stays the same may take twice the CPU time, and one whose job grows with the project twelve times.
None may hold the event loop for more than 50 ms of CPU time at once. Words choose the requests that have them.
"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from contextlib import AsyncExitStack, closing
from pathlib import Path
from unittest.mock import patch

from agentsd_cli.garbage import collect_briefly
from tests.support.history import copy_runs
from tests.support.hosted import hosted
from tests.support.sandbox import Sandbox
from tests.support.scripted_model import ScriptedModel
from tests.support.shop import ticket, write_shop

SAME, GROWS, STALL = 2, 12, 0.05
ROUNDS = 5
API = "/api/v1"

MORE = """
{kind: Agent, name: wide, skills: [each, echo], grants: [orders], budget: {steps: 100000}}
---
kind: Skill
name: each
inputs: {count: integer}
steps: {all: {tool: t.order, each: "{{ range(1000, 1000 + inputs.count) }}", with: {number: "{{ item }}"}}}
---
{kind: Skill, name: echo, inputs: {rows: array}, steps: {it: {value: "{{ inputs.rows }}"}}, output: "{{ steps.it }}"}
---
{kind: Trigger, name: hook, webhook: {verify: none}, agent: wide, skill: echo, with: {rows: "{{ event.body }}"}}
---
{kind: Model, name: v, model: openai/v, base_url: URL, default_for: [embedding], price: {input: 0, output: 0}}
"""
TEAM = """
{kind: Agent, name: team-N, skills: [task-N], grants: [orders, {allow: [memory.*, fs.*]}]}
---
{kind: Skill, name: task-N, steps: {look: {tool: t.order, with: {number: N}}, say: {llm: "On {{ steps.look }}"}}}
---
{kind: Trigger, name: nightly-N, cron: "0 3 1 1 *", agent: team-N, skill: task-N}
"""

SAME_JOB = f"""
    {API}/runs  {API}/runs?status=waiting  {API}/runs/FIRST  {API}/runs/FIRST/trace
    {API}/runs/FIRST/events  {API}/runs/WAITING  {API}/approvals?limit=50  {API}/deliveries
    {API}/calls  {API}/calls?run=FIRST  {API}/timeline  {API}/timeline?agent=team-1  {API}/timeline?run=FIRST
    {API}/logs  {API}/logs?run=FIRST  {API}/health  {API}/activity?window=30d
    {API}/agents/support  {API}/agents/support/threads  {API}/agents/support/threads/t  {API}/tools/t.order
    {API}/agents/support/memory?limit=50  {API}/agents/support/memory/key-7  {API}/agents/support/items?limit=50
    {API}/knowledge/handbook/documents?limit=20  {API}/revisions  {API}/orphans  /readyz
    /ui/runs  /ui/runs/FIRST  /ui/approvals  /ui/timeline  /ui/agents/support  /ui/agents/team-1?tab=logs
    /ui/chat?agent=support&thread=t  /ui/memory?agent=support  /ui/knowledge  /ui/skills/digest
""".split()
GROWING_JOB = f"""
    {API}/agents  {API}/skills  {API}/tools  {API}/triggers  {API}/status  {API}/audit  {API}/stats?since=30d
    {API}/revisions/1  {API}/fingerprint  {API}/editor/skills/digest  {API}/agents/support/recall?query=lamp+17
    {API}/agents/support/memory?search=nothing  {API}/runs/LONG/trace  {API}/runs/LONG/events  {API}/runs/LONG/test
    {API}/runs/BIG  {API}/runs/BIG/events  {API}/runs/BIG/trace  {API}/runs/BIG/task  /metrics
    {API}/deliveries?status=failed  {API}/calls?tool=t.refund  {API}/timeline?types=tool.denied
    {API}/logs?level=error&agent=reporter  {API}/runs?agent=wide  /v1/models  /ui/runs?agent=wide
    /  /ui/report  /ui/agents  /ui/skills  /ui/changes  /ui/deliveries  /ui/runs/LONG  /ui/runs/BIG
""".split()
COMMANDS = {
    SAME: [
        "runs",
        "logs",
        "approvals",
        "trace FIRST",
        "memory get support key-7",
        "run reporter --skill digest",
    ],
    GROWS: [
        *("status", "plan", "stats", "audit", "doctor", "trace LONG", "trace BIG", "timeline", "tools list"),
        *("backup ROOT/backup", "memory export support ROOT/export", "memory import wide ROOT/export"),
        *("memory forget-user somebody --yes", "restore ROOT/backup --yes"),
    ],
}


def rows(size):
    """A megabyte at the larger size."""
    return [{"id": n, "name": f"Lampe n° {n}", "tags": ["wood", "desk"], "price": n / 7} for n in range(1200 * size)]


def posts(size):
    """By name: the ceiling, the address and the body."""
    run = {"agent": "wide", "wait": True}
    turns = [{"text": f"Line {n} of a call", "key": f"line-{n % 10}"} for n in range(1000 * size)]
    history = [{"role": ("assistant", "user")[n % 2], "content": f"On lamp {n}"} for n in range(200 * size)]
    data = {"kind": "data", "data": {"rows": rows(1)[: 20 * size]}}
    message = {"messageId": "1", "role": "user", "parts": [data], "metadata": {"skill": "echo"}}
    return {
        "a run": (SAME, f"{API}/runs", {"agent": "reporter", "skill": "digest", "wait": True}),
        "a turn of a long thread": (SAME, f"{API}/runs", run | {"agent": "support", "message": "Hi", "thread": "t"}),
        "an event": (SAME, f"{API}/events/nobody", {}),
        "a fan-out": (GROWS, f"{API}/runs", run | {"skill": "each", "inputs": {"count": 100 * size}}),
        "a run with large inputs": (GROWS, f"{API}/runs", run | {"skill": "echo", "inputs": {"rows": rows(size)}}),
        "a large delivery": (GROWS, "/hooks/hook", rows(size)),
        "a search of knowledge": (GROWS, f"{API}/knowledge/handbook/search", {"query": "lamp 17"}),
        "a document of equal passages": (
            GROWS,
            f"PUT {API}/knowledge/handbook/documents/same.md",
            {"content": "# Lamp\n\nAs above.\n\n" * 1000 * size},
        ),
        "turns that replace each other": (GROWS, f"{API}/agents/wide/turns", {"thread": "call", "turns": turns}),
        "a long history, as OpenAI": (GROWS, "/v1/chat/completions", {"model": "support", "messages": history}),
        "a data part, by A2A": (
            GROWS,
            "/a2a/wide",
            {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": message}},
        ),
        "SQL": (GROWS, f"{API}/sql", {"query": "SELECT agent, count(*) FROM runs GROUP BY ALL"}),
    }


def write(project, model, size):
    manifests = [write_shop(project, model), MORE.replace("URL", model.url)]
    for n in range(20 * size):
        project.write(f"agents.d/team-{n}.yaml", TEAM.replace("N", str(n)))
        project.write(f"handbook/{n}.md", f"# Lamp {n}\n\n" + f"The lamp {n} is mended in {n % 7} days. " * 40)
    return "\n---\n".join(manifests)


async def live_through(platform, size):
    """Gives it a past, and returns the ids of some of its runs."""
    first, failed, waiting = [await ticket(platform, *it) for it in ((1, "Hi"), (404, "Hi"), (2, "broken"))]
    digest, said = await platform.run("reporter", skill="digest"), await platform.run("support", "Hi", thread="t")
    await copy_runs(platform, [*[digest] * 80, *[first] * 14, *[failed] * 4, said, waiting], 10_000 * size, 29 * 86400)
    for n in range(10 * size):
        await asyncio.gather(*(platform.memory.set("support", f"key-{n * 100 + it}", {"n": it}) for it in range(100)))
        await asyncio.gather(*(platform.items.remember("support", f"Lamp {n} of {it} came back") for it in range(20)))
    await platform.knowledge.index("handbook")
    await platform.items.search("support", "lamp")  # from now on its items are embedded
    long = await platform.run("wide", skill="each", inputs={"count": 100 * size})
    big = await platform.run("wide", skill="echo", inputs={"rows": rows(size)})
    await copy_runs(platform, [digest], 200, 120)
    return {"FIRST": first.id, "WAITING": waiting.id, "LONG": long.id, "BIG": big.id}


def filled(text, ids):
    for name, run_id in ids.items():
        text = text.replace(name, run_id)
    return text


async def quiet():
    """Until the servers have done their background work."""
    began = 0
    while (now := time.process_time()) - began > 0.05:
        began = now
        await asyncio.sleep(2)


async def cost(api, address, body=None):
    """The least CPU time that a request takes, and the least for which it holds the event loop at once."""
    callback, tries = asyncio.Handle._run, []
    method, _, address = address.rpartition(" ")
    request = api.build_request(method or ("GET" if body is None else "POST"), address, json=body)

    def timed(handle):
        began = time.thread_time()
        callback(handle)
        stalls.append(time.thread_time() - began)

    with patch.object(asyncio.Handle, "_run", timed):
        while len(tries) < ROUNDS and sum(spent for spent, _ in tries[1:]) < 0.5:
            began, stalls = time.process_time(), [0]
            answer = await api.send(request)
            assert answer.is_success and '"error":{' not in answer.text[:100], (address, answer.text)
            tries.append((time.process_time() - began, max(stalls)))
    return tuple(map(min, zip(*tries, strict=True)))


def command_cost(project, command):
    began = sum(os.times()[2:4])
    project.cli(
        *(it.replace("ROOT", str(project.root)) for it in command.split()), code=None if command == "doctor" else 0
    )
    return sum(os.times()[2:4]) - began, 0


def report(name, ceiling, small, large):
    met = large[0] / small[0] <= ceiling and large[1] <= STALL
    figures = f"{small[0] * 1000:8.1f} {large[0] * 1000:8.1f} {large[0] / small[0]:6.1f} {large[1] * 1000:8.1f}"
    print(f"{name:52}{figures}{'' if met else '  MISSED'}", flush=True)
    return met


async def measure(sites, words):
    met = []
    for ceiling, addresses in ((SAME, SAME_JOB), (GROWS, GROWING_JOB)):
        for address in (it for it in addresses if all(word in it for word in words)):
            met.append(report(address, ceiling, *[await cost(api, filled(address, ids)) for api, ids in sites]))
    small, large = posts(1), posts(10)
    for name in (it for it in small if all(word in it for word in words)):
        await quiet()  # the last job may have left documents to embed
        costs = [await cost(api, *its[name][1:]) for (api, _), its in zip(sites, (small, large), strict=True)]
        met.append(report(name, small[name][0], *costs))
    return met


async def main(folder, words, commands):
    collect_briefly()
    async with AsyncExitStack() as outer:
        model, sites = outer.enter_context(ScriptedModel()), []
        projects = {size: outer.enter_context(closing(Sandbox(folder / str(size)))) for size in (1, 10)}
        async with AsyncExitStack() as servers:
            for size, project in projects.items():
                platform, api = await servers.enter_async_context(hosted(project, write(project, model, size)))
                sites.append((api, await live_through(platform, size)))
            await quiet()
            print(f"{'CPU time, in ms':52}{'1×':>8} {'10×':>8} {'ratio':>6} {'stall':>8}")
            met = await measure(sites, words)
        for ceiling, command in ((it, command) for it in COMMANDS for command in COMMANDS[it] if commands):
            its = zip(projects.values(), sites, strict=True)
            costs = [command_cost(project, filled(command, ids)) for project, (_, ids) in its]
            met.append(report(f"platform {command}", ceiling, *costs))
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--commands", action="store_true", help="also time commands, with no server")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        sys.exit(not asyncio.run(main(Path(root), options.words, options.commands)))
