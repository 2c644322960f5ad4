"""Compiles and runs the templates that need Jinja."""

from collections.abc import Callable, Mapping
from functools import cache
from traceback import walk_tb
from typing import Any

from jinja2 import StrictUndefined, Template, Undefined, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from agentsd.contracts.errors import unknown
from agentsd.contracts.values import Json
from agentsd.templates.checker import check
from agentsd.templates.context import Render
from agentsd.templates.failures import failure
from agentsd.templates.filters import FILTERS
from agentsd.templates.limits import joined
from agentsd.templates.operations import OPERATIONS, absent
from agentsd.templates.paths import Missing, lookup
from agentsd.templates.predicates import TESTS
from agentsd.templates.rewriting import Rewriter
from agentsd.templates.syntax import Syntax, parse

_RESULT = "_result"


class _Sandbox(ImmutableSandboxedEnvironment):
    concat = staticmethod(joined)

    def __init__(self) -> None:
        # The optimizer would evaluate constant expressions while compiling, where no meter runs.
        super().__init__(undefined=StrictUndefined, optimized=False)
        self.filters = {**FILTERS, **OPERATIONS}
        self.tests = dict(TESTS)
        self.globals = {}

    def getitem(self, obj: Json, argument: Json) -> Json:
        """How filters such as `map` and `sort` read an `attribute`."""
        if isinstance(obj, Undefined):
            return obj
        try:
            return lookup(obj, (argument,), ("(item)",))
        except Missing as error:
            return absent(error)

    def call_filter(self, name: str, *args: Any, **kwargs: Any) -> Json:
        """How `map` applies a filter by name."""
        if name not in FILTERS:
            raise ValueError(unknown("filter", str(name), FILTERS))
        return super().call_filter(name, *args, **kwargs)


@cache
def _sandbox() -> _Sandbox:
    return _Sandbox()


def compile_template(text: str, typed: bool) -> Callable[[Mapping[str, Json]], Json]:
    """A function that renders the text. If `typed`, a single expression gives its value rather than text."""
    syntax = parse(text)
    if flaws := check(syntax).flaws:
        flaw = flaws[0]
        reason = ValueError(flaw.message + (f"; {flaw.hint}" if flaw.hint else ""))
        raise failure(reason, syntax.line_at(flaw.offset) if syntax.flaw else syntax.tag_at(flaw.offset))

    expression = syntax.expression if typed else None
    try:
        template = _compiled(syntax, expression)
    except Exception as error:
        raise failure(error, text) from None
    sandbox, run = template.environment, template.root_render_func

    def render(scope: Mapping[str, Json]) -> Json:
        context = Render(sandbox, scope, None, {})  # type: ignore[arg-type]
        try:
            if expression is None:
                return joined(run(context))
            next(run(context), None)
            return context.vars[_RESULT]
        except Exception as error:
            raise failure(error, _culprit(error, template, syntax)) from None

    return render


def _compiled(syntax: Syntax, expression: nodes.Expr | None) -> Template:
    body = syntax.body
    statements = not all(isinstance(node, nodes.Output) for node in body)
    if expression is not None:
        body = [nodes.Assign(nodes.Name(_RESULT, "store"), expression, lineno=expression.lineno)]
    rewriter = Rewriter(statements)
    tree = nodes.Template([rewriter.visit(node) for node in body], lineno=0)
    tree.set_environment(_sandbox())
    return _sandbox().from_string(tree)


def _culprit(error: Exception, template: Template, syntax: Syntax) -> str:
    """The tag that was running. Jinja maps its generated lines to each node's `lineno`, which here is an offset."""
    generated = template.root_render_func.__globals__
    lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_globals is generated]
    return syntax.tag_at(template.get_corresponding_lineno(lines[-1])) if lines else syntax.text
