"""What the server's `--watch` last made of the files."""

from contextlib import suppress

from agentsd.contracts import events
from agentsd.contracts.disk import write_whole
from agentsd.contracts.values import JsonObject, decode
from agentsd.supplies import Supplies


class Reloads:
    """The last report may lie far back in the journal, so it is also kept in a file."""

    def __init__(self, supplies: Supplies) -> None:
        self._supplies = supplies
        self._folder = supplies.store.folder
        self._file = self._folder.path / "reload.json"

    async def latest(self) -> JsonObject | None:
        """None unless a server is watching."""
        with suppress(OSError, ValueError):  # a power cut may have left it empty
            return decode(self._file.read_bytes()) if self._folder.server_lock.held else None
        return None

    def report(self, reload: object) -> None:
        self._supplies.record(events.RELOAD_CHANGED, reload)
        try:
            write_whole(self._file, self._supplies.secrets.encode(reload).encode(), 0o600)
        except OSError:  # on a full disk, no report is better than an old one
            self.forget()

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)
