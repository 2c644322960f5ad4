"""An HTTP request as a value: what one may hold, and what a redirect makes of it."""

import re
from collections.abc import Mapping

from msgspec import Struct
from yarl import URL

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import JsonObject, as_text
from agentsd.manifests.fields import listed
from agentsd.policy.addresses import host_of

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# These would change which site answers, or where the request ends.
_RESERVED = frozenset({"host", "content-length", "transfer-encoding", "connection", "upgrade"})
# Any header may hold a credential, so only these follow a redirect to another origin.
_HARMLESS = frozenset({"accept", "accept-language", "content-type", "idempotency-key", "range", "user-agent"})


class Request(Struct, frozen=True):
    """One request. Header names are lowercase, and `query` is added to `url` when it is sent."""

    method: str
    url: URL
    query: list[tuple[str, str]]
    headers: Mapping[str, str]
    body: bytes | None
    acts: bool | None = None
    """Whether it may change something, where its method does not say."""
    raw: bool = False
    """Its response is `{status, media_type, charset, body}`, with the body left as bytes."""

    @classmethod
    def build(
        cls, method: str, url: str, query: JsonObject, headers: Mapping[str, str], body: bytes | None
    ) -> "Request":
        """Check the parts of a request, and refuse any that cannot be sent as it is."""
        headers = {name.lower(): value for name, value in headers.items()}
        for name, value in headers.items():
            if name in _RESERVED:
                raise Failure(f"the header '{name}' cannot be set", Fault.INVALID)
            if not _HEADER_NAME.fullmatch(name) or _CONTROL.search(value):
                raise Failure(f"the header {name!r} holds a character that headers cannot carry", Fault.INVALID)
        pairs = [(name, as_text(item)) for name, value in query.items() for item in listed(value) if item is not None]
        return cls(method, _parse(url), pairs, headers, body)

    @property
    def writes(self) -> bool:
        return self.method not in ("GET", "HEAD") if self.acts is None else self.acts

    def __str__(self) -> str:
        """The request for a message, without the parts of a URL that carry credentials."""
        return f"{self.method} {self.url.origin()}{self.url.raw_path}"

    def redirected(self, status: int, location: str) -> "Request":
        """The request that follows a redirect, by the rules of the Fetch standard."""
        try:
            url = _parse(str(self.url.join(URL(location))))
        except (ValueError, Failure) as error:
            raise Failure(f"{self} was redirected to a URL that cannot be used: {error}") from None

        headers = dict(self.headers)
        if origin_of(url) != origin_of(self.url):
            headers = {name: value for name, value in headers.items() if name in _HARMLESS}
        # An API that has moved did not act on the request, and a GET in its place would pass for success.
        if status == 303 or (self.method == "POST" and (status == 302 or (status == 301 and self.acts is None))):
            kept = {name: value for name, value in headers.items() if not name.startswith(("content-", "idempotency-"))}
            return Request("GET", url, [], kept, None, raw=self.raw)
        return Request(self.method, url, [], headers, self.body, self.acts, self.raw)


def origin_of(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.raw_host, url.port


def _parse(url: str) -> URL:
    if not url.lower().startswith(("http://", "https://")):
        raise Failure("the URL must start with http:// or https://", Fault.INVALID)
    host_of(url)
    try:
        return URL(url).with_fragment(None)
    except ValueError as error:
        raise Failure(f"the URL is malformed: {error}", Fault.INVALID) from None
