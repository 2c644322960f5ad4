"""Parses a template with Jinja, so that each node's `lineno` is its character offset in the text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import Token, TokenStream
from jinja2.parser import Parser

from agentsd.contracts.errors import suggestion
from agentsd.templates.findings import Flaw

DEFAULT_FILTERS = frozenset({"default", "d"})
DEFINED_TESTS = frozenset({"defined", "undefined"})

_TAGS = ("if", "elif", "else", "endif", "for", "endfor", "set", "endset", "with", "endwith", "filter", "endfilter")
_FORBIDDEN_TAGS = ("include", "import", "from", "extends", "block", "macro", "call", "autoescape", "print", "do")
_LITERAL_HINT = "if this is meant literally, put it between {% raw %} and {% endraw %}"


@dataclass
class Syntax:
    """A parsed template. One that does not parse has a flaw and no body."""

    text: str
    body: list[nodes.Node] = field(default_factory=list)
    flaw: Flaw | None = None
    tags: list[tuple[int, int]] = field(default_factory=list)  # where each `{{ … }}` and `{% … %}` starts and ends

    @property
    def expression(self) -> nodes.Expr | None:
        """The expression, if the text is one `{{ … }}` with only whitespace around it."""
        if self.flaw or len(self.tags) != 1:
            return None
        start, end = self.tags[0]
        if (self.text[:start] + self.text[end:]).strip():
            return None
        printed = (node for output in self.body if isinstance(output, nodes.Output) for node in output.nodes)
        return next((node for node in printed if not isinstance(node, nodes.TemplateData)), None)

    def line_at(self, offset: int) -> str:
        return self.text[self.text.rfind("\n", 0, offset) + 1 :].lstrip().partition("\n")[0]

    def tag_at(self, offset: int) -> str:
        start, end = self.tags[max(bisect_right(self.tags, (offset, len(self.text))) - 1, 0)]
        return self.text[start:end]


class _BadTag(Exception):
    def __init__(self, flaw: Flaw) -> None:
        self.flaw = flaw


def parse(text: str) -> Syntax:
    syntax = Syntax(text)
    try:
        parser = Parser(_grammar(), "")
        parser.stream = TokenStream(_tokens(syntax), None, None)
        syntax.body = parser.parse().body
    except _BadTag as error:
        syntax.flaw = error.flaw
    except TemplateSyntaxError as error:
        syntax.flaw = Flaw(f"invalid template: {_reworded(error)}", error.lineno, _LITERAL_HINT)
    except RecursionError:
        syntax.flaw = Flaw("the template is nested too deeply", 0)
    except (ValueError, SyntaxError):  # from reading a literal, such as one of thousands of digits
        syntax.flaw = Flaw("the template holds a number that cannot be read", 0)
    return syntax


def accesses(node: nodes.Node) -> tuple[nodes.Node, list[nodes.Expr]]:
    """Split `a.b[c]` into its root and its keys. A slice is not a key, but a new root."""
    keys: list[nodes.Expr] = []
    while isinstance(node, nodes.Getattr | nodes.Getitem):
        key = nodes.Const(node.attr) if isinstance(node, nodes.Getattr) else node.arg
        if isinstance(key, nodes.Slice):
            break
        keys.append(key)
        node = node.node
    return node, keys[::-1]


def constant_key(node: nodes.Node) -> str | int | None:
    """The key or index, if it is written out."""
    match node:
        case nodes.Const(value=str() | int() as key) if not isinstance(key, bool):
            return key
        case nodes.Neg(node=nodes.Const(value=int() as index)):
            return -index
    return None


@cache
def _grammar() -> Environment:
    # The lexer is never shown a carriage return, so nothing opens a comment.
    return Environment(comment_start_string="\r", keep_trailing_newline=True)


def _tokens(syntax: Syntax) -> Iterator[Token]:
    previous = None
    for token in _grammar().lexer.wrap(_lexemes(syntax)):
        offset = token.lineno
        if token.type == "data":
            token = Token(offset, "data", syntax.text[offset : offset + len(token.value)])
        elif token.type == "name" and previous == "block_begin":
            _check_tag(token.value, offset)
        elif token.type == "name" and token.value == "null" and previous != "dot":
            token = Token(offset, "name", "none")
        previous = token.type
        yield token


def _lexemes(syntax: Syntax) -> Iterator[tuple[int, str, str]]:
    """Jinja's lexemes with offsets for line numbers. Carriage returns are masked, or Jinja would drop them."""
    masked = syntax.text.replace("\r", " ")
    position = opened = 0
    try:
        for _, kind, value in _grammar().lexer.tokeniter(masked, None):
            offset = masked.index(value, position)  # `{{-` drops the whitespace before it
            position = offset + len(value)
            if kind.endswith("_begin"):
                opened = offset
            elif kind.endswith("_end"):
                syntax.tags.append((opened, position))
            yield offset, kind, syntax.text[offset:position] if kind == "string" else value
    except TemplateSyntaxError as error:
        error.lineno = min(position, len(masked) - 1)
        raise


def _check_tag(name: str, offset: int) -> None:
    if name in _FORBIDDEN_TAGS:
        raise _BadTag(
            Flaw(f"the tag '{name}' is not allowed", offset, "the tags are if, for, set, with, filter and raw")
        )
    if name not in _TAGS:
        raise _BadTag(Flaw(f"unknown tag '{name}'", offset, suggestion(name, _TAGS) or _LITERAL_HINT))


def _reworded(error: TemplateSyntaxError) -> str:
    message = re.sub(r" at \d+$", "", error.message or "").rstrip(".")
    message = message.replace("end of print statement", "}}").replace("end of statement block", "%}")
    message = message.replace("Jinja was looking for the following tags:", "Expected")
    return message[:1].lower() + message[1:]
