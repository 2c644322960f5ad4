from ipaddress import IPv6Address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from yarl import URL

from agentsd.contracts.errors import Failure, Fault
from agentsd.policy.addresses import host_of, is_public
from tests.support.effort import cases


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://Docs.Example.COM./a?b#c", "docs.example.com"),
        ("HTTP://user:pa:ss@example.com:8080", "example.com"),
        ("https://good.example@other.example/", "other.example"),
        ("https://good.example#@other.example/", "good.example"),
        ("https://bücher.example/", "xn--bcher-kva.example"),
        ("https://faß.example/", "xn--fa-hia.example"),
        ("http://１２７。０。０。１/", "127.0.0.1"),
        ("http://[0:0::1]:80/", "::1"),
        ("http://[::ffff:7f00:1]/", "127.0.0.1"),
        ("http://my_service/a b", "my_service"),
        ("postgres://db.example/name", "db.example"),
    ],
)
def test_a_host_has_one_spelling(url, host):
    assert host_of(url) == host


@pytest.mark.parametrize(
    "url",
    [
        *("", "example.com/a", "//example.com", "http:///a", "http://:80", "file:///etc/hosts", " http://a.example"),
        *("http://a.example\\@b.example", "http://a@b@c.example", "http://a.exa\tmple", "http://a%2eexample"),
        *("http://a..example", "http://a.example..", "http://a.example:x", "http://a.example:99999"),
        *("http://127.1", "http://2130706433", "http://0x7f.0.0.1", "http://0177.0.0.1", "http://127.0.0.1."),
        *("http://[::1", "http://[::1]x", "http://[fe80::1%25lo]", "http://[1.2.3.4]", "http://a\u200b.example"),
        *("http://a.example／.b.example", "http://\ud83d.example"),
    ],
)
def test_a_missing_or_ambiguous_host_is_refused(url):
    with pytest.raises(Failure) as refusal:
        host_of(url)
    assert refusal.value.fault is Fault.INVALID


@settings(max_examples=cases(150))
@given(st.lists(st.sampled_from([*"aB.1@:/\\#?%[] \tü。", "example", "[::1]", "10.0.0.1"]), max_size=6).map("".join))
def test_an_accepted_host_is_the_one_that_the_client_connects_to(rest):
    try:
        host = host_of(f"http://{rest}")
    except Failure as refusal:
        assert refusal.fault is Fault.INVALID
    else:
        assert host == URL(f"http://{rest}").raw_host.removesuffix(".")


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"])
def test_global_addresses_are_public(address):
    assert is_public(address)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "192.0.0.192"),
        *("224.0.0.1", "255.255.255.255", "::", "::1", "::7f00:1", "fe80::1%lo", "fd00::1", "fec0::1", "ff0e::1"),
        *("2002:7f00:1::", "2001::1", "64:ff9b:1::1", "127.1", "example.com", ""),
    ],
)
def test_anything_else_is_not(address):
    assert not is_public(address)


@settings(derandomize=True, deadline=None)
@given(st.ip_addresses(v=4))
def test_wrapping_an_address_in_ipv6_changes_nothing(address):
    for prefix in ("::ffff:", "64:ff9b::"):
        assert is_public(str(IPv6Address(f"{prefix}{address}"))) == is_public(str(address))
