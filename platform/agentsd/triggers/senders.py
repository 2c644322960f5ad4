"""How each kind of sender proves a delivery, names it, and wraps its body."""

import base64
import hashlib
import hmac
import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.webhook import Webhook
from agentsd.triggers import bodies
from agentsd.triggers.crowding import parse_sent

_PRIVATE_HEADER = re.compile(
    r"authorization|cookie|signature|hmac|token|secret|password|credential|jwt|oidc|api[-_]?key|\bauth\b"
)
_TIMESTAMP = re.compile("[0-9]{1,12}")


class Delivery(NamedTuple):
    body: bytes
    headers: Mapping[str, str]
    """With lowercase names, and decoded as Latin-1."""
    query: Mapping[str, str]


class Sender:
    """One that proves nothing."""

    def __init__(self, webhook: Webhook) -> None:
        self._webhook = webhook
        self._header = (webhook.header or "").lower()

    def is_genuine(self, delivery: Delivery, secrets: Sequence[str], now: float) -> bool:
        """Whether any of the secrets proves the delivery at this time. It never raises."""
        return True

    def body(self, delivery: Delivery) -> Json:
        return bodies.read(delivery.body, delivery.headers.get("content-type", ""))

    def ids(self, delivery: Delivery, body: Json) -> tuple[str, ...]:
        """A delivery repeats any that had one of these. The sender's own comes first."""
        header = self._webhook.id_header
        own = delivery.headers.get(header.lower()) if header else self._id(delivery, body)
        return (own,) if own else ()

    def greeting(self, delivery: Delivery, body: Json) -> JsonObject | None:
        """The answer to a delivery that only tests the address, and starts no run."""
        return None

    def kept_headers(self, delivery: Delivery) -> dict[str, str]:
        """Those that hold no credential or signature."""
        private = _PRIVATE_HEADER.search
        return {name: it for name, it in delivery.headers.items() if name != self._header and not private(name)}

    def _id(self, delivery: Delivery, body: Json) -> str | None:
        return delivery.headers.get("idempotency-key")


class _Bearer(Sender):
    def is_genuine(self, delivery: Delivery, secrets: Sequence[str], now: float) -> bool:
        token = delivery.headers.get(self._header or "authorization", "")
        if not self._header:
            scheme, _, token = token.partition(" ")
            if scheme.lower() != "bearer":
                return False
        return any(hmac.compare_digest(_sent(token.strip(" ")), key) for key in map(_key, secrets) if key)


class _Signer(Sender):
    """One that signs the body with an HMAC, and perhaps the time with it."""

    _signs_id = True

    def is_genuine(self, delivery: Delivery, secrets: Sequence[str], now: float) -> bool:
        timestamp = self._timestamp(delivery)
        if timestamp is not None and not (
            _TIMESTAMP.fullmatch(timestamp) and abs(now - int(timestamp)) <= self._webhook.tolerance
        ):
            return False
        signed = self._signed(delivery, timestamp)
        expected = [self._written(hmac.digest(it, signed, self._webhook.algorithm)) for it in self._keys(secrets) if it]
        return any(hmac.compare_digest(_sent(it), right) for it in self._signatures(delivery) for right in expected)

    def ids(self, delivery: Delivery, body: Json) -> tuple[str, ...]:
        """Whoever replays a delivery can change an unsigned id, and pad the signatures, but not what was signed."""
        ids, timestamp = super().ids(delivery, body), self._timestamp(delivery)
        if timestamp is None or (ids and self._signs_id and not self._webhook.id_header):
            return ids
        return (*ids, f"sha256:{hashlib.sha256(self._signed(delivery, timestamp)).hexdigest()}")

    def _signatures(self, delivery: Delivery) -> list[str]:
        raise NotImplementedError

    def _timestamp(self, delivery: Delivery) -> str | None:
        """None if this sender signs none."""
        return None

    def _signed(self, delivery: Delivery, timestamp: str | None) -> bytes:
        return delivery.body

    def _keys(self, secrets: Sequence[str]) -> list[bytes]:
        return [_key(secret) for secret in secrets]

    def _written(self, signature: bytes) -> bytes:
        return base64.b64encode(signature) if self._webhook.encoding == "base64" else signature.hex().encode()


class _GitHub(_Signer):
    def body(self, delivery: Delivery) -> Json:
        return _unwrapped(delivery, super().body(delivery))

    def greeting(self, delivery: Delivery, body: Json) -> JsonObject | None:
        is_ping = delivery.headers.get("x-github-event") == "ping"
        return {"status": "skipped", "reason": "a ping"} if is_ping else None

    def _id(self, delivery: Delivery, body: Json) -> str | None:
        return delivery.headers.get("x-github-delivery")

    def _signatures(self, delivery: Delivery) -> list[str]:
        return _after("sha256=", [delivery.headers.get("x-hub-signature-256", "")])


