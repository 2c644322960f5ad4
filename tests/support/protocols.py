"""A server that speaks every protocol, and each protocol's own client."""

import re
from contextlib import asynccontextmanager
from functools import cache, partial
from typing import NamedTuple
from unittest import mock
from uuid import uuid4

import grpc
import httpx
import httpx2
import mcp
from a2a import types
from a2a.client import ClientConfig, create_client
from mcp.client.streamable_http import streamable_http_client

from agentsd.server.serve import serve
from tests.support import hosted
from tests.support.ports import free_port
from tests.support.sandbox import PATIENCE, eventually

MANIFESTS = """
    kind: Agent
    name: a
    description: Answers.
    instructions: Be brief.
    skills: [add, part, guarded, ask, nap]
    grants: [{allow: [memory.get, agent.b, human.ask, time.sleep]}, {allow: memory.set, approval: required}]
    ---
    {kind: Agent, name: b}
    ---
    kind: Skill
    name: add
    inputs: {n: integer}
    steps: {sum: {value: {next: "{{ inputs.n + 1 }}", said: "n is {{ inputs.n }}"}}}
    ---
    {kind: Skill, name: part, internal: true, steps: {one: {value: 1}}}
    ---
    {kind: Skill, name: guarded, steps: {keep: {tool: memory.set, with: {key: k, value: 1}}}, output: kept}
    ---
    {kind: Skill, name: ask, steps: {city: {tool: human.ask, with: {question: "Which city?"}}}}
    ---
    {kind: Skill, name: nap, steps: {nap: {tool: time.sleep, with: {duration: 1.2s}}}, output: rested}
"""


class Served(NamedTuple):
    platform: object
    api: httpx.AsyncClient
    grpc_port: int

    @property
    def url(self):
        return str(self.api.base_url).rstrip("/")

    @property
    def root(self):
        return self.api.headers["authorization"].split()[1]

    async def token(self, name, *scopes):
        return (await self.platform.tokens.create(name, scopes)).secret

    async def newest(self, status):
        """The newest run, once it has this status."""

        async def found():
            return next((run for run in await self.platform.runs.list(limit=1) if run.status == status), None)

        return await eventually(found)


@asynccontextmanager
async def served(project, manifests=MANIFESTS, *, with_grpc=False):
    port = free_port() if with_grpc else None
    with mock.patch.object(hosted, "serve", partial(serve, grpc_port=port)):
        async with hosted.hosted(project, manifests) as (platform, api):
            yield Served(platform, api, port)


def bearer(token):
    return {"authorization": f"Bearer {token}"} if token else {}


def openai_client(url, token, **options):
    import openai  # it takes a second, which each worker of pytest would spend

    http = httpx2.AsyncClient(trust_env=False, timeout=PATIENCE)
    return openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=token or "none", http_client=http, **options)


@asynccontextmanager
async def mcp_client(url, token, headers=None, hooks=None, **options):
    sent = bearer(token) | (headers or {})
    async with (
        httpx2.AsyncClient(headers=sent, trust_env=False, timeout=PATIENCE, event_hooks=hooks) as http,
        mcp.Client(streamable_http_client(f"{url}/mcp", http_client=http), **options) as client,
    ):
        yield client


@asynccontextmanager
async def a2a_client(url, token, agent="a", headers=None, **config):
    async with httpx.AsyncClient(headers=bearer(token) | (headers or {}), trust_env=False, timeout=PATIENCE) as http:
        yield await create_client(f"{url}/a2a/{agent}", ClientConfig(httpx_client=http, **config))


def a2a_message(*parts, **fields):
    parts = [types.Part(text=part) if isinstance(part, str) else part for part in parts]
    message = types.Message(message_id=str(uuid4()), role=types.Role.ROLE_USER, parts=parts, **fields)
    return types.SendMessageRequest(message=message)


@cache
def grpc_modules():
    """What a user would generate from the shipped file."""
    return grpc.protos_and_services("agentsd/server/protocols/agentsd.proto")


def grpc_channel(port):
    return grpc.aio.insecure_channel(f"127.0.0.1:{port}", options=[("grpc.enable_http_proxy", 0)])


@asynccontextmanager
async def grpc_client(port):
    messages, services = grpc_modules()
    async with grpc_channel(port) as channel:
        yield services.AgentsStub(channel), messages


def grpc_port_of(server):
    return int(re.search(r"gRPC is on \S+:(\d+)", server.log)[1])
