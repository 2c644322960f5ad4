"""`platform.lock` is only a claim about the tools' code. This is what is known of them without running it."""

from msgspec.structs import replace

from agentsd.compiler.project import Compiled
from agentsd.compiler.revision import Revision, resource_key
from agentsd.contracts.values import digest
from agentsd.manifests.lock import Lock


def new_code(before: Revision, after: Revision) -> set[str]:
    """The toolsets whose code is new or has changed."""
    old = before.toolsets.resources
    return {
        name
        for name, toolset in after.toolsets.resources.items()
        if name not in old or old[name].source_digest != toolset.source_digest
    }


def with_known_tools(compiled: Compiled, before: Revision) -> Revision:
    """Where the lock is stale, the earlier revision's tools stand in. Else a deleted lock would hide their rules."""
    if not compiled.stale_toolsets:
        return compiled.revision
    resources, changed = dict(compiled.revision.resources), new_code(before, compiled.revision)
    for name in compiled.stale_toolsets:
        if old := before.toolsets.resources.get(name):
            key = resource_key("Toolset", name)
            tools = resources[key].tools | old.tools if name in changed else old.tools
            resources[key] = replace(resources[key], tools=tools)
    return Revision(resources)


def proven(live: Revision, planned: Revision) -> set[str]:
    """The toolsets whose code and tools are those of the live revision, so that the claim was checked before."""
    old, new = live.toolsets.resources, planned.toolsets.resources
    return {name for name in new.keys() - new_code(live, planned) if digest(old[name].tools) == digest(new[name].tools)}


def pinned(revision: Revision, lock: Lock) -> set[str]:
    """The servers and harnesses whose tools are the lock's. Each call checks that, so an apply need not reach them."""
    return {
        name
        for name, toolset in revision.toolsets.resources.items()
        if "python" not in toolset.spec
        and (locked := lock.toolsets.get(name))
        and locked.digest == toolset.source_digest
        and digest({it.name: it for it in locked.tools}) == digest(toolset.tools)
    }


def authored(revision: Revision) -> str:
    """A hash of all that people wrote, which leaves out what the lock says."""
    return digest({key: replace(resource, tools={}) for key, resource in revision.resources.items()})
