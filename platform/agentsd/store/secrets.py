"""Looks secrets up by name, and hides their values wherever they turn up."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, quote_plus

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import Json, decode, encode, well_formed

MASK = "[secret]"
MIN_MASKED_LENGTH = 8
"""A shorter value is a placeholder such as `unused`. Hiding it would garble ordinary text."""


class Secrets:
    """The environment first, then the project's `.env`, which is read again when it changes."""

    def __init__(self, env_file: Path) -> None:
        self._file = env_file
        self._stamp: object = None
        self._from_file: dict[str, str | None] = {}
        self._values: set[str] = set()
        self._forms: list[str] = []
        self._encoded_forms: list[str] = []
        self._hide_keys(os.environ)
        with suppress(Failure):  # whatever needs a secret from it will say so
            self._file_values()

    def get(self, name: str) -> str | None:
        value = self.setting(name)
        if value:
            self.hide(value)
        return value

    def setting(self, name: str) -> str | None:
        return os.environ.get(name) or self._file_values().get(name) or None

    def hide(self, value: str) -> None:
        if value in self._values or len(value.strip()) < MIN_MASKED_LENGTH:
            return
        self._values.add(value)
        text = well_formed(value.strip())
        escaped = (quote(text), quote(text, safe=""), quote_plus(text))
        lowered = (re.sub("%..", lambda match: match[0].lower(), form) for form in escaped)
        quoted = encode(text)[1:-1]
        forms = {*self._forms, text, *escaped, *lowered, quoted, quoted.replace("/", "\\/"), repr(text)[1:-1]}
        self._forms = sorted(forms, key=len, reverse=True)
        self._encoded_forms = [encode(form)[1:-1] for form in self._forms]

    def mask(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, MASK)
        return text

    def encode(self, value: object) -> str:
        """The value as JSON, with secrets hidden."""
        text = encode(value)
        for form in self._encoded_forms:
            if form in text:
                return encode(self._masked(decode(text)))
        return text

    def stream(self, emit: Callable[[str], None]) -> Callable[[str | None], None]:
        """Masks text that comes in pieces, which may split a secret. None marks the end."""
        held = ""

        def feed(piece: str | None) -> None:
            nonlocal held
            text = self.mask(held + (piece or ""))
            cut = len(text) if piece is None else self._possible_start(text)
            held = text[cut:]
            if cut:
                emit(text[:cut])

        return feed

    def _possible_start(self, text: str) -> int:
        longest = len(self._forms[0]) if self._forms else 0
        starts = range(max(0, len(text) - longest), len(text))
        return next((at for at in starts if any(form.startswith(text[at:]) for form in self._forms)), len(text))

    def _masked(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self.mask(key): self._masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        return self.mask(value) if isinstance(value, str) else value

    def _hide_keys(self, variables: Mapping[str, str | None]) -> None:
        """Providers' keys are used without a manifest naming them, and a tool may show one before a model needs it."""
        for name, value in variables.items():
            if value and (name.endswith("_API_KEY") or name == "PLATFORM_TOKEN"):
                self.hide(value)

    def _file_values(self) -> dict[str, str | None]:
        if not self._file.is_file():
            return {}
        status = self._file.stat()
        if (stamp := (status.st_ino, status.st_size, status.st_ctime_ns)) != self._stamp:
            from dotenv import dotenv_values

            try:
                self._from_file = dotenv_values(self._file, encoding="utf-8-sig", interpolate=False)
            except (OSError, UnicodeDecodeError) as error:
                reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
                raise Failure(f"{self._file} cannot be read: {reason}", Fault.INVALID) from None
            self._stamp = stamp
            self._hide_keys(self._from_file)
        return self._from_file
