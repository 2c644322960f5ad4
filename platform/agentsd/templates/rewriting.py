"""Rewrites a checked template so that every access, operator and call goes through one of our operations.

What Jinja then compiles touches no attribute and calls nothing else. Since each operation takes and gives JSON, a
result needs no cleaning or copying; since a lookup fails on the spot, an undefined cannot hide in a list.
"""

from collections.abc import Iterable

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from agentsd.templates.limits import CHARACTERS_PER_STEP, ITEM_STEPS
from agentsd.templates.syntax import DEFAULT_FILTERS, DEFINED_TESTS, accesses, constant_key

_MAY_BE_UNDEFINED = DEFAULT_FILTERS | {"first", "last", "max", "min"}


def _apply(operation: str, subject: nodes.Node, *args: object, kwargs: Iterable[nodes.Node] = ()) -> nodes.Filter:
    """A use of one of `operations.OPERATIONS`. Their names are not identifiers, so no template can spell them."""
    arguments = [arg if isinstance(arg, nodes.Node) else nodes.Const(arg) for arg in args]
    return nodes.Filter(subject, f"<{operation}>", arguments, list(kwargs), None, None)


class Rewriter(NodeTransformer):
    """With `statements`, a template can nest a value in itself again and again, so its literals are weighed."""

    def __init__(self, statements: bool) -> None:
        self.statements = statements

    def visit(self, node: nodes.Node, lenient: bool = False) -> nodes.Node:
        """`lenient` is set where the node may give an undefined."""
        rewritten = self.expression(node, lenient) if isinstance(node, nodes.Expr) else self.statement(node)
        rewritten.lineno = node.lineno
        return rewritten

    def statement(self, node: nodes.Node) -> nodes.Node:
        if isinstance(node, nodes.For):
            steps_each = ITEM_STEPS + sum(map(_steps, node.iter_child_nodes(exclude=("iter", "else_"))))
            self.generic_visit(node)
            node.iter = _apply("iterate", node.iter, steps_each)
            return node

        self.generic_visit(node)
        if isinstance(node, nodes.Output):
            node.nodes = [_written(child) for child in node.nodes]
        elif isinstance(node, nodes.FilterBlock):
            node.filter = _apply("write", node.filter)
        elif isinstance(node, nodes.AssignBlock) and node.filter:
            # Jinja resolves only the names that a block's body uses, and not those that its filter does.
            names = [nodes.Name(name.name, "load") for name in node.filter.find_all(nodes.Name)]
            node.body.append(nodes.ExprStmt(nodes.List(names), lineno=node.lineno))
        return node

    def expression(self, node: nodes.Expr, lenient: bool) -> nodes.Node:
        match node:
            case nodes.Name(ctx="store" | "param") | nodes.Tuple(ctx="store" | "param"):
                return node
            case nodes.Getitem(arg=nodes.Slice() as bounds):
                limits = (bound and self.visit(bound) for bound in (bounds.start, bounds.stop, bounds.step))
                return _apply("slice", self.visit(node.node), *limits)
            case nodes.Name() | nodes.Getattr() | nodes.Getitem():
                return self.access(node, lenient)
            case nodes.And() | nodes.Or():
                return type(node)(self.visit(node.left), self.visit(node.right, lenient))
            case nodes.CondExpr():
                otherwise = self.visit(node.expr2, lenient) if node.expr2 else None if lenient else nodes.Const(None)
                return nodes.CondExpr(self.visit(node.test), self.visit(node.expr1, lenient), otherwise)
            case nodes.Filter() | nodes.Test():
                return self.application(node, lenient)
            case nodes.Call():
                return self.call(node)

        self.generic_visit(node)
        match node:
            case nodes.BinExpr():
                return _apply("calculate", node.left, node.operator, node.right)
            case nodes.Concat():
                return _apply("concatenate", *node.nodes)
            case nodes.Compare():
                _meter_comparison(node)
            case nodes.List() | nodes.Tuple():
                return self.literal(nodes.List(node.items))
            case nodes.Dict():
                text_keys = all(isinstance(constant_key(pair.key), str) for pair in node.items)
                return self.literal(node if text_keys else _apply("keyed", node))
        return node

    def literal(self, node: nodes.Expr) -> nodes.Expr:
        return _apply("weigh", node) if self.statements else node

    def access(self, node: nodes.Expr, lenient: bool) -> nodes.Node:
        root, keys = accesses(node)
        constants = tuple(map(constant_key, keys))
        path = nodes.Tuple([self.visit(key) for key in keys], "load") if None in constants else constants
        if isinstance(root, nodes.Name):
            return _apply("lookup", root, path, root.name, lenient)
        return _apply("lookup", self.visit(root, lenient), path, None, lenient)

    def application(self, node: nodes.Filter | nodes.Test, lenient: bool) -> nodes.Node:
        subject = node.node and self.visit(node.node, node.name in DEFAULT_FILTERS | DEFINED_TESTS)
        args = [self.visit(arg, node.name in DEFAULT_FILTERS and index == 0) for index, arg in enumerate(node.args)]
        applied = type(node)(subject, node.name, args, [self.visit(kwarg) for kwarg in node.kwargs], None, None)
        return _apply("defined", applied) if node.name in _MAY_BE_UNDEFINED and not lenient else applied

    def call(self, node: nodes.Call) -> nodes.Node:
        args, kwargs = map(self.visit, node.args), map(self.visit, node.kwargs)
        if isinstance(node.node, nodes.Getattr):
            return _apply("method", self.visit(node.node.node), node.node.attr, *args, kwargs=kwargs)
        assert isinstance(node.node, nodes.Name)  # the checker refuses any other call
        return _apply("function", nodes.Const(node.node.name), *args, kwargs=kwargs)


def _written(node: nodes.Expr) -> nodes.Expr:
    if isinstance(node, nodes.TemplateData):
        return node
    written = _apply("write", node)
    written.lineno = node.lineno
    return written


def _meter_comparison(node: nodes.Compare) -> None:
    """A comparison with a constant is cheap. Any other may read the whole of its right side."""
    left = node.expr
    for operand in node.ops:
        right = operand.expr
        if operand.op in ("in", "notin"):
            operand.expr = _apply("searched", right)
        elif not isinstance(left, nodes.Const) and not isinstance(right, nodes.Const):
            operand.expr = _apply("compared", right)
        left = right


def _steps(node: nodes.Node) -> int:
    """What one pass over a node costs, besides what its operations charge."""
    if isinstance(node, nodes.Name):
        return ITEM_STEPS
    text = node.data if isinstance(node, nodes.TemplateData) else ""
    return 1 + len(text) // CHARACTERS_PER_STEP + sum(map(_steps, node.iter_child_nodes()))
