"""Ports of this machine that nothing listens on."""

import os
import socket
from contextlib import suppress


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def free_ports(count):
    """The first of several in a row. They are below the range that the kernel hands out by itself."""
    for first in range(20000 + os.getpid() % 1000 * 10, 32000, count):
        with suppress(OSError):
            for port in range(first, first + count):
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", port))
            return first
    raise AssertionError("no port is free")
