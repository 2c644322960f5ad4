"""A2A over JSON-RPC, in its versions 1.0 and 0.3: each agent has an address and a card."""

import logging

from a2a import types
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import request_response
from starlette.types import ASGIApp

from agentsd.contracts.values import encode
from agentsd.server.http import json_response
from agentsd.server.protocols.a2a_handler import Handler
from agentsd.server.protocols.offers import Offer, applied_with, offer_of
from agentsd.service.platform import Platform

_TEXT_OR_DATA = ("text/plain", "application/json")


async def open_app(platform: Platform) -> ASGIApp:
    for name in ("a2a.server.routes.jsonrpc_dispatcher", "a2a.compat.v0_3.jsonrpc_adapter"):
        logging.getLogger(name).addFilter(_is_our_fault)

    async def endpoint(request: Request) -> Response:
        agent = request.path_params["agent"]
        live = await applied_with(platform, agent)
        if request.method != "POST":
            return json_response(agent_card_to_dict(_card(offer_of(live, agent), live.number, _origin(request))))
        handler = Handler(platform, request)
        response = await JsonRpcDispatcher(handler, enable_v0_3_compat=True).handle_requests(request)
        if handler.refusal:
            raise handler.refusal
        return response

    return request_response(endpoint)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """The SDK logs a traceback for each malformed request, though it has told the caller."""
    return not str(record.msg).startswith(("Failed to validate", "Failed to parse"))


def _origin(request: Request) -> str:
    """As the caller knows it. Only that caller is told, so a proxy's headers can be taken on trust."""
    scheme = "https" if request.headers.get("x-forwarded-proto", "").startswith("https") else "http"
    return f"{scheme}://{request.headers.get('x-forwarded-host', request.url.netloc).partition(',')[0]}"


def _card(offer: Offer, revision: int, origin: str) -> types.AgentCard:
    talking = types.AgentSkill(
        id=f"agent.{offer.agent}", name=offer.agent, description=offer.description, tags=["chat"]
    )
    skills = [
        types.AgentSkill(
            id=name,
            name=name,
            description=f"{spec.description} To run it directly, set the message's metadata.skill to '{name}', and "
            f"send a data part that fits {encode(spec.input)}".lstrip(),
            tags=["skill"],
            input_modes=["application/json"],
        )
        for name, spec in offer.skills.items()
    ]
    bearer = types.SecurityScheme(http_auth_security_scheme=types.HTTPAuthSecurityScheme(scheme="Bearer"))
    return types.AgentCard(
        name=offer.agent,
        description=offer.description,
        version=str(revision),
        supported_interfaces=[
            types.AgentInterface(
                url=f"{origin}/a2a/{offer.agent}", protocol_binding="JSONRPC", protocol_version=version
            )
            for version in ("1.0", "0.3")
        ],
        capabilities=types.AgentCapabilities(streaming=True),
        security_schemes={"token": bearer},
        security_requirements=[types.SecurityRequirement(schemes={"token": types.StringList()})],
        default_input_modes=[*_TEXT_OR_DATA, "image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"],
        default_output_modes=_TEXT_OR_DATA,
        skills=[talking, *skills],
    )
