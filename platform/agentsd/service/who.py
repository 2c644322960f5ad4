"""Who is acting, for the record."""

import getpass
import os
import socket


def whoami() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):  # a container may run as a user that has no name
        return f"uid {os.getuid()}"