class _Stripe(_Signer):
    def _id(self, delivery: Delivery, body: Json) -> str | None:
        return _text(body, "id")

    def _signatures(self, delivery: Delivery) -> list[str]:
        return _after("v1=", delivery.headers.get("stripe-signature", "").split(","))

    def _timestamp(self, delivery: Delivery) -> str:
        return next(iter(_after("t=", delivery.headers.get("stripe-signature", "").split(","))), "")

    def _signed(self, delivery: Delivery, timestamp: str | None) -> bytes:
        return _sent(f"{timestamp}.") + delivery.body


class _Slack(_Signer):
    def body(self, delivery: Delivery) -> Json:
        return _unwrapped(delivery, super().body(delivery))

    def greeting(self, delivery: Delivery, body: Json) -> JsonObject | None:
        return {"challenge": _text(body, "challenge")} if _text(body, "type") == "url_verification" else None

    def _id(self, delivery: Delivery, body: Json) -> str | None:
        return _text(body, "event_id")

    def _signatures(self, delivery: Delivery) -> list[str]:
        return _after("v0=", [delivery.headers.get("x-slack-signature", "")])

    def _timestamp(self, delivery: Delivery) -> str:
        return delivery.headers.get("x-slack-request-timestamp", "")

    def _signed(self, delivery: Delivery, timestamp: str | None) -> bytes:
        return _sent(f"v0:{timestamp}:") + delivery.body


class _Standard(_Signer):
    """Standard Webhooks. Svix, which it came from, sends the same under its own name."""

    def _id(self, delivery: Delivery, body: Json) -> str:
        return self._field(delivery, "id")

    def _signatures(self, delivery: Delivery) -> list[str]:
        return _after("v1,", self._field(delivery, "signature").split()) if self._field(delivery, "id") else []

    def _timestamp(self, delivery: Delivery) -> str:
        return self._field(delivery, "timestamp")

    def _signed(self, delivery: Delivery, timestamp: str | None) -> bytes:
        return _sent(f"{self._field(delivery, 'id')}.{timestamp}.") + delivery.body

    def _keys(self, secrets: Sequence[str]) -> list[bytes]:
        encoded = (secret.removeprefix("whsec_").rstrip("=") for secret in secrets)
        valid = (it for it in encoded if re.fullmatch("[A-Za-z0-9+/]+", it) and len(it) % 4 != 1)
        return [base64.b64decode(f"{it}==") for it in valid]

    def _written(self, signature: bytes) -> bytes:
        return base64.b64encode(signature)

    def _field(self, delivery: Delivery, name: str) -> str:
        return delivery.headers.get(f"webhook-{name}") or delivery.headers.get(f"svix-{name}", "")


class _Hmac(_Signer):
    """One that the manifest describes."""

    _signs_id = False

    def _signatures(self, delivery: Delivery) -> list[str]:
        found = _after(self._webhook.prefix, delivery.headers.get(self._header, "").replace(",", " ").split())
        return [it.lower() for it in found] if self._webhook.encoding == "hex" else found

    def _timestamp(self, delivery: Delivery) -> str | None:
        header = self._webhook.timestamp_header
        return delivery.headers.get(header.lower(), "") if header else None

    def _signed(self, delivery: Delivery, timestamp: str | None) -> bytes:
        if timestamp is None:
            return delivery.body
        return self._webhook.signed.encode().replace(b"{timestamp}", _sent(timestamp)).replace(b"{body}", delivery.body)


_KINDS: Mapping[str, type[Sender]] = {
    "github": _GitHub,
    "stripe": _Stripe,
    "slack": _Slack,
    "standard": _Standard,
    "hmac": _Hmac,
    "bearer": _Bearer,
    "none": Sender,
}


def sender_of(webhook: Webhook) -> Sender:
    return _KINDS[webhook.verify](webhook)


def _key(secret: str) -> bytes:
    return os.fsencode(secret) if secret.strip() else b""


def _sent(header: str) -> bytes:
    return header.encode("latin-1", "backslashreplace")


def _after(prefix: str, items: list[str]) -> list[str]:
    return [it.removeprefix(prefix) for it in map(str.strip, items) if it.startswith(prefix)]


def _text(body: Json, key: str) -> str | None:
    value = body.get(key) if isinstance(body, dict) else None
    return value if isinstance(value, str) else None


def _unwrapped(delivery: Delivery, body: Json) -> Json:
    """The JSON in a form's `payload` field."""
    payload = _text(body, "payload") if delivery.body.startswith(b"payload=") else None
    return body if payload is None else parse_sent(payload.encode())
