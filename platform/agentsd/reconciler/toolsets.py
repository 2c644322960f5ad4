"""The widenings that concern a Toolset: what it runs, where its calls go, and which secrets it has."""

from collections.abc import Iterator

from agentsd.compiler.revision import Revision
from agentsd.contracts.values import digest
from agentsd.reconciler.permissions import Permission, widened


def toolset_widenings(before: Revision, after: Revision, name: str) -> Iterator[Permission]:
    old, new = before.toolsets.resources.get(name), after.toolsets.resources[name]
    subject = f"Toolset {name}"
    old_code, new_code = (it and f"code {it.source_digest[:32]}" for it in (old, new))
    if old_code != new_code:
        yield widened(None, subject, "changed code" if old else "new code", old_code, new_code)
    elif old and digest(old.tools) != digest(new.tools):
        was, now = (f"schemas {digest(it.tools)[:32]}" for it in (old, new))
        yield widened(None, subject, "the lock describes its tools differently", was, now)
    old_secrets = old.spec.get("secrets", []) if old else []
    if gained := sorted(set(new.spec.get("secrets", ())) - set(old_secrets)):
        yield widened(None, subject, f"its code may read {', '.join(gained)}", None, None)
