"""Which host a URL names, and whether an address is on the public internet."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from agentsd.contracts.errors import Failure, Fault

_AUTHORITY = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://([^/?#]*)")
# Parsers disagree about backslashes, white space, a second "@", escapes in a host, and text beside brackets.
_PLAIN_AUTHORITY = re.compile(r"([^@\\\[\]\s\x00-\x1f]*@)?(\[[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*\]|[^@:\[\]\s]+)(:[0-9]*)?")
_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_MAX_AUTHORITY = 4096

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Special ranges that some versions of `ipaddress` call global, and Azure's host agent.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2002::/16", "3fff::/20", "168.63.129.16/32")))


def host_of(url: str) -> str:
    """The URL's host: lowercase, in IDNA, with no trailing dot or brackets, and an address in its usual spelling.

    A URL that two parsers could read differently is refused, so that a grant and a connection never disagree.
    """
    from yarl import URL

    authority = _AUTHORITY.match(url)
    if not authority or not authority[1]:
        raise Failure("the URL has no host; write it in full, as in https://example.com/path", Fault.INVALID)
    if len(authority[1]) > _MAX_AUTHORITY or not _PLAIN_AUTHORITY.fullmatch(authority[1]):
        raise Failure("the URL's host is malformed or ambiguous", Fault.INVALID)
    try:
        return _normalised(URL(authority[0]).raw_host or "")
    except ValueError as error:
        raise Failure(f"the URL's host is malformed or ambiguous: {error}", Fault.INVALID) from None


def _normalised(host: str) -> str:
    if ":" in host:
        address = IPv6Address(host)
        return str(address.ipv4_mapped or address)
    name = host.removesuffix(".")
    if not _NAME.fullmatch(name):
        raise ValueError(f"{host!r} is not a host name")
    if _NUMBER.fullmatch(name.rpartition(".")[2]):
        # Resolvers read 127.1, 0x7f.0.0.1 and 2130706433 as addresses. Only four decimal numbers pass here.
        return str(IPv4Address(host))
    return name


def is_public(address: str) -> bool:
    """Whether the text is an IP address that belongs to one host on the public internet."""
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, IPv6Address):
        if ip.ipv4_mapped or ip in _NAT64:
            ip = IPv4Address(ip.packed[-4:])
        elif ip not in _GLOBAL_UNICAST:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _SPECIAL)
