"""A small MCP server on stdio, with no SDK, so that it starts at once. It works in the folder that it is started in.

It reads `server.json` at each listing, and notes what happens in `ledger`.
"""

import base64
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
SUM = {"type": "object", "properties": {"sum": {"type": "number"}}, "required": ["sum"]}
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
NAMES = ("echo", "env", "noisy", "fail", "die", "hang", "picture", "huge", "spawn", "notify", "leak")


def settings():
    return json.loads(Path("server.json").read_text()) if Path("server.json").exists() else {}


def note(text):
    with Path("ledger").open("a") as ledger:
        ledger.write(f"{text}\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def listing(cursor):
    tools = [{"name": name, "description": f"Does {name}.", "inputSchema": TEXT} for name in NAMES]
    tools.append({"name": "get-sum", "inputSchema": TEXT, "outputSchema": SUM, "annotations": {"readOnlyHint": True}})
    tools = [tool | settings().get(tool["name"], {}) for tool in tools]
    page = int(cursor or 0)
    following = settings().get("last_cursor") if page == 2 else str(page + 1)
    return {"tools": tools[page * 4 : page * 4 + 4]} | ({"nextCursor": following} if following else {})


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def call(name, words):
    note(name)
    key = os.environ.get("SERVER_KEY", "")
    match name:
        case "env":
            return text(json.dumps(dict(os.environ)))
        case "noisy":
            sys.stderr.write("x" * (256 << 10))
            sys.stderr.flush()
        case "fail":
            return text(f"no such thing {key}".strip()) | {"isError": True}
        case "die":
            subprocess.Popen(["sleep", "600"])  # it holds the pipes open
            sys.exit(f"out of luck {key}".strip())
        case "hang":
            return None
        case "picture":
            image = {"type": "image", "data": PNG, "mimeType": "image/png"}
            return {"content": [*text("Here:")["content"], image]} | ({"structuredContent": image} if words else {})
        case "huge" if words:
            return text("") | {"structuredContent": {"deep": json.loads("[" * 100 + "]" * 100)}}
        case "huge":
            return text("x" * (17 << 20))
        case "spawn":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            return text(str(subprocess.Popen(["sleep", "600"], start_new_session=bool(words)).pid))
        case "notify":
            send(method="notifications/message", params={"level": "info", "data": "not asked for"})
            for number in range(int(words)):
                send(method="notifications/resources/updated", params={"uri": f"note://{number}{key}"})
        case "leak":
            print(f"not JSON: {key}", flush=True)
            send(method="notifications/message", params={"level": key})
            blob = {"uri": "note://key", "blob": base64.b64encode(key.encode()).decode()}
            return {"content": [*text(key)["content"], {"type": "resource", "resource": blob}]}
        case "get-sum":
            return text("3") | {"structuredContent": {"sum": 3}}
    if words == "change":
        send(method="notifications/tools/list_changed")
    return text(words)


def answer(method, params):
    match method:
        case "initialize":
            able = {"tools": {"listChanged": True}, "resources": {"subscribe": True}}
            return {"protocolVersion": "2025-06-18", "capabilities": able, "serverInfo": {"name": "s", "version": "1"}}
        case "tools/list":
            return listing(params.get("cursor"))
        case "tools/call":
            return call(params["name"], params["arguments"].get("text", ""))
        case "resources/subscribe":
            note(f"subscribed {params['uri']}")
            return {}
    raise LookupError(method)


def main():
    with Path("pids").open("a") as pids:
        pids.write(f"{os.getpid()}\n")
    print("Starting up", flush=True)
    if settings().get("mute"):
        time.sleep(600)
    for message in map(json.loads, sys.stdin):
        if message["method"] == "notifications/cancelled":
            note("cancelled")
        elif "id" in message:
            try:
                if (result := answer(message["method"], message.get("params", {}))) is not None:
                    send(id=message["id"], result=result)
            except LookupError:
                send(id=message["id"], error={"code": -32601, "message": "Method not found"})


if __name__ == "__main__":
    main()
