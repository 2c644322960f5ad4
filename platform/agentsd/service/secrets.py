"""The encrypted secrets of this machine. None of this is offered over the API."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from agentsd.contracts.errors import InvalidInput, NotFound, unknown
from agentsd.contracts.values import well_formed
from agentsd.manifests.diagnostics import ProjectError
from agentsd.service.core import Core
from agentsd.store.secrets import NAME
from agentsd.store.vault_key import KEY_VARIABLE

MAX_LENGTH = 64 * 2**10


class Secret(Struct, frozen=True):
    name: str
    source: Literal["environment", ".env", "store"] | None
    """Where a lookup finds it, if anywhere."""
    stored: bool
    used_by: Sequence[str]


class SecretStore:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._vault = core.vault

    async def set(self, name: str, value: str) -> Secret:
        """Encrypt a value under a name, in place of any that it had."""
        [secret] = await self.set_all({name: value})
        return secret

    async def set_all(self, values: Mapping[str, str]) -> Sequence[Secret]:
        """Save all of the values, or none."""
        for name, value in values.items():
            check_name(name)
            if not value.strip():
                raise InvalidInput(f"the value of {name} is empty")
            if len(value) > MAX_LENGTH or "\0" in value or well_formed(value) != value:
                raise InvalidInput(f"the value of {name} must be UTF-8 text of at most {MAX_LENGTH:,} characters")
        await asyncio.to_thread(self._vault.update, values)
        return [secret for secret in await self.list() if secret.name in values]

    async def get(self, name: str) -> str:
        """The stored value, even if the environment or `.env` overrides it."""
        check_name(name)
        if value := self._vault.get(name):
            return value
        raise self._not_stored(name)

    async def delete(self, name: str) -> None:
        """Remove a stored value."""
        check_name(name)
        if name not in self._vault.names():
            raise self._not_stored(name)
        await asyncio.to_thread(self._vault.delete, name)

    async def list(self) -> Sequence[Secret]:
        """The secrets that are stored or that the manifests name, without their values."""
        users: Mapping[str, Sequence[str]] = {}
        with suppress(ProjectError):
            users = (await asyncio.to_thread(self._core.project.draft)).secret_names()
        stored, override = self._vault.names(), self._core.secrets.override
        return [
            Secret(name, override(name) or ("store" if name in stored else None), name in stored, users.get(name, []))
            for name in sorted({*stored, *users})
        ]

    def _not_stored(self, name: str) -> NotFound:
        if place := self._core.secrets.override(name):
            return NotFound(f"{name} is not in the encrypted store; its value comes from: {place}")
        return NotFound(unknown("secret", name, self._vault.names()))


def check_name(name: str) -> None:
    """The message never repeats the name, which may be a value given in its place."""
    if not NAME.fullmatch(name):
        raise InvalidInput("a secret's name is capital letters, digits and _, such as OPENAI_API_KEY")
    if name == KEY_VARIABLE:
        raise InvalidInput(f"{KEY_VARIABLE} is the key to the store, and cannot be kept in it")
