"""Reads a delivery's body as its `Content-Type` says."""

from urllib.parse import parse_qs

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import Json
from agentsd.triggers.crowding import parse_sent

_FORM = "application/x-www-form-urlencoded"
_MAX_FORM_FIELDS = 1000
_MAX_FORM_ESCAPES = 1_000_000
"""Decoding one takes 250 bytes of memory."""


def read(body: bytes, content_type: str) -> Json:
    """JSON and forms as values, and anything else as text. A field that a form repeats is a list."""
    kind = content_type.partition(";")[0].strip().lower()
    if not body:
        return None
    if kind.endswith(("/json", "+json")) or (kind == _FORM and body.startswith((b"{", b"["))):  # as `curl -d` sends it
        return parse_sent(body)
    if kind == _FORM and body.count(b"%") > _MAX_FORM_ESCAPES:
        raise InvalidInput(f"a form has at most {_MAX_FORM_ESCAPES:,} escaped bytes; send it as JSON")
    try:
        text = body.decode("utf-8-sig")
        if kind != _FORM:
            return text
        fields = parse_qs(text, keep_blank_values=True, errors="strict", max_num_fields=_MAX_FORM_FIELDS)
    except ValueError as error:
        raise InvalidInput(f"the body cannot be read: {error}") from None
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}
