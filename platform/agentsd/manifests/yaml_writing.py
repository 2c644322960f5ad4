"""Writes JSON values as YAML."""

import io

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from agentsd.contracts.values import Json


def write(data: Json) -> str:
    """The value as YAML that `yaml.parse` reads back the same."""
    writer, text = YAML(pure=True), io.StringIO()
    writer.width = 1 << 20
    writer.dump(_styled(data), text)
    return text.getvalue()


def _styled(value: Json) -> Json:
    if isinstance(value, dict):
        return {it if it.isprintable() else DoubleQuotedScalarString(it): _styled(value[it]) for it in value}
    if isinstance(value, list):
        return [_styled(item) for item in value]
    if isinstance(value, str) and not value.isprintable():
        is_prose = value.replace("\n", "").isprintable() and not value[0].isspace()
        return LiteralScalarString(value) if is_prose else DoubleQuotedScalarString(value)
    return value
