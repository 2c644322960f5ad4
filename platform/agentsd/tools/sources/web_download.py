"""The HTTP client, with each body left as bytes."""

import aiohttp

from agentsd.contracts.errors import ToolError
from agentsd.contracts.values import JsonObject
from agentsd.supplies import Supplies
from agentsd.tools.builtin.http_client import _REDIRECTS, Client, _reason
from agentsd.tools.builtin.http_connector import Passage
from agentsd.tools.builtin.http_request import Request

MAX_BYTES = 25 * 2**20


class Downloader(Client):
    """Its responses are `{status, media_type, charset, body}`. Make it with `supplies.shared`."""

    def __init__(self, supplies: Supplies) -> None:
        super().__init__()

    async def _exchange(self, request: Request, passage: Passage) -> Request | JsonObject:
        token = self._connector.passage.set(passage)
        try:
            async with self._session.get(request.url, headers=request.headers, allow_redirects=False) as response:
                if response.status in _REDIRECTS and "location" in response.headers:
                    return request.redirected(response.status, response.headers["location"])
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MAX_BYTES:
                        raise ValueError(f"the response is larger than {MAX_BYTES >> 20} MiB")
                described = {"media_type": response.content_type, "charset": response.charset}
                return {"status": response.status, "body": bytes(body), **described}
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise ToolError(f"{request} failed: {_reason(error)}") from None
        finally:
            self._connector.passage.reset(token)
