"""Puts a test's script in the place of the models, and of the tools that reach outside the platform."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any, NoReturn

from msgspec.structs import replace

from agentsd.compiler.catalog import is_intrinsic
from agentsd.compiler.guide_rules import RUN
from agentsd.contracts.errors import Failure, InvalidInput
from agentsd.contracts.models import Capability, ModelReply, ModelRequest, Quote, Usage
from agentsd.contracts.secrets import SecretSource
from agentsd.contracts.values import Json, JsonObject, as_text, encode, parse
from agentsd.engines.deployments import Deployment
from agentsd.manifests.model import Model
from agentsd.manifests.test import Reply
from agentsd.models.gateway import Gateway
from agentsd.policy.globs import matcher
from agentsd.service.testing.script import Script, failure_of
from agentsd.tools.tool import CallContext, Tool
from agentsd.tools.toolbox import ToolSources

_OUTSIDE = ("http.", "speech.", "image.", "llm.embed")
_FREE = Quote(0, 0, 0.0, 0.0)


class ScriptedGateway(Gateway):
    """It needs no key and sends nothing."""

    def __init__(self, secrets: SecretSource, script: Script) -> None:
        super().__init__(secrets)
        self._script = script
        self._ids = (f"call_{number}" for number in count(1))

    def choose(
        self, name: str | None, declared: Mapping[str, Model], capability: Capability = "chat"
    ) -> tuple[Model, ...]:
        return (Model(kind="Model", name="scripted", model="openai/scripted"),)

    async def quote(self, models: Sequence[Model], request: ModelRequest) -> Quote:
        return _FREE

    async def complete(
        self, models: Sequence[Model], request: ModelRequest, on_text: Callable[[str], None] | None = None
    ) -> ModelReply:
        said = [(it["role"], _text(it.get("content"))) for it in request.messages]
        instructions = "".join(text for role, text in said if role == "system")
        reply = self._script.reply([text for role, text in said if role == "user"], instructions)
        if reply.error is not None:
            raise failure_of(reply)
        message: JsonObject = {"role": "assistant", "content": _content(reply, request)}
        if reply.calls:
            functions = ({"name": call.tool, "arguments": encode(call.arguments)} for call in reply.calls)
            message["tool_calls"] = [{"id": next(self._ids), "type": "function", "function": it} for it in functions]
        reason = "length" if reply.cut_off else "tool_calls" if reply.calls else "stop"
        return ModelReply(message=message, finish_reason=reason, model="scripted", usage=Usage(model_calls=1))

    async def quote_embedding(self, *arguments: Any, **options: Any) -> NoReturn:
        raise Failure("a test calls no model but for its replies")

    embed = quote_job = produce = quote_embedding


def _content(reply: Reply, request: ModelRequest) -> str | None:
    """Where a schema is asked for, `bug` stands for `"bug"`. A recorded reply, which has a prompt, stays as it was."""
    if request.schema and isinstance(reply.say, str) and reply.prompt is None:
        try:
            parse(reply.say)
        except InvalidInput:
            return encode(reply.say)
    return None if reply.say is None else as_text(reply.say)


def _text(content: Json) -> str:
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


async def stand_in(deployment: Deployment, sources: ToolSources, script: Script, real: Sequence[str]) -> None:
    """No code is loaded and no server started for a Toolset, unless one of its tools is to be real."""
    ready, toolsets = deployment.toolbox.ready, deployment.revision.toolsets
    declared: dict[str, Tool] = {}  # for how they read arguments, which grants match
    missing: dict[str, str] = {}
    for family, resource in toolsets.resources.items():
        try:
            declared |= {} if toolsets[family].locked else (await sources.open(family, resource)).tools
        except Failure as failure:  # as for a missing extra, which must fail only the tests that call its tools
            missing[family] = f"the Toolset '{family}' cannot be stood in for: {failure.message}"

    def unavailable(reason: str, arguments: JsonObject, context: CallContext) -> NoReturn:
        script.refuse(reason)

    async def answer(tool: str, arguments: JsonObject, context: CallContext) -> Json:
        return script.result(tool, arguments)

    async def confined(tool: Tool, arguments: JsonObject, context: CallContext) -> object:
        if context.sandbox != "isolated":
            return script.result(tool.spec.name, arguments)
        return await tool.call(arguments, context)

    for name, spec in deployment.catalog.items():
        family = name.partition(".")[0]
        if name not in script.tools and (is_intrinsic(name) or any(matcher(pattern)(name) for pattern in real)):
            continue
        if name in script.tools or family in toolsets or name.startswith(_OUTSIDE):
            original = ready.get(name) or declared.get(name)
            resolve = original.resolve if original else None
            if family in missing:
                resolve = partial(unavailable, missing[family])
            ready[name] = Tool(spec, partial(answer, name), resolve)
        elif family in ("shell", "code") or name == RUN:
            ready[name] = replace(ready[name], call=partial(confined, ready[name]))
    deployment.program.stood_in = script.tools
