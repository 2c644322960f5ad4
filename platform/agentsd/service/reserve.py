"""Room on the disk that a server sets aside. Removing rows takes room too, so `gc` needs it once the disk is full."""

import asyncio
import os
import shutil
from contextlib import suppress

from agentsd.store.folder import StateFolder

MAX_BYTES = 64 << 20
_EVERY = 60.0


class Reserve:
    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder
        self._file = folder.path / "reserve"

    async def keep(self) -> None:
        """A server's duty."""
        while True:
            with suppress(OSError):
                await asyncio.to_thread(self._grow)
            await asyncio.sleep(_EVERY)

    def release_if_needed(self) -> None:
        with suppress(FileNotFoundError):
            if self._free() < MAX_BYTES:
                self._file.unlink()

    def _grow(self) -> None:
        """To the size of the store and its log. Only while there is ample room, so what was released stays free."""
        stored = sum(path.stat().st_size for path in self._folder.path.glob(f"{self._folder.database.name}*"))
        with self._file.open("ab") as file:
            if (lacking := min(stored, MAX_BYTES) - file.tell()) > 0 and self._free() > lacking + 2 * MAX_BYTES:
                file.write(os.urandom(lacking))  # a file system may compress anything else

    def _free(self) -> int:
        return shutil.disk_usage(self._folder.path).free
