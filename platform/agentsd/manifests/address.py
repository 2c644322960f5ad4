"""The field type for a server's address."""

from typing import Annotated, TypeAlias
from urllib.parse import urlsplit

from pydantic import AfterValidator


def plain_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected an address that starts with http:// or https://")
    if parts.port == 0 or parts.fragment or any(character <= " " for character in url):
        raise ValueError("an address holds no spaces, no '#' and no port 0")
    if parts.username is not None or parts.query:
        raise ValueError("an address holds no password or query; name the key under `secret`")
    return url


Address: TypeAlias = Annotated[str, AfterValidator(plain_address)]
