"""A guard for tests of libraries that know real services' addresses."""

import socket
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def loopback_only():
    """No other name can be looked up, and an attempt to fails the test."""
    lookup, attempts = socket.getaddrinfo, []

    def guarded(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1", "localhost"):
            attempts.append(host)
            raise socket.gaierror(socket.EAI_NONAME, "tests reach only loopback")
        return lookup(host, *arguments, **options)

    with patch("socket.getaddrinfo", guarded):
        yield
    assert not attempts
