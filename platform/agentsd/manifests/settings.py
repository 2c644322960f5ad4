"""`platform.yaml`: what holds for the whole project."""

import posixpath
from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator

from agentsd.manifests.agent import Budget
from agentsd.manifests.deferred import deferred
from agentsd.manifests.fields import Duration, Identifier, Name, ProjectPath, Section
from agentsd.manifests.files import PACKS_FOLDER, is_private
from agentsd.manifests.pack import PackIdentity, PackUse, PublicKey

if TYPE_CHECKING:
    from agentsd.manifests.alert import Alert
else:
    Alert = deferred("alert", "Alert")

DEFAULT_ENVIRONMENT = "default"
DEFAULT_RETENTION = 30 * 86400.0
DEFAULT_BACKLOG = 10_000


class Environment(Section):
    """One way of running the project, chosen with `--env`."""

    vars: dict[Identifier, Any] = Field({}, description="Overrides the project's `vars`, name by name.")
    state: ProjectPath = Field(".platform", description="The folder of its state. A store serves one environment.")
    server: str | None = Field(
        None, pattern="^https?://", description="The server that commands manage, in place of any local state."
    )


class Defaults(Section):
    """What agents get unless they say otherwise."""

    budget: Budget = Field(Budget(), description="The budget of a run, field by field.")
    daily_budget: Budget = Field(Budget(), description="The budget of an agent's day, field by field.")


class Limits(Section):
    """How much a server takes on."""

    backlog: int = Field(
        DEFAULT_BACKLOG,
        ge=1,
        description="The most runs that may be queued or working. Past it, requests get status 429.",
    )


class Settings(Section):
    """The optional `platform.yaml` at the project's root."""

    vars: dict[Identifier, Any] = Field({}, description="Values that manifests read as `{{ vars.NAME }}`.")
    environments: dict[Name, Environment] = Field({}, description="The environments, by name.")
    retention: Duration = Field(
        DEFAULT_RETENTION,
        description="How long the events of ended runs are kept, at least `1h`. Memory and threads are kept for good.",
    )
    defaults: Defaults = Field(Defaults(), description="What agents get unless they say otherwise.")
    limits: Limits = Field(Limits(), description="How much a server takes on.")
    alerts: list[Alert] = Field([], description="Where to tell of what needs a person.")
    skill_folders: list[ProjectPath] = Field(
        [], description="Further folders to load Agent Skills from, such as `.agents/skills`. No YAML is read there."
    )
    trusted_keys: dict[Name, PublicKey] = Field({}, description="The keys that packs may be signed with, by owner.")
    packs: dict[Name, PackUse] = Field({}, description="Settings for the packs that `platform add` has added.")
    pack: PackIdentity | None = Field(None, description="What `platform pack` makes of this project.")

    @field_validator("retention")
    @classmethod
    def _an_hour_or_more(cls, retention: float) -> float:
        if retention < 3600:
            raise ValueError("expected 1h or more; `m` is minutes and a bare number is seconds, so a year is 365d")
        return retention

    @field_validator("skill_folders")
    @classmethod
    def _within_the_project(cls, folders: list[str]) -> list[str]:
        folders = list(map(posixpath.normpath, folders))
        for folder in folders:
            if folder.partition("/")[0] in ("", ".", "..", PACKS_FOLDER) or is_private(folder):
                raise ValueError("expected a folder within the project, such as .agents/skills")
        return folders
