"""How each kind of sender proves a delivery, names it, and wraps its body."""

import hmac
import os
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import Json, parse

_MAX_FORM_FIELDS = 1000


class Delivery(NamedTuple):
    body: bytes
    headers: Mapping[str, str]
    """With lowercase names."""
    query: Mapping[str, str]


class Sender:
    """One that proves nothing."""

    id_header = "idempotency-key"

    def is_genuine(self, delivery: Delivery, secret: str) -> bool:
        return True

    def is_greeting(self, delivery: Delivery) -> bool:
        """Whether the delivery only tests that the address works."""
        return False

    def body(self, delivery: Delivery) -> Json:
        media_type = delivery.headers.get("content-type", "").partition(";")[0].strip().lower()
        if not delivery.body:
            return None
        if media_type.endswith(("/json", "+json")):
            return parse(delivery.body)
        try:
            text = delivery.body.decode()
            if media_type != "application/x-www-form-urlencoded":
                return text
            if text.startswith("{"):  # `curl -d` labels JSON as a form
                return parse(text)
            return dict(parse_qsl(text, keep_blank_values=True, errors="strict", max_num_fields=_MAX_FORM_FIELDS))
        except ValueError as error:
            raise InvalidInput(f"the body cannot be read: {error}") from None


class GitHub(Sender):
    id_header = "x-github-delivery"

    def is_genuine(self, delivery: Delivery, secret: str) -> bool:
        expected = f"sha256={hmac.digest(os.fsencode(secret), delivery.body, 'sha256').hex()}"
        return hmac.compare_digest(expected.encode(), delivery.headers.get("x-hub-signature-256", "").encode())

    def is_greeting(self, delivery: Delivery) -> bool:
        return delivery.headers.get("x-github-event") == "ping"

    def body(self, delivery: Delivery) -> Json:
        body = super().body(delivery)
        is_form = delivery.body.startswith(b"payload=") and isinstance(body, dict)
        return parse(body["payload"]) if is_form else body


SENDERS: Mapping[str, Sender] = {"github": GitHub(), "none": Sender()}
