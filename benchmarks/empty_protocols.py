"""Each protocol's SDK with a handler that answers at once. Its OpenAI route is the benchmark's model too."""

import json
import socket

import grpc
import mcp_types
import uvicorn
import uvloop
from a2a import types
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from mcp.server.lowlevel.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.support.protocols import grpc_modules


async def chat(request):
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    said, reply = {"role": "assistant", "content": "Hello."}, {"id": "r", "created": 1, "model": "a", "usage": usage}
    if not (await request.json()).get("stream"):
        return JSONResponse(reply | {"choices": [{"index": 0, "finish_reason": "stop", "message": said}]})
    chunk = json.dumps(reply | {"choices": [{"index": 0, "finish_reason": "stop", "delta": said}]})
    return Response(f"data: {chunk}\n\ndata: [DONE]\n\n", media_type="text/event-stream")


async def list_tools(context, params):
    return mcp_types.ListToolsResult(tools=[mcp_types.Tool(name="a", input_schema={"type": "object"})])


async def call_tool(context, params):
    await context.session.report_progress(1)
    return mcp_types.CallToolResult(content=[mcp_types.TextContent(text="Hello.")])


class A2a:
    artifact = types.Artifact(artifact_id="output", parts=[types.Part(text="Hello.")])

    async def on_message_send(self, params, context):
        return types.Task(id="t", status={"state": "TASK_STATE_COMPLETED"}, artifacts=[self.artifact])

    async def on_message_send_stream(self, params, context):
        yield types.Task(id="t", status={"state": "TASK_STATE_WORKING"})
        yield types.TaskArtifactUpdateEvent(task_id="t", artifact=self.artifact)


async def card(request):
    interface = {"url": f"{request.base_url}a2a/a", "protocol_binding": "JSONRPC", "protocol_version": "1.0"}
    about = {"name": "a", "description": "a", "version": "1", "capabilities": {"streaming": True}}
    modes = {"default_input_modes": ["text/plain"], "default_output_modes": ["text/plain"]}
    skills = [{"id": "a", "name": "a", "description": "a", "tags": ["a"]}]
    made = types.AgentCard(supported_interfaces=[interface], skills=skills, **about, **modes)
    return JSONResponse(agent_card_to_dict(made))


async def serve():
    messages, services = grpc_modules()

    class Agents(services.AgentsServicer):
        async def Run(self, request, context):
            return messages.RunState(text="Hello.")

        async def Stream(self, request, context):
            yield messages.Update(text="Hello.")

    rpc = grpc.aio.server()
    services.add_AgentsServicer_to_server(Agents(), rpc)
    grpc_port = rpc.add_insecure_port("127.0.0.1:0")
    await rpc.start()
    tools = Server("empty", on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=lambda _: None)
    sessions = StreamableHTTPSessionManager(tools)
    routes = [
        Route("/v1/chat/completions", chat, methods=["POST"]),
        Route("/mcp", StreamableHTTPASGIApp(sessions)),
        Route("/a2a/a", JsonRpcDispatcher(A2a()).handle_requests, methods=["POST"]),
        Route("/a2a/a/.well-known/agent-card.json", card),
    ]
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], grpc_port, flush=True)
    async with sessions.run():
        await uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_level="error")).serve([listener])


if __name__ == "__main__":
    uvloop.run(serve())
