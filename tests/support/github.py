"""Deliveries as GitHub sends them."""

import hmac
import json

SECRET = "It's a Secret to Everybody"


def signed(body, *, delivery="1", event="issues", content_type="application/json", secret=SECRET):
    """The arguments of an httpx `post`. The body is bytes, or a value to send as JSON."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {
        "content-type": content_type,
        "x-github-delivery": delivery,
        "x-github-event": event,
        "x-hub-signature-256": f"sha256={hmac.new(secret.encode(), content, 'sha256').hexdigest()}",
    }
    return {"content": content, "headers": headers}
