"""Makes the tools of an `http` Toolset."""

from agentsd.compiler.revision import Resource
from agentsd.contracts.errors import Failure, Fault, OutcomeUnknown
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import Json, JsonObject, as_text, encode
from agentsd.manifests.sources.http import HttpSource
from agentsd.manifests.sources.http_tool import HttpTool
from agentsd.manifests.toolset import Toolset
from agentsd.policy.spellings import formats_of, respelled
from agentsd.supplies import Supplies
from agentsd.templates import compile_value
from agentsd.tools.builtin.http_request import Request
from agentsd.tools.sources.http_origin import Origin
from agentsd.tools.sources.http_pages import MAX_OUTPUT, Lister
from agentsd.tools.sources.http_requests import RequestMaker
from agentsd.tools.sources.http_shapes import compile_shape
from agentsd.tools.sources.opened import Opened
from agentsd.tools.tool import CallContext, Tool

_PATIENCE = 20.0
_MAX_MESSAGE = 1000


async def open_source(toolset: Toolset, resource: Resource, supplies: Supplies) -> Opened:
    assert toolset.http
    tools = {}
    for name, declared in toolset.http.tools.items():
        spec = resource.tools[f"{toolset.name}.{name}"]
        operation = _Operation(spec, declared, toolset.http, supplies)
        tools[spec.name] = Tool(spec, operation.call, operation.resolve)
    return Opened(tools)


class _Operation:
    def __init__(self, spec: ToolSpec, tool: HttpTool, source: HttpSource, supplies: Supplies) -> None:
        self._spec = spec
        self._tool = tool
        self._source = source
        self._supplies = supplies
        self._formats = formats_of(spec.input)
        self._requests = RequestMaker(tool, source.headers)
        self._refuse = compile_value(tool.refuse)
        self._error = compile_value(source.error if tool.error is None else tool.error)
        self._unknown = compile_value(source.unknown)
        default = "{{ item }}" if tool.pages else "{{ body }}"
        self._result = compile_shape(default if tool.result is None else tool.result, keep_null=True)
        self._lister = Lister(tool.pages, self._result) if tool.pages else None

    def resolve(self, arguments: JsonObject, context: CallContext) -> JsonObject:
        return respelled(self._formats, arguments)

    async def call(self, arguments: JsonObject, context: CallContext) -> Json:
        scope = {"inputs": dict.fromkeys(self._tool.inputs) | arguments, "vars": self._source.vars}
        if refusal := _message(self._refuse(scope)):
            raise Failure(refusal, Fault.INVALID)
        secret = context.secret(self._source.auth.secret).strip() if self._source.auth else ""
        origin = Origin(self._source, secret, self._supplies, self._patience(context))

        def request(paging: JsonObject) -> Request:
            return self._requests.make(origin.base, scope, arguments, paging, context)

        async def fetch(request: Request) -> JsonObject:
            answered = scope | await origin.send(request)
            self._check(answered)
            return answered

        if self._lister:
            return await self._lister.gather(arguments["limit"], request, fetch)
        answered = await fetch(request({}))
        try:
            return _bounded(self._result(answered))
        except Failure as failure:
            raise self._unreadable(failure) from None

    def _patience(self, context: CallContext) -> float:
        """A call that ran out of time while it waited for a rate limit would be put in doubt for nothing."""
        timeout = self._spec.timeout or context.revision.toolsets[self._spec.name.partition(".")[0]].timeout
        return min(_PATIENCE, timeout / 3) if timeout else _PATIENCE

    def _check(self, answered: JsonObject) -> None:
        """Raise for an error that came with a status of success."""
        body = answered["body"]
        try:
            message = _message(self._error(answered))
            unknown = message and self._unknown(answered)
        except Failure as failure:
            raise self._unreadable(failure) from None
        if not message and self._tool.graphql and isinstance(body, dict) and body.get("errors"):
            message = _message(body["errors"])
            unknown = isinstance(body.get("data"), dict) and any(body["data"].values())
        if message:
            raise Failure(f"{self._spec.name} failed: {message}", Fault.UNKNOWN if unknown else Fault.ERROR)

    def _unreadable(self, failure: Failure) -> Failure:
        """The service has acted, so only a person may have a write made again."""
        message = f"{self._spec.name} was answered, but its result cannot be made: {failure.message}"
        return OutcomeUnknown(message) if self._spec.effect == "write" else Failure(message, Fault.INVALID)


def _message(value: Json) -> str:
    return as_text(value).strip()[:_MAX_MESSAGE] if value else ""


def _bounded(result: Json) -> Json:
    if isinstance(result, str) and len(result) > MAX_OUTPUT:
        return f"{result[:MAX_OUTPUT]}\n[truncated: {len(result) - MAX_OUTPUT:,} more characters]"
    if not isinstance(result, str) and len(encode(result)) > MAX_OUTPUT:
        raise Failure(f"it is longer than {MAX_OUTPUT:,} characters; choose less with `result`, or use `pages`")
    return result
