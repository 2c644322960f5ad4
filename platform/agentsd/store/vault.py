"""The encrypted secrets of one environment: a JSON file of names, each with its value sealed by AES-256-GCM.

Names are in the clear, so looking for one that is not there needs no key.
"""

import base64
import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import msgspec

from agentsd.contracts.disk import stamp, sync
from agentsd.contracts.errors import Failure, Fault
from agentsd.store.folder import StateFolder
from agentsd.store.vault_key import KEY_VARIABLE, find_key, key_file, key_source, make_key

_NONCE_BYTES = 12


class Vault:
    def __init__(self, folder: StateFolder, environment: str) -> None:
        self._folder = folder
        self._environment = environment
        self.path = folder.path / f"secrets.{environment}.json"
        self._known: tuple[object, dict[str, str], dict[str, str]] = None, {}, {}
        """The file's stamp, its sealed values, and those that have been opened."""

    def names(self) -> list[str]:
        return sorted(self._current()[0])

    def get(self, name: str) -> str | None:
        sealed, opened = self._current()
        if name in sealed and name not in opened:
            opened[name] = self._open(self._key(), name, sealed[name])
        return opened.get(name)

    def update(self, values: Mapping[str, str]) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        with self._changing() as sealed:
            key = self._key() if sealed else find_key() or make_key()
            for name, text in sealed.items():
                self._open(key, name, text)  # a wrong key must neither replace a value nor add one
            for name, value in values.items():
                nonce = os.urandom(_NONCE_BYTES)
                data = nonce + AESGCM(key).encrypt(nonce, value.encode(), self._label(name))
                sealed[name] = base64.b64encode(data).decode()

    def delete(self, name: str) -> None:
        """Needs no key, so that a vault whose key is lost can be emptied."""
        with self._changing() as sealed:
            sealed.pop(name, None)

    def _label(self, name: str) -> bytes:
        """Binds a value to its place, so that it cannot be moved to another name or environment."""
        return f"agentsd 1 {self._environment} {name}".encode()

    def _key(self) -> bytes:
        if key := find_key():
            return key
        remedy = f"put the key that they were saved with in {key_file()}, or in {KEY_VARIABLE}"
        raise Failure(f"the secrets in {self.path} are encrypted, and there is no key; {remedy}", Fault.INVALID)

    def _open(self, key: bytes, name: str, text: str) -> str:
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        try:
            data = base64.b64decode(text)
            return AESGCM(key).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], self._label(name)).decode()
        except (InvalidTag, ValueError):
            cause = f"the key in {key_source()} is not the one that it was saved with, or the file was altered"
            raise Failure(f"{name} in {self.path} cannot be decrypted: {cause}", Fault.INVALID) from None

    def _current(self) -> tuple[dict[str, str], dict[str, str]]:
        try:
            status = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return {}, {}
        except OSError as error:
            raise Failure(f"{self.path} cannot be read: {error.strerror}", Fault.INVALID) from None
        if (found := stamp(status)) != self._known[0]:
            self._known = found, self._read(), {}
        return self._known[1:]

    def _read(self) -> dict[str, str]:
        try:
            return msgspec.json.decode(self.path.read_bytes(), type=dict[str, str])
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, msgspec.DecodeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is damaged"
            raise Failure(f"{self.path} cannot be read: {reason}", Fault.INVALID) from None

    @contextmanager
    def _changing(self) -> Iterator[dict[str, str]]:
        """One writer at a time, and readers see the old file or the new one."""
        self._folder.create()
        with open(self.path.with_suffix(".lock"), "wb", opener=_private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield (sealed := self._read())
            draft = self.path.with_suffix(".new")
            with open(draft, "wb", opener=_private) as file:
                file.write(msgspec.json.format(msgspec.json.encode(sealed, order="sorted")) + b"\n")
            sync(draft)
            draft.replace(self.path)
            sync(self.path.parent)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
