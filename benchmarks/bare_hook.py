"""The baseline for webhooks: a Starlette route that only verifies and parses a delivery. It prints its port."""

import hmac
import socket

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.support.deliveries import SECRET


async def hook(request):
    expected = "sha256=" + hmac.digest(SECRET.encode(), await request.body(), "sha256").hex()
    if not hmac.compare_digest(expected, request.headers["x-hub-signature-256"]):
        return JSONResponse({}, 401)
    return JSONResponse({"action": (await request.json())["action"]}, 202)


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    print(listener.getsockname()[1], flush=True)
    app = Starlette(routes=[Route("/hooks/hook", hook, methods=["POST"])])
    config = uvicorn.Config(app, loop="uvloop", http="httptools", log_level="error", access_log=False)
    uvicorn.Server(config).run([listener])
