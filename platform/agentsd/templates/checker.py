"""Walks a parsed template to find what it reads from the scope and what it may not do."""

import math
from collections.abc import Iterable

from jinja2 import nodes

from agentsd.templates.filters import FILTERS
from agentsd.templates.findings import Analysis, Flaw, Path, Reference
from agentsd.templates.guards import Guards, covers, path_of, tested_by
from agentsd.templates.methods import LOOP_FIELDS, METHODS, method_hint
from agentsd.templates.origins import attribute_origin, item_origin, origin
from agentsd.templates.paths import FUNCTIONS
from agentsd.templates.syntax import DEFAULT_FILTERS, DEFINED_TESTS, Syntax, accesses, constant_key
from agentsd.templates.usage import misuses, unless_known


def check(syntax: Syntax) -> Analysis:
    if syntax.flaw:
        return Analysis(flaws=(syntax.flaw,))
    checker, expression = _Checker(syntax.text), syntax.expression
    try:
        checker.visit_all(syntax.body, frozenset())
        items = item_origin(expression, {}) if expression else None
    except RecursionError:
        return Analysis(flaws=(Flaw("the template is nested too deeply", 0),))

    path = path_of(expression) if expression and checker.references else None
    return Analysis(
        references=tuple(sorted(checker.references, key=lambda reference: reference.offset)),
        flaws=tuple(sorted(checker.flaws, key=lambda flaw: flaw.offset)),
        expression=expression is not None,
        path_only=path is not None and None not in path,
        items=items,
        derived=tuple(checker.derived),
    )


