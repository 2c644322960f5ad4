"""A2A's data parts as JSON values."""

from a2a.types import Part
from google.protobuf.json_format import MessageToDict

from agentsd.contracts.values import Json


def data_of(part: Part) -> Json:
    return _whole(MessageToDict(part.data))


def _whole(value: Json) -> Json:
    """Protobuf holds every number as a float, and a template would show 7 as 7.0."""
    if isinstance(value, dict):
        return {key: _whole(it) for key, it in value.items()}
    if isinstance(value, list):
        return list(map(_whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
