"""Looks secrets up by name, and hides their values wherever they turn up."""

import base64
import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qs, quote, quote_plus, unquote, urlsplit

from agentsd.contracts import disk
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import Json, decode, encode, well_formed
from agentsd.store.fingerprints import Fingerprints
from agentsd.store.vault import Vault
from agentsd.store.vault_key import KEY_VARIABLE

NAME = re.compile(r"[A-Z_][A-Z0-9_]{0,127}")
MASK = "[secret]"
MIN_MASKED_LENGTH = 8
"""A shorter value is a placeholder such as `unused`. Hiding it would garble ordinary text."""


class Secrets:
    """The environment first, then the project's `.env`, then the vault. Each file is read again when it changes."""

    def __init__(self, env_file: Path, vault: Callable[[], Vault] | None = None) -> None:
        """`vault` is not called until a lookup gets that far."""
        self._file = env_file
        self._vault = vault
        self._stamp: object = None
        self._from_file: dict[str, str | None] = {}
        self._values: set[str] = set()
        self._forms: list[str] = []
        """The longest first, since one may hold another."""
        self._alphabetical: list[str] = []
        self._signs: dict[str, frozenset[str]] = {}
        """What to look for in JSON, and the forms that may be there if it is."""
        self.fingerprints = Fingerprints()
        """How it knows the secrets that only other processes have."""
        self._hide_keys(os.environ)
        with suppress(Failure):  # whatever needs a secret from it will say so
            self._file_values()

    def get(self, name: str) -> str | None:
        value = self.setting(name)
        if value:
            self.hide(value)
        return value

    def setting(self, name: str) -> str | None:
        value = os.environ.get(name) or self._file_values().get(name)
        return value or (self._vault().get(name) if self._vault else None)

    def override(self, name: str) -> Literal["environment", ".env"] | None:
        """The place that has the name and is looked in before the vault."""
        return "environment" if os.environ.get(name) else ".env" if self._file_values().get(name) else None

    def hide(self, value: str) -> None:
        if value in self._values or len(value.strip()) < MIN_MASKED_LENGTH:
            return
        self._values.add(value)
        text = well_formed(value.strip())
        parts = [part for part in (text, *_credentials(text)) if len(part) >= MIN_MASKED_LENGTH]
        forms = {form for part in parts for form in (*_escaped(part), *_in_base64(part))}
        self.fingerprints.take(forms)
        self._alphabetical = sorted({*self._forms, *forms})
        self._forms = _longest_first(self._alphabetical)
        # Each costs a pass over every result, so one that holds another is not looked for.
        for form in forms:
            if not any(other in form for other in forms if other != form):
                sign, holders = encode(form)[1:-1], frozenset(it for it in forms if form in it)
                # A new mapping, since a tool's thread may be reading the old one.
                self._signs = self._signs | {sign: holders.union(self._signs.get(sign, ()))}

    def mask(self, text: str) -> str:
        foreign = self.fingerprints.found_in(text)
        return _masked_text(text, _longest_first([*self._forms, *foreign]) if foreign else self._forms)

    def encode(self, value: object) -> str:
        """The value as JSON, with secrets hidden."""
        return self.mask_json(encode(value))

    def mask_json(self, text: str) -> str:
        if not self.fingerprints.known:
            return text
        found = {form for sign, forms in self._signs.items() if sign in text for form in forms}
        found |= self.fingerprints.found_in_json(text)
        return encode(_masked(decode(text), _longest_first(found))) if found else text

    def stream(self, emit: Callable[[str], None]) -> Callable[[str | None], None]:
        """Masks text that comes in pieces, which may split a secret. None marks the end."""
        held = ""

        def feed(piece: str | None) -> None:
            nonlocal held
            text = self.mask(held + (piece or ""))
            cut = (
                len(text) if piece is None else min(self._possible_start(text), self.fingerprints.possible_start(text))
            )
            held = text[cut:]
            if cut:
                emit(text[:cut])

        return feed

    def _possible_start(self, text: str) -> int:
        longest = len(self._forms[0]) if self._forms else 0
        forms = self._alphabetical
        for at in range(max(0, len(text) - longest), len(text)):
            if (next_up := bisect_left(forms, text[at:])) < len(forms) and forms[next_up].startswith(text[at:]):
                return at
        return len(text)

    def _hide_keys(self, variables: Mapping[str, str | None]) -> None:
        """Providers' keys are used without a manifest naming them, and a tool may show one before a model needs it."""
        for name, value in variables.items():
            if value and (name.endswith("_API_KEY") or name in ("PLATFORM_TOKEN", KEY_VARIABLE)):
                self.hide(value)

    def _file_values(self) -> dict[str, str | None]:
        if not self._file.is_file():
            return {}
        status = self._file.stat()
        if (stamp := disk.stamp(status)) != self._stamp:
            self._from_file = read_dotenv(self._file)
            self._stamp = stamp
            self._hide_keys(self._from_file)
        return self._from_file


def read_dotenv(file: Path, *, strict: bool = False) -> dict[str, str | None]:
    """With `strict`, a line that would be passed over or that no manifest could name is an error."""
    from dotenv.parser import parse_stream

    try:
        with file.open(encoding="utf-8-sig") as stream:
            lines = list(parse_stream(stream))
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise Failure(f"{file} cannot be read: {reason}", Fault.INVALID) from None
    for line in lines:
        if strict and (line.error or (line.key and (line.value is None or not NAME.fullmatch(line.key)))):
            text = line.original.string
            number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise Failure(f"{file}:{number}: expected NAME=value, with a name in capitals", Fault.INVALID)
    return {line.key: line.value for line in lines if line.key}


def _longest_first(forms: Iterable[str]) -> list[str]:
    return sorted(forms, key=lambda form: (-len(form), form))


def _masked_text(text: str, forms: list[str]) -> str:
    for form in forms:
        text = text.replace(form, MASK)
    return text


def _masked(value: Json, forms: list[str]) -> Json:
    if isinstance(value, dict):
        return {_masked_text(key, forms): _masked(item, forms) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, forms) for item in value]
    return _masked_text(value, forms) if isinstance(value, str) else value


def _credentials(text: str) -> Iterator[str]:
    """The parts of a URL that an error may show by themselves."""
    with suppress(ValueError):
        url = urlsplit(text)
        passwords = parse_qs(url.query).get("password", [])
        if url.password:
            yield f"{url.username}:{url.password}"
            yield unquote(f"{url.username}:{url.password}")
            passwords += [url.password, unquote(url.password)]
        # A password such as `postgres` is an ordinary word too, and hiding it would garble results.
        ordinary = "password", url.scheme, url.username, url.hostname, url.path[1:]
        yield from (password for password in passwords if password not in ordinary)


def _escaped(text: str) -> tuple[str, ...]:
    in_urls = quote(text), quote(text, safe=""), quote_plus(text)
    lowered = (re.sub("%..", lambda match: match[0].lower(), form) for form in in_urls)
    quoted = encode(text)[1:-1]
    return text, *in_urls, *lowered, quoted, quoted.replace("/", "\\/"), repr(text)[1:-1]


def _in_base64(text: str) -> Iterator[str]:
    """What precedes it, such as the user in Basic auth, shifts the encoding in one of three ways."""
    data = text.encode()
    for shift, first in enumerate((0, 2, 3)):
        ending = base64.b64encode(bytes(shift) + data).decode()[first:]
        within = ending[: (shift + len(data)) * 8 // 6 - first]
        for form in (ending, within):
            yield from (form, form.replace("+", "-").replace("/", "_"), form.replace("/", "\\/"))
