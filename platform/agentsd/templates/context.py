"""What every filter and operation is handed while a template runs."""

from collections.abc import Callable
from typing import TypeAlias

from jinja2 import Undefined
from jinja2.runtime import Context

from agentsd.contracts.values import Json
from agentsd.templates.limits import Meter

Filter: TypeAlias = Callable[..., Json]


class Render(Context, Meter):
    """One render: its scope, and the work it may still do."""


def defined(value: Json) -> Json:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()  # documented by Jinja, despite its name
    return value
