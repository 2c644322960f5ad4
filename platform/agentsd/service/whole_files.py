"""Writes a copy of the state where its owner asked, so that the name never leads to half a file."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from agentsd.contracts.disk import sync
from agentsd.contracts.errors import AgentsdError, Conflict, InvalidInput
from agentsd.store.folder import StateFolder


@asynccontextmanager
async def writing_whole(
    file: str | os.PathLike[str], draft_name: str, state: StateFolder, *, force: bool
) -> AsyncIterator[Path]:
    """Yields a path to write, in a private folder. What is written there then becomes the file, of mode 0600."""
    target = Path(file).absolute()
    if target.is_dir():
        raise InvalidInput(f"{file} is a folder; name the file to write")
    if target.exists() and not target.is_file():
        raise InvalidInput(f"{file} is not a regular file; name the file to write")
    if target.parent.resolve() == state.path.resolve():
        raise InvalidInput("a copy does not belong in the state folder; write it elsewhere")
    exists = Conflict(f"{file} exists; add --force to replace it")
    if os.path.lexists(target) and not force:
        raise exists
    try:
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=target.parent) as folder:
            draft = Path(folder, draft_name)
            yield draft
            draft.chmod(0o600)
            await asyncio.to_thread(sync, draft)
            if not force:
                target.touch(0o600, exist_ok=False)
            draft.replace(target)
        sync(target.parent)
    except FileExistsError:
        raise exists from None
    except OSError as error:
        raise AgentsdError(f"{file} cannot be written: {error.strerror}") from None
