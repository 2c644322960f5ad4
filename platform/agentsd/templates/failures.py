"""Words what went wrong in a template, in the terms of JSON rather than of Python."""

import re

from agentsd.contracts.errors import Failure, Fault, reason_of
from agentsd.contracts.taming import brief

_KINDS = {
    "NoneType": "null",
    "bool": "a boolean",
    "int": "a number",
    "float": "a number",
    "str": "text",
    "list": "a list",
    "dict": "a mapping",
}
_PYTHON_TYPE = re.compile(rf"(?:object of type )?['\"]({'|'.join(_KINDS)})['\"](?: object)?")
_PYTHON_PREFIX = re.compile(r"\b(?:sync_do|do|test)?_(?=\w+\(\))|^\S*<locals>\S* ")


def failure(error: Exception, tag: str) -> Failure:
    """The failure to raise for an error met while rendering `tag`."""
    return Failure(f"{brief(tag)}: {_reason(error)}", Fault.INVALID)


def _reason(error: Exception) -> str:
    match error:
        case RecursionError() | SyntaxError():  # Python refuses to compile deeply nested blocks
            return "it is nested too deeply"
        case OverflowError():
            return "a number is too large"
        case ZeroDivisionError():
            return "division by zero"
        case TypeError() | AttributeError():
            return brief(_PYTHON_PREFIX.sub("", _PYTHON_TYPE.sub(lambda name: _KINDS[name[1]], str(error))), 400)
    return brief(reason_of(error), 400)


def kind_of(value: object) -> str:
    """What to call the value's type in a sentence."""
    return _KINDS.get(type(value).__name__, "not a JSON value")
