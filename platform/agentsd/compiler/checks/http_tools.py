"""Checks the schemas and templates of an `http` Toolset."""

import re
from collections.abc import Iterator

from agentsd.compiler.checks.context import CheckContext
from agentsd.compiler.checks.schemas import check_schema
from agentsd.compiler.checks.shapes import closed
from agentsd.compiler.checks.templates import Scope, check_expression, check_template
from agentsd.contracts.errors import Failure
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.masking import names_a_credential
from agentsd.manifests.places import Place, Problem
from agentsd.manifests.sources.http import HttpSource
from agentsd.manifests.sources.http_tool import HttpTool, is_each, path_parts
from agentsd.manifests.sources.source import PAGE_EXPRESSIONS, REQUEST_FIELDS
from agentsd.policy.addresses import host_of
from agentsd.templates import is_template
from agentsd.templates.analysis import unread_keys

_RESPONSE: dict[str, JsonObject] = {"body": {}, "status": {"type": "integer"}, "headers": {"type": "object"}}


def check_http(source: HttpSource, context: CheckContext) -> Iterator[Problem]:
    try:
        if source.base_url:
            host_of(source.base_url)
    except Failure as failure:
        yield Problem(("http", "base_url"), failure.message)
    scope = Scope(context.vars | source.vars, {}, context.suggest)
    yield from _check_shape(("http", "error"), source.error, scope.adding(**_RESPONSE), context)
    yield from _check_expression(("http", "unknown"), source.unknown, scope.adding(**_RESPONSE), context)
    for name, tool in source.tools.items():
        yield from _check_tool(("http", "tools", name), tool, scope, context)


def _check_tool(place: Place, tool: HttpTool, outer: Scope, context: CheckContext) -> Iterator[Problem]:
    inputs: dict[str, JsonObject] = {"limit": {"type": "integer"}} if tool.pages else {}
    for name, schema in tool.inputs.items():
        problems = list(check_schema((*place, "inputs", name), schema))
        yield from problems
        inputs[name] = {} if problems else schema
    request = outer.adding(inputs=closed(**inputs))
    response = request.adding(**_RESPONSE)
    for key in (*REQUEST_FIELDS, "refuse"):
        yield from _check_shape((*place, key), getattr(tool, key), request, context)
    for name, value in tool.headers.items():
        if names_a_credential(name) and not is_template(value):
            yield Problem(
                (*place, "headers", name), "a credential must not stand in a manifest; name a secret under `auth`"
            )
    yield from _check_path((*place, "path"), tool, context)
    yield from _check_shape((*place, "error"), tool.error, response, context)
    yield from _check_shape(
        (*place, "result"), tool.result, response.adding(item={}) if tool.pages else response, context
    )
    for key, reads_item in PAGE_EXPRESSIONS.items() if tool.pages else ():
        scope = response.adding(item={}) if reads_item else response
        yield from _check_expression((*place, "pages", key), getattr(tool.pages, key), scope, context)
    if tool.graphql is not None:
        yield from _check_variables(place, tool, context)


def _check_path(place: Place, tool: HttpTool, context: CheckContext) -> Iterator[Problem]:
    for slot in path_parts(tool.path)[1]:
        analysis = context.analyze(slot.text)
        root, name, *_ = (*analysis.references[0].path, None) if analysis.path_only else (None, None)
        if root == "inputs" and name in tool.optional_inputs:
            yield Problem(place, f"the path needs '{name}', so it cannot be optional", offset=slot.offset)


def _check_variables(place: Place, tool: HttpTool, context: CheckContext) -> Iterator[Problem]:
    """A server ignores a variable that the document does not declare, so its value would be lost in silence."""
    declared = set(re.findall(r"\$(\w+)", tool.graphql or ""))
    loose = unread_keys("inputs", tool.inputs, tool.request_templates(), context.analyze)
    sent: dict[str, Place] = {name: ("inputs", name) for name in loose}
    sent |= {name: ("variables", name) for name in tool.variables}
    if tool.pages:
        sent |= {name: ("pages",) for name in (tool.pages.page_param, tool.pages.size_param) if name}
    for name, inner in sent.items():
        if name not in declared:
            message = f"the GraphQL document has no variable ${name}"
            yield Problem((*place, *inner), message, context.suggest(name, declared), at_key=True)


def _check_expression(place: Place, text: str | None, scope: Scope, context: CheckContext) -> Iterator[Problem]:
    if text is not None:
        yield from check_expression(place, context.analyze(text))
        yield from _check_shape(place, text, scope, context)


def _check_shape(place: Place, shape: Json, scope: Scope, context: CheckContext) -> Iterator[Problem]:
    if isinstance(shape, str) and is_template(shape):
        yield from check_template(place, context.analyze(shape), scope)
    elif isinstance(shape, dict | list):
        for key, part in shape.items() if isinstance(shape, dict) else enumerate(shape):
            inner = scope.adding(item={}) if key == "value" and is_each(shape) else scope
            yield from _check_shape((*place, key), part, inner, context)
