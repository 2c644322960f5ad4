"""A plan: a value that says what applying a revision would change, and holds that very revision."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.revision import Revision, resource_key
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import JsonObject, digest, encode
from agentsd.manifests.diagnostics import Diagnostic
from agentsd.reconciler.changes import Action, Change, changes_between
from agentsd.reconciler.documents import DocumentChange, documents_between
from agentsd.reconciler.exposure import other_permissions
from agentsd.reconciler.git import Source
from agentsd.reconciler.impact import Impact, static_impact
from agentsd.reconciler.permissions import Permission, RightsDiff
from agentsd.reconciler.resources import ResourceChange, loose_scripts, resources_between
from agentsd.tools.library import BUILTIN_SPECS

FORMAT_VERSION = 1


class Target(Struct, frozen=True, kw_only=True):
    """What a plan would make live."""

    content: str
    identities: dict[str, str]
    includes: list[str]
    source: Source | None = None
    """None until git has been asked, which only saving or applying a plan needs."""
    project: str | None = None
    rollback_to: int | None = None
    contents: list[bytes] = []
    """Those of the files that the plan adds or changes. A rollback needs none, since the store has kept them."""


class Plan(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    environment: str
    base: int | None
    """The revision that it was compared with: 0 if there is none, and None for a git commit."""
    digest: str
    changes: list[Change]
    widens: bool
    permissions: list[Permission]
    permissions_digest: str
    """Names this very permission diff, for `--accept`."""
    impact: Impact
    documents: list[DocumentChange] = []
    resources: list[ResourceChange] = []
    packs: dict[str, str] = {}
    """For each changed manifest that comes from a pack, by KIND/NAME: the pack's name and version."""
    warnings: list[Diagnostic] = []
    stale_toolsets: list[str] = []
    target: Target | None = None

    @property
    def deletes(self) -> bool:
        return any(change.action == "delete" for change in self.changes)

    @property
    def counts(self) -> dict[Action, int]:
        counts = Counter(change.action for change in self.changes)
        return {action: counts[action] for action in get_args(Action) if action in counts}

    def report(self) -> JsonObject:
        """The plan for reading, without the revision itself."""
        return {name: getattr(self, name) for name in self.__struct_fields__ if name != "target"}

    def to_json(self) -> str:
        return encode(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Plan":
        try:
            plan = msgspec.json.decode(text.decode("utf-8-sig") if isinstance(text, bytes) else text, type=cls)
            intact = plan.target and Revision.from_json(plan.target.content).digest == plan.digest
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InvalidInput(f"this is not a plan that `platform plan --out` wrote: {error}") from None
        if plan.format_version != FORMAT_VERSION:
            raise InvalidInput(f"this plan has format {plan.format_version}, and this agentsd reads {FORMAT_VERSION}")
        if not intact:
            raise InvalidInput("this plan does not hold the revision that it describes; write one with `plan --out`")
        return plan


def compare(
    before: Revision,
    after: Revision,
    renamed: Mapping[str, str],
    environment: str,
    base: int | None,
    unsure: Collection[str] = (),
) -> Plan:
    """The plan as far as it follows from two revisions. `renamed` gives old keys by new ones."""
    changes = list(map(_without_digests, changes_between(before, after, renamed)))
    catalog = Catalog(after, BUILTIN_SPECS)
    rights = RightsDiff(Catalog(before, BUILTIN_SPECS), catalog, changes, renamed, unsure)
    resources = list(resources_between(before, after))
    permissions = [*rights.entries(), *other_permissions(before, catalog, changes), *loose_scripts(resources, catalog)]
    permissions.sort(key=lambda entry: (entry.change != "widened", entry.agent or "", len(entry.path)))
    return Plan(
        environment=environment,
        base=base,
        digest=after.digest,
        changes=changes,
        widens=any(entry.change == "widened" for entry in permissions),
        permissions=permissions,
        permissions_digest=digest(permissions)[:32],
        impact=static_impact(before, catalog, changes),
        documents=list(documents_between(before, after)),
        resources=resources,
        packs=_packs_of(changes, before, after),
    )


def _packs_of(changes: list[Change], before: Revision, after: Revision) -> dict[str, str]:
    was, now = (
        {
            key: f"{name} {pack.spec['version']}"
            for name, pack in it.packs.items()
            for key in pack.spec.get("brings", ())
        }
        for it in (before, after)
    )
    sides = ((resource_key(it.kind, it.name), was if it.action == "delete" else now) for it in changes)
    return {key: side[key] for key, side in sides if key in side}


def _without_digests(change: Change) -> Change:
    """What a Knowledge or a Skill has as its code is the digests of files, which the plan lists apart."""
    if change.kind not in ("Knowledge", "Skill"):
        return change
    return replace(change, fields=[field for field in change.fields if field.path.partition(".")[0] != "code"])
