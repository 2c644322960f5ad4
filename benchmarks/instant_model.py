"""A model that answers at once, so that only a runtime's own cost is left. It makes five tool calls, then ends."""

import asyncio
import json
import socket
import subprocess
import sys
from contextlib import contextmanager

import uvloop
from aiohttp import web

ROUNDS = 5


async def chat(request):
    body = await request.json()
    done = sum(message["role"] == "tool" for message in body["messages"])
    message, reason = {"role": "assistant", "content": f"done {done}"}, "stop"
    if done < ROUNDS and "tools" in body:
        function = {"name": body["tools"][0]["function"]["name"], "arguments": json.dumps({"n": done})}
        message |= {"content": None, "tool_calls": [{"id": f"c{done}", "type": "function", "function": function}]}
        reason = "tool_calls"
    return web.json_response(
        {
            "id": "r",
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [{"index": 0, "finish_reason": reason, "message": message}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }
    )


async def serve():
    app = web.Application(client_max_size=1 << 26)
    app.add_routes([web.post("/v1/chat/completions", chat)])
    runner, listener = web.AppRunner(app, access_log=None), socket.create_server(("127.0.0.1", 0))
    await runner.setup()
    await web.SockSite(runner, listener).start()
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    await asyncio.Event().wait()


@contextmanager
def instant_model():
    """Its base URL, in a process of its own."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


if __name__ == "__main__":
    uvloop.run(serve())
