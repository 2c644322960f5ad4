"""The port through which secrets are looked up and kept out of what is stored or shown."""

from typing import Protocol


class SecretSource(Protocol):
    def get(self, name: str) -> str | None:
        """The secret's value, or None if it is unset or empty. From then on `mask` hides it."""

    def setting(self, name: str) -> str | None:
        """A value from the same places that is not secret, such as an address. It is never masked."""

    def mask(self, text: str) -> str:
        """The text with every known secret hidden, whether plain, URL-encoded or escaped as in JSON."""
