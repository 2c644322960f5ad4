"""One attempt at posting an alert. The URL is a credential, so no part of it is ever put in a message."""

from typing import NamedTuple

import aiohttp

from agentsd.contracts.servers import is_web_address
from agentsd.models.routes import retry_after_seconds

_TIMEOUT = 15.0
_REFUSES_THE_BODY = (400, 413, 422)


class Refusal(NamedTuple):
    reason: str
    final: bool = False
    """Another attempt with this body would be refused too."""
    retry_after: float = 0.0


async def post(url: str, body: str, key: str) -> Refusal | None:
    if not is_web_address(url):
        return Refusal("its secret is not an http:// or https:// address")
    headers = {"Content-Type": "application/json", "User-Agent": "agentsd", "Idempotency-Key": key}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TIMEOUT)) as session,
            session.post(url, data=body.encode(), headers=headers, allow_redirects=False) as answer,
        ):
            if answer.status < 300:
                return None
            final = answer.status in _REFUSES_THE_BODY
            return Refusal(
                f"it answered {answer.status}", final, retry_after_seconds(answer.headers.get("retry-after", "0"))
            )
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return Refusal(f"it could not be reached ({type(error).__name__})")
