"""The http.* tools: their specs, and the request that their arguments describe."""

from functools import partial
from typing import TYPE_CHECKING

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import Effect, ToolSpec
from agentsd.contracts.values import JsonObject, as_text, encode
from agentsd.supplies import Supplies
from agentsd.tools.tool import CallContext, Tool

if TYPE_CHECKING:
    from agentsd.tools.builtin.http_client import Client

_SCALAR = ("string", "number", "boolean")
_INPUT = object_schema(
    {
        "url": field("string", "The full http or https URL.", format="uri"),
        "query": field(
            "object",
            "Parameters to add to the URL. A list repeats its name, and null leaves it out.",
            additionalProperties={"type": [*_SCALAR, "array", "null"], "items": {"type": [*_SCALAR]}},
        ),
        "headers": field("object", "Request headers, by name.", additionalProperties={"type": [*_SCALAR]}),
        "json": {"description": "A value to send as the JSON body."},
        "body": field("string", "Text to send as the body, in place of `json`."),
        "check": field("boolean", "Whether a status of 400 or above fails the call.", default=True),
    },
    optional=("query", "headers", "json", "body"),
)
_OUTPUT = object_schema(
    {
        "status": field("integer", "The status code."),
        "headers": field("object", "Response headers, by lowercase name.", additionalProperties={"type": "string"}),
        "body": {"description": "The parsed value if the response is JSON, and its text otherwise."},
    }
)


def _spec(method: str, effect: Effect, purpose: str) -> ToolSpec:
    description = f"{purpose} with an HTTP {method.upper()} request. Gives the response's status, headers and body."
    return ToolSpec(
        name=f"http.{method}", description=description, effect=effect, input=_INPUT, output=_OUTPUT, timeout=60.0
    )


SPECS = (
    _spec("get", "read", "Fetch a URL"),
    _spec("post", "write", "Send data to a URL"),
    _spec("put", "write", "Create or replace the resource at a URL"),
    _spec("patch", "write", "Change part of the resource at a URL"),
    _spec("delete", "write", "Delete the resource at a URL"),
)


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    return tuple(Tool(spec, partial(_call, supplies, spec.name.removeprefix("http.").upper())) for spec in SPECS)


def client(supplies: Supplies) -> "Client":
    """For `supplies.shared`: the process's one pool of connections."""
    from agentsd.tools.builtin.http_client import Client

    return Client()


async def _call(supplies: Supplies, method: str, arguments: JsonObject, context: CallContext) -> JsonObject:
    from agentsd.tools.builtin.http_request import Request

    body, content_type = _content(arguments)
    headers = {**context.trace, **({"content-type": content_type} if content_type else {})}
    if method != "GET":
        headers["idempotency-key"] = context.idempotency_key
    headers |= {name.lower(): as_text(value) for name, value in arguments.get("headers", {}).items()}
    request = Request.build(method, arguments["url"], arguments.get("query", {}), headers, body)
    return await supplies.shared(client).send(request, context.check_url, check=arguments["check"])


def _content(arguments: JsonObject) -> tuple[bytes | None, str | None]:
    if "json" in arguments and "body" in arguments:
        raise Failure("give either `json` or `body`, not both", Fault.INVALID)
    if "json" in arguments:
        return encode(arguments["json"]).encode(), "application/json"
    if "body" in arguments:
        return arguments["body"].encode(), "text/plain; charset=utf-8"
    return None, None
