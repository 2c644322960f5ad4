"""The widenings that concern a Toolset: what it runs, where its calls go, and which secrets it has."""

from collections.abc import Iterator

from agentsd.compiler.revision import Resource, Revision
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import digest
from agentsd.manifests.toolset import Toolset
from agentsd.reconciler.permissions import Permission, widened

_PARTS = {"description": "description", "input": "arguments", "output": "result", "effect": "effect"}


def toolset_widenings(before: Revision, after: Revision, name: str) -> Iterator[Permission]:
    old, new = before.toolsets.resources.get(name), after.toolsets.resources[name]
    was, now = before.toolsets.get(name), after.toolsets[name]
    subject = f"Toolset {name}"
    redefined = old is None or old.source_digest != new.source_digest
    if redefined:
        yield widened(None, subject, _what_is_new(was, now), was and old and _mark(was, old), _mark(now, new))
    if old and now.locked and not (now.python and redefined):
        yield from _locked_tools(subject, old, new)
    if was and was.worker != now.worker:
        yield widened(None, subject, "its tools run on other workers", was.worker, now.worker)
    if gained := sorted(_readable(now) - _readable(was)):
        reader = "its server's environment holds" if now.mcp else "its code may read"
        yield widened(None, subject, f"{reader} {', '.join(gained)}", None, None)
    for secret, destination in sorted(_sent(now) - _sent(was)):
        yield widened(None, subject, f"{secret} is sent to {destination}", None, None)


def _what_is_new(was: Toolset | None, now: Toolset) -> str:
    if now.source is None:
        return "changed code" if was and was.python else "new code"
    destination = now.source.destination()
    if was and was.source and was.source.destination() == destination:
        return f"its `{now.source_name}` is changed; calls still go to {destination}"
    return f"its calls {'now ' if was else ''}go to {destination}"


def _mark(manifest: Toolset, toolset: Resource) -> str:
    """Ties an entry, and so the digest that `--accept` takes, to this very definition."""
    return f"{'code' if manifest.python else manifest.source_name} {toolset.source_digest[:32]}"


def _locked_tools(subject: str, old: Resource, new: Resource) -> Iterator[Permission]:
    """Models read descriptions as they read instructions, so a new wording counts as much as a new argument."""
    if digest(old.tools) != digest(new.tools):
        changes = (_tool_change(it, old.tools.get(it), new.tools.get(it)) for it in sorted(old.tools | new.tools))
        was, now = (f"schemas {digest(it.tools)[:32]}" for it in (old, new))
        yield widened(None, subject, f"the lock has changed: {'; '.join(filter(None, changes))}", was, now)


def _tool_change(name: str, old: ToolSpec | None, new: ToolSpec | None) -> str | None:
    if old is None or new is None:
        return f"{name} is {'new' if new else 'gone'}"
    changed = (it for it in ToolSpec.__struct_fields__ if digest(getattr(old, it)) != digest(getattr(new, it)))
    parts = dict.fromkeys(_PARTS.get(it, "options") for it in changed)
    return f"the {' and '.join(parts)} of {name}" if parts else None


def _readable(toolset: Toolset | None) -> set[str]:
    return set(toolset.secrets) if toolset and (toolset.python or (toolset.mcp and toolset.mcp.command)) else set()


def _sent(toolset: Toolset | None) -> set[tuple[str, str]]:
    if toolset is None or toolset.source is None:
        return set()
    return {(secret, toolset.source.destination()) for secret in toolset.source.secret_names()}
