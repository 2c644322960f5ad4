"""Finds text that is taken as it stands, where its author most likely meant a template or a file."""

import re
from collections.abc import Iterator

from agentsd.compiler.checks.templates import Scope
from agentsd.contracts.values import Json
from agentsd.manifests.fields import PROMPT_KEYS
from agentsd.manifests.places import Place, Problem, texts

_NAME = r"(?:inputs|steps|vars|event)(?:\.\w+)+"
_UNBRACED = re.compile(rf"\A({_NAME})\Z|(?<!\{{)\{{ *({_NAME}) *\}}(?!\}})")
_FILE = re.compile(r"[\w./-]+\.(md|txt|j2|jinja2?|prompt)")


def slips(place: Place, value: Json, scope: Scope) -> Iterator[Problem]:
    for inner, text in texts(value, place):
        if len(inner) <= len(place) + 1 and inner[-1] in PROMPT_KEYS and _FILE.fullmatch(text):
            yield Problem(inner, "the prompt is this text, not that file", f"write {{file: {text}}}", "warning")
        for found in () if "endraw" in text else _UNBRACED.finditer(text):
            if scope.schema_at(tuple((name := found[1] or found[2]).split("."))) is not None:
                message, hint = f"'{found[0]}' is taken as text", f"for its value, write {{{{ {name} }}}}"
                yield Problem(inner, message, hint, "warning", offset=found.start())
