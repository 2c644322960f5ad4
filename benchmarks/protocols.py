"""One run, and its first streamed token, through each protocol: beside REST, and beside its SDK with an empty handler.

python -m benchmarks.protocols [--rounds N]

MCP streams no text, so its first progress report is timed.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import AsyncExitStack, closing
from functools import partial
from pathlib import Path

import httpx
import uvloop

from tests.support import protocols
from tests.support.sandbox import Sandbox

CEILING = 1.5
WARM_UP = 10
HELLO = "Hello."
PROJECT = "{kind: Model, name: default, model: openai/instant, base_url: '%s/v1'}\n---\n{kind: Agent, name: a}"

# Each asks once, and gives the answer. Given `heard`, it streams and calls that at each token.


async def rest(api, heard):
    run = (await api.post("/api/v1/runs", json={"agent": "a", "message": "Hi", "wait": not heard})).json()
    if not heard:
        return run["output"]
    async with api.stream("GET", f"/api/v1/runs/{run['id']}/events") as stream:
        return "".join([heard(HELLO) async for line in stream.aiter_lines() if HELLO in line][:1])


async def openai(client, heard):
    messages = [{"role": "user", "content": "Hi"}]
    reply = await client.chat.completions.create(model="a", messages=messages, stream=bool(heard))
    if not heard:
        return reply.choices[0].message.content
    return "".join([heard(text) async for chunk in reply if (text := chunk.choices[0].delta.content)])


async def mcp(client, heard):
    async def progress(*_):
        heard("")

    return (await client.call_tool("a", {"message": "Hi"}, progress_callback=heard and progress)).content[0].text


async def a2a(plain, streaming, heard):
    if not heard:
        return [it async for it in plain.send_message(protocols.a2a_message("Hi"))][-1].task.artifacts[0].parts[0].text
    updates = streaming.send_message(protocols.a2a_message("Hi"))
    return "".join([heard(part.text) async for it in updates for part in it.artifact_update.artifact.parts])


async def grpc(agents, messages, metadata, heard):
    request = messages.RunRequest(agent="a", message="Hi")
    if not heard:
        return (await agents.Run(request, metadata=metadata)).text
    return "".join([heard(it.text) async for it in agents.Stream(request, metadata=metadata) if it.text])


async def askers(enter, url, grpc_port, token):
    return {
        "OpenAI": partial(openai, await enter(protocols.openai_client(url, token))),
        "MCP": partial(mcp, await enter(protocols.mcp_client(url, token))),
        "A2A": partial(a2a, *[await enter(protocols.a2a_client(url, token, streaming=it)) for it in (False, True)]),
        "gRPC": partial(grpc, *await enter(protocols.grpc_client(grpc_port)), tuple(protocols.bearer(token).items())),
    }


async def timed(ask, streamed):
    moments = []

    def heard(text):
        moments.append(time.perf_counter())
        return text

    began = time.perf_counter()
    assert await ask(heard if streamed else None) == HELLO
    return 1000 * ((moments[0] if streamed else time.perf_counter()) - began)


async def measure(project, empty_port, empty_grpc_port, rounds):
    empty_url, times = f"http://127.0.0.1:{empty_port}", defaultdict(list)
    async with project.applied(PROJECT % empty_url):
        pass
    server = project.serve("--grpc-port", 0)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        api = await enter(
            httpx.AsyncClient(base_url=server.url, headers=server.api.headers, trust_env=False, timeout=60)
        )
        ours = await askers(enter, server.url, protocols.grpc_port_of(server), server.token)
        empty = await askers(enter, empty_url, empty_grpc_port, server.token)
        everyone = {"REST": partial(rest, api)} | ours | {f"empty {name}": ask for name, ask in empty.items()}
        for _ in range(WARM_UP + rounds):  # in turns, so that the machine's moods fall on all alike
            for name, ask in everyone.items():
                for streamed in (False, True):
                    times[name, streamed].append(await timed(ask, streamed))
    return list(ours), {key: statistics.median(values[WARM_UP:]) for key, values in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    rounds, command = parser.parse_args().rounds, [sys.executable, "-m", "benchmarks.empty_protocols"]
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Sandbox(Path(folder, "project"))) as project,
        subprocess.Popen(command, stdout=subprocess.PIPE) as empty,
    ):
        try:
            names, medians = uvloop.run(measure(project, *map(int, empty.stdout.readline().split()), rounds))
        finally:
            empty.kill()
    worst = 0
    for streamed, title in ((False, "One run"), (True, "The first token")):
        baseline = medians["REST", streamed]
        print(f"{title}, median of {rounds}\n  REST   {baseline:6.2f} ms")
        for name in names:
            whole, sdk = medians[name, streamed], medians[f"empty {name}", streamed]
            worst = max(worst, ratio := (whole - sdk) / baseline)
            print(f"  {name:6} {whole:6.2f} ms, of which its SDK {sdk:5.2f} ms; the rest is {ratio:.2f} of REST")
    print(f"The worst is {worst:.2f}; the ceiling is {CEILING}")
    return worst > CEILING


if __name__ == "__main__":
    sys.exit(main())
