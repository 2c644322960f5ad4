"""The key to the encrypted secrets. One serves all of a user's projects, so a project can be moved."""

import base64
import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

from agentsd.contracts.disk import create_once
from agentsd.contracts.errors import Failure, Fault

KEY_VARIABLE = "PLATFORM_SECRETS_KEY"
_KEY_BYTES = 32


def key_file() -> Path:
    return user_config_path("agentsd") / "secrets.key"


def key_source() -> str:
    return KEY_VARIABLE if os.environ.get(KEY_VARIABLE) else str(key_file())


def find_key() -> bytes | None:
    text: str | bytes = os.environ.get(KEY_VARIABLE, "")
    try:
        text = text or key_file().read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Failure(f"the key {key_file()} cannot be read: {error.strerror}", Fault.INVALID) from None
    with suppress(ValueError):
        if len(key := base64.b64decode(text)) == _KEY_BYTES:
            return key
    expected = f"{_KEY_BYTES} bytes in base64, as from `openssl rand -base64 {_KEY_BYTES}`"
    raise Failure(f"{key_source()} does not hold a key: expected {expected}", Fault.INVALID)


def make_key() -> bytes:
    """A new key, unless another process makes one first. A key is never replaced."""
    path = key_file()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    create_once(path, base64.b64encode(os.urandom(_KEY_BYTES)) + b"\n")
    return base64.b64decode(path.read_bytes())
