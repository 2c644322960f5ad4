"""How the resources of two revisions' Agent Skills differ."""

from collections.abc import Iterable, Iterator
from itertools import starmap

from msgspec import Struct

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.guide_rules import RUN, has_skill
from agentsd.compiler.revision import Revision
from agentsd.contracts.values import digest
from agentsd.reconciler.changes import FileAction, sources_between
from agentsd.reconciler.permissions import Permission, widened


class ResourceChange(Struct, frozen=True):
    action: FileAction
    skill: str
    path: str
    """Relative to the skill's folder."""
    digest: str | None
    """The SHA-256 of its new content."""


def resources_between(before: Revision, after: Revision) -> Iterator[ResourceChange]:
    return starmap(ResourceChange, sources_between(before.skills.resources, after.skills.resources))


def loose_scripts(changes: Iterable[ResourceChange], catalog: Catalog) -> Iterator[Permission]:
    """Code that runs with the network, or unconfined, is reviewed as a Toolset's is. Any resource may be code."""
    revision = catalog.revision
    for skill in sorted({change.skill for change in changes if change.digest}):
        for agent in revision.agents:
            loose = any(granted.rule.sandbox != "isolated" for granted in catalog.rules(agent, RUN).allows)
            if loose and has_skill(revision.policy(agent), skill):
                mark = f"files {digest(revision.skills.resources[skill].sources)[:32]}"
                yield widened(agent, f"Skill {skill}", "its new or changed scripts may leave the sandbox", None, mark)
