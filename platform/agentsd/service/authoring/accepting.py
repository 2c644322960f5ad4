"""Makes a proposal's drafts files of a project, on whichever machine that is."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

from agentsd.contracts.disk import sync
from agentsd.contracts.errors import AgentsdError, Conflict, NotFound
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.files import ProjectFiles
from agentsd.service.authoring import limits
from agentsd.service.authoring.drafts import Proposal, fingerprint


def write(root: Path, proposal: Proposal, digest: str, *, watched: bool) -> None:
    """All of them or none. A client trusts its server no further than the host: it checks each path itself."""
    if not proposal.files:
        raise NotFound(f"the thread '{proposal.thread}' has no drafts")
    if proposal.errors:
        raise ProjectError(proposal.errors)
    if proposal.digest != digest:
        raise Conflict("the drafts or their permissions are not those that you saw, so nothing was written; look again")
    if proposal.watched and not watched:
        raise Conflict("a server watches these files and may apply them at once, so nothing was written; add --watched")
    limits.check_paths(root, [it.path for it in proposal.files])
    try:
        with ExitStack() as spares, ExitStack() as undo:
            staged = [_stage(root / it.path, it.content, spares, undo) for it in proposal.files]
            for it in proposal.files:
                if fingerprint(ProjectFiles(root).read(it.path)) != it.replaces:
                    raise Conflict(f"{it.path} has changed since it was drafted, so nothing was written")
            for target, new, old in staged:  # in a moment, so that a watcher sees them together
                new.replace(target)
                undo.callback(old.replace, target) if old else undo.callback(target.unlink)
            for folder in {target.parent for target, _, _ in staged}:
                sync(folder)
            undo.pop_all()
    except OSError as error:
        raise AgentsdError(f"{error.filename} cannot be written, so nothing was: {error.strerror}") from None


def _stage(target: Path, content: str, spares: ExitStack, undo: ExitStack) -> tuple[Path, Path, Path | None]:
    """Puts the new text beside the target, and a copy of any old one, under hidden names that no project reads."""
    for folder in reversed(target.parents):
        if not folder.exists():
            folder.mkdir()
            undo.callback(folder.rmdir)
    new, old = (target.with_name(f".{target.name}.{os.urandom(4).hex()}") for _ in range(2))
    undo.callback(new.unlink, missing_ok=True)
    new.write_text(content, "utf-8")
    sync(new)
    if not target.exists():
        return target, new, None
    spares.callback(old.unlink, missing_ok=True)
    shutil.copy2(target, old)
    shutil.copymode(target, new)
    return target, new, old
