"""The private key that packs are signed with. It stays out of the project, where it would be committed."""

import os
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from agentsd.contracts.errors import InvalidInput, NotFound
from agentsd.store.vault_key import key_file


def usual_key_file() -> Path:
    """It lies beside the key to the secrets, which no agent can reach."""
    return key_file().with_name("pack.key")


def make_key(path: Path, project: Path | None) -> bool:
    """False if there is one already: a key is never replaced."""
    _check_outside(path, project)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        return False
    with os.fdopen(descriptor, "wb") as file:
        file.write(Ed25519PrivateKey.generate().private_bytes(*form))
        file.flush()
        os.fsync(descriptor)
    return True


def read_key(path: Path, project: Path | None) -> Ed25519PrivateKey:
    _check_outside(path, project)
    if not path.is_file():
        raise NotFound(f"there is no signing key at {path}; make one with `platform pack keygen`")
    if path.stat().st_mode & 0o077:
        raise InvalidInput(f"other users can get at the signing key; run `chmod 600 {path}`")
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InvalidInput(f"{path} is not an Ed25519 private key in PEM form with no passphrase")
    return key


def _check_outside(path: Path, project: Path | None) -> None:
    if project and path.resolve().is_relative_to(project.resolve()):
        raise InvalidInput(f"the signing key {path} would be inside the project; keep it elsewhere")
