"""What `platform.yaml` says of packs: the one that a project is, and those that it uses."""

import re
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator, Field, field_validator

from agentsd.manifests.fields import Identifier, Section

KEY_PREFIX = "ed25519:"


def _public_key(key: str) -> str:
    if not re.fullmatch(f"{KEY_PREFIX}[0-9a-f]{{64}}", key):
        raise ValueError(f"expected a public key as `platform pack keygen` prints it: {KEY_PREFIX} and 64 hex digits")
    return key


PublicKey: TypeAlias = Annotated[str, AfterValidator(_public_key)]


class PackIdentity(Section):
    """A pack's name and version."""

    name: str = Field(
        pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=64, description="Lowercase letters, digits and single '-'."
    )
    version: str = Field(max_length=64, description="A version as Python packages have them, such as `1.2.0`.")
    description: str = Field("", max_length=500, description="What it is for, in a sentence.")
    agentsd: str | None = Field(
        None,
        description="The versions of agentsd that it suits, such as `>=0.1,<0.3`. By default, the one that packs it "
        "and its later patch releases.",
    )

    @field_validator("version")
    @classmethod
    def _a_version(cls, version: str) -> str:
        from packaging.version import Version

        return str(Version(version))

    @field_validator("agentsd")
    @classmethod
    def _a_range(cls, versions: str | None) -> str | None:
        from packaging.specifiers import SpecifierSet

        return versions and str(SpecifierSet(versions))


class PackUse(Section):
    """How the project sets up a pack."""

    vars: dict[Identifier, Any] = Field(
        {}, description="Overrides the pack's own `vars`, name by name. A pack never sees the project's."
    )