class _Checker:
    def __init__(self, text: str) -> None:
        self.text = text
        self.references: list[Reference] = []
        self.derived: list[Reference] = []
        self.flaws: list[Flaw] = []
        self.bound: dict[str, Guards] = {}  # each local name, with what its value tests
        self.origins: dict[str, Path | None] = {}

    def visit_all(self, children: Iterable[nodes.Node | None], guards: Guards, lenient: bool = False) -> None:
        for child in children:
            if child is not None:
                self.visit(child, guards, lenient)

    def visit(self, node: nodes.Node, guards: Guards, lenient: bool = False) -> None:
        """`lenient` is set where the node's value may be missing."""
        match node:
            case nodes.Name() | nodes.Getattr() | nodes.Getitem():
                self.access(node, guards, lenient)
            case nodes.And() | nodes.Or():
                self.visit(node.left, guards)
                self.visit(node.right, guards | self.tested(node.left), lenient)
            case nodes.CondExpr():
                self.visit(node.test, guards)
                self.visit_all([node.expr1, node.expr2], guards | self.tested(node.test), lenient)
            case nodes.Filter() | nodes.Test():
                self.application(node, guards)
            case nodes.Call():
                self.call(node, guards)
            case nodes.Const(value=float() as number) if math.isinf(number):
                self.flaws.append(Flaw("the number is too large", node.lineno))
            case nodes.Tuple(items=items) if any(isinstance(item, nodes.Slice) for item in items):
                self.flaws.append(Flaw("a slice cannot be combined with another index", node.lineno))
            case nodes.Compare(expr=left, ops=[nodes.Operand(op="eq" | "ne" | "in" | "notin") as operand]):
                self.visit_all([left, operand.expr], guards)
                self.comparison(left, operand, guards)
            case nodes.Stmt():
                self.statement(node, guards)
            case _:
                self.visit_all(node.iter_child_nodes(), guards)

    def statement(self, node: nodes.Stmt, guards: Guards) -> None:
        match node:
            case nodes.If():
                for branch in (node, *node.elif_):
                    self.visit(branch.test, guards)
                    guards |= self.tested(branch.test)
                    self.visit_all(branch.body, guards)
                self.visit_all(node.else_, guards)
            case nodes.For():
                if node.recursive:
                    self.flaws.append(Flaw("a loop cannot be recursive", node.lineno))
                self.visit(node.iter, guards)
                guards |= self.tested(node.iter)
                item = [(node.target, item_origin(node.iter, self.origins))]
                self.block([node.test] if node.test else [], guards, item)
                self.block(node.body, guards | self.tested(node.test), item, looping=True)
                self.block(node.else_, guards)
            case nodes.With():
                self.visit_all(node.values, guards)
                names = zip(node.targets, [origin(it, self.origins) for it in node.values], strict=True)
                self.block(node.body, guards.union(*map(self.tested, node.values)), names)
            case nodes.Assign():
                if isinstance(node.node, nodes.Call):
                    self.call(node.node, guards, assigned=True)
                else:
                    self.visit(node.node, guards)
                # Jinja makes sure that it is setting a namespace's field, and not the scope's, only in this form.
                if not (isinstance(node.target, nodes.NSRef) and node.target.name in self.bound):
                    again = isinstance(node.target, nodes.Name) and node.target.name in self.bound  # as under an `if`
                    self.bind(node.target, None if again else origin(node.node, self.origins), self.tested(node.node))
            case nodes.AssignBlock():
                self.block([*node.body, node.filter], guards)
                self.bind(node.target)
            case nodes.FilterBlock():
                self.block([*node.body, node.filter], guards)
            case _:
                self.visit_all(node.iter_child_nodes(), guards)

    def block(
        self,
        body: Iterable[nodes.Node | None],
        guards: Guards,
        names: Iterable[tuple[nodes.Node, Path | None]] = (),
        looping: bool = False,
    ) -> None:
        """Visit a body whose local names end with it."""
        outer = self.bound, self.origins
        self.bound, self.origins = self.bound.copy(), self.origins.copy()
        if looping:
            self.bound["loop"], self.origins["loop"] = frozenset(), None
        for target, source in names:
            self.bind(target, source)
        self.visit_all(body, guards)
        self.bound, self.origins = outer

    def bind(self, target: nodes.Node, source: Path | None = None, tested: Guards = frozenset()) -> None:
        match target:
            case nodes.Name(name="loop" | "self"):
                self.flaws.append(Flaw(f"the name '{target.name}' is reserved", target.lineno))
            case nodes.Name():
                self.bound[target.name], self.origins[target.name] = tested, source
            case nodes.NSRef():
                hint = "after {% set ns = namespace() %}, set one field at a time: {% set ns.total = 1 %}"
                self.flaws.append(Flaw(f"'{target.name}.{target.attr}' cannot be set here", target.lineno, hint))
        for part in target.iter_child_nodes():
            self.bind(part)

    def access(self, node: nodes.Node, guards: Guards, lenient: bool) -> None:
        root, keys = accesses(node)
        self.visit_all(keys, guards)
        if isinstance(root, nodes.Getitem):
            self.visit_all([root.node, root.arg], guards)
        elif not isinstance(root, nodes.Name):
            self.visit(root, guards, lenient)
            self.derive(node, guards, lenient)
        elif root.name == "self":
            self.flaws.append(Flaw("the name 'self' is reserved", root.lineno))
        elif root.name == "loop" and "loop" in self.bound and keys and isinstance(field := constant_key(keys[0]), str):
            self.flaws += () if lenient else unless_known("field of `loop`", field, LOOP_FIELDS, root.lineno)
        elif root.name in self.bound:
            self.derive(node, guards, lenient)
        elif root.name in FUNCTIONS:
            self.flaws.append(Flaw(f"'{root.name}' is a function, not a value", root.lineno, f"call {root.name}(…)"))
        elif path := path_of(node):
            guarded = lenient or covers(guards, path)
            self.references.append(Reference(path, root.lineno, guarded))

    def derive(self, node: nodes.Node, guards: Guards, lenient: bool, constant: nodes.Node | None = None) -> None:
        if path := origin(node, self.origins):
            guarded = lenient or covers(guards, path) or covers(guards, path_of(node) or path)
            offset = (constant or accesses(node)[0]).lineno
            self.derived.append(Reference(path, offset, guarded, constant_key(constant) if constant else None))

    def comparison(self, left: nodes.Node, operand: nodes.Operand, guards: Guards) -> None:
        right: list[nodes.Expr] = [operand.expr] if operand.op in ("eq", "ne") else []
        if not right and isinstance(operand.expr, nodes.List | nodes.Tuple):
            right = operand.expr.items
        for constant in right if origin(left, self.origins) else ():
            if constant_key(constant) is not None:
                self.derive(left, guards, False, constant)

    def application(self, node: nodes.Filter | nodes.Test, guards: Guards) -> None:
        self.flaws += misuses(node, max(self.text.find(node.name, node.lineno), node.lineno))
        if isinstance(node, nodes.Filter) and (found := attribute_origin(node, self.origins)):
            self.derived.append(Reference(*found, covers(guards, found[0])))
        self.visit_all([node.node], guards, lenient=node.name in DEFAULT_FILTERS | DEFINED_TESTS)
        self.arguments(node, guards, lenient=node.name in DEFAULT_FILTERS)

    def call(self, node: nodes.Call, guards: Guards, assigned: bool = False) -> None:
        match node.node:
            case nodes.Getattr(node=receiver, attr=name, lineno=dot):
                self.visit(receiver, guards)
                if name not in METHODS:
                    self.flaws.append(Flaw(f"the method '{name}' cannot be called", dot + 1, method_hint(name)))
            case nodes.Name(name="namespace", lineno=offset) if not assigned:
                self.flaws.append(Flaw("a namespace is not a value", offset, "write {% set ns = namespace(…) %}"))
            case nodes.Name(name=name, lineno=offset):
                hint = f"it is a filter: write VALUE | {name}" if name in FILTERS else None
                self.flaws += unless_known("function", name, FUNCTIONS, offset, hint)
            case _:
                self.flaws.append(Flaw("only functions and the methods of text can be called", node.lineno))
        self.arguments(node, guards)

    def arguments(self, node: nodes.Call | nodes.Filter | nodes.Test, guards: Guards, lenient: bool = False) -> None:
        if spread := node.dyn_args or node.dyn_kwargs:
            self.flaws.append(Flaw("arguments cannot be spread with * or **", spread.lineno))
        if len({keyword.key for keyword in node.kwargs}) < len(node.kwargs):
            self.flaws.append(Flaw("an argument is given twice", node.kwargs[-1].lineno))
        self.visit_all(node.args[:1], guards, lenient)
        self.visit_all([*node.args[1:], *node.kwargs], guards)

    def tested(self, condition: nodes.Node | None) -> Guards:
        return tested_by(condition, self.bound)
