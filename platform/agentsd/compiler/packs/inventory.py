"""A pack's inventory and signature, and all the reasons for which one is refused."""

import hashlib
import unicodedata
from collections.abc import Collection, Mapping
from importlib.metadata import version
from typing import NamedTuple

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Struct
from packaging.specifiers import SpecifierSet

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import JsonObject, encode
from agentsd.manifests.files import PACKS_FOLDER, is_private
from agentsd.manifests.kinds import validate
from agentsd.manifests.pack import KEY_PREFIX, PackIdentity

INVENTORY = "pack.json"
SIGNATURE = "pack.sig"
MAX_FILES = 5000
MAX_BYTES = 64 << 20
TOO_LARGE = f"a pack may hold at most {MAX_FILES:,} files and {MAX_BYTES >> 20} MiB"

_FORMAT_VERSION = 1
_MAX_PATH_PARTS = 24
_MAX_PATH_BYTES = 240
_PURPOSE = b"agentsd pack\n"
"""Signed along with an inventory, so that nothing else which the key has signed can pass for one."""


class Refused(InvalidInput):
    """The message says why, as a clause about the pack."""


class Inventory(Struct, frozen=True, kw_only=True):
    format_version: int
    pack: JsonObject
    files: dict[str, str]
    """The SHA-256 of each file, by path."""


class _Signature(Struct, frozen=True):
    key: str
    signature: str


class Verified(NamedTuple):
    identity: PackIdentity
    files: dict[str, str]
    digest: str
    key: str
    signer: str


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_litter(name: str) -> bool:
    """What other programs leave in a folder. It is hidden, so it is never taken for a manifest."""
    return name in (".DS_Store", ".platform")


def public_key(key: Ed25519PrivateKey) -> str:
    return KEY_PREFIX + key.public_key().public_bytes_raw().hex()


def sealed(identity: PackIdentity, files: Mapping[str, bytes], key: Ed25519PrivateKey) -> dict[str, bytes]:
    """The files, with their inventory and its signature."""
    digests = {path: sha256(content) for path, content in sorted(files.items())}
    inventory = _text(Inventory(format_version=_FORMAT_VERSION, pack=identity.model_dump(), files=digests))
    signature = _text(_Signature(public_key(key), key.sign(_PURPOSE + inventory).hex()))
    return {**files, INVENTORY: inventory, SIGNATURE: signature}


def _text(value: Struct) -> bytes:
    return msgspec.json.format(encode(value), indent=2).encode() + b"\n"


def verify(inventory: bytes, signature: bytes, found: Mapping[str, str], trusted: Mapping[str, str]) -> Verified:
    """`found` has the digest of each file that is there. Nothing of the inventory is read until its signature holds."""
    key = _signing_key(inventory, signature)
    signer = next((name for name, it in trusted.items() if it == key), None)
    if signer is None:
        advice = "if its author confirms that key, list it in platform.yaml as `trusted_keys: {AUTHOR: KEY}`"
        raise Refused(f"it is signed with {key}, which the project does not trust; {advice}")
    try:
        listed = msgspec.json.decode(inventory, type=Inventory)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise Refused(f"its {INVENTORY} is damaged: {error}") from None
    if listed.format_version != _FORMAT_VERSION:
        raise Refused(f"it has format {listed.format_version}, and this agentsd reads {_FORMAT_VERSION}")
    if isinstance(identity := validate(PackIdentity, listed.pack), list):
        raise Refused(f"its {INVENTORY} is damaged: {identity[0].message}")
    if not SpecifierSet(identity.agentsd or "").contains(version("agentsd"), prereleases=True):
        raise Refused(f"it suits agentsd {identity.agentsd}, and this is {version('agentsd')}")
    check_paths([*listed.files, INVENTORY, SIGNATURE])
    for path in sorted((listed.files.keys() | found.keys()) - {INVENTORY, SIGNATURE}):
        if listed.files.get(path) != found.get(path):
            what = "is missing" if path not in found else "was altered" if path in listed.files else "was added"
            raise Refused(f"{path!r:.200} {what}, compared with what was signed")
    return Verified(identity, listed.files, sha256(inventory), key, signer)


def _signing_key(inventory: bytes, signature: bytes) -> str:
    if not inventory or not signature:
        raise Refused(f"it has no {SIGNATURE if inventory else INVENTORY}; `platform pack` makes a pack of a project")
    try:
        signed = msgspec.json.decode(signature, type=_Signature)
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(signed.key.removeprefix(KEY_PREFIX)))
        key.verify(bytes.fromhex(signed.signature), _PURPOSE + inventory)
    except (InvalidSignature, ValueError, msgspec.DecodeError, RecursionError):
        raise Refused(f"its signature does not match its {INVENTORY}, so one of them was altered") from None
    return KEY_PREFIX + key.public_bytes_raw().hex()


def check_paths(paths: Collection[str]) -> None:
    """Each must name a file of its own inside the pack, on any file system, and mean nothing to git."""
    if len(paths) > MAX_FILES:
        raise Refused(TOO_LARGE)
    files: set[str] = set()
    folders: set[str] = set()
    for path in paths:
        parts = unicodedata.normalize("NFC", path).casefold().split("/")
        if {"", ".", ".."}.intersection(parts) or "\\" in path or not path.isprintable():
            raise Refused(f"{path!r:.200} is not a plain path inside the pack")
        if len(parts) > _MAX_PATH_PARTS or len(path.encode()) > _MAX_PATH_BYTES:
            raise Refused(f"the path {path!r:.200} is too long")
        if parts[0] == PACKS_FOLDER or any(
            is_private(part) or is_litter(part) or part.lower().startswith(".git") for part in path.split("/")
        ):
            raise Refused(f"{path!r} is a name for secrets, state, git or other packs")
        above = {"/".join(parts[:end]) for end in range(1, len(parts))}
        if (folded := "/".join(parts)) in files or folded in folders or not files.isdisjoint(above):
            raise Refused(f"{path!r} stands in it twice, if case is ignored")
        files.add(folded)
        folders |= above
