"""A server's log: its own lines as text or JSON and, in JSON, the journal's lines beside them."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from msgspec.structs import asdict

from agentsd.contracts import tracing
from agentsd.contracts.errors import AgentsdError
from agentsd.contracts.events import instant
from agentsd.contracts.values import JsonObject, encode
from agentsd.service.bell import Bell
from agentsd.service.logs import LogLine
from agentsd.service.platform import Platform
from agentsd.store.logs import LOGGED, Level
from agentsd.store.monitoring import Beginning, Beginnings
from agentsd.store.secrets import Secrets
from agentsd.store.timeline import LastSeq

_PAGE = 1000


class ServerLog(logging.Formatter):
    """Making one takes over the process's logging."""

    def __init__(self, *, json: bool, level: Level) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._json = json
        self._level = level
        self._secrets: Secrets | None = None
        self._through = 0
        self._handler = logging.StreamHandler(sys.stderr)
        self._handler.setFormatter(self)
        self._handler.setLevel(level.upper())
        logging.basicConfig(handlers=[self._handler], force=True)
        logging.captureWarnings(True)

    def format(self, record: logging.LogRecord) -> str:
        if not self._json:
            text = super().format(record)
            return self._secrets.mask(text) if self._secrets else text
        line = {
            "time": instant(record.created),
            "level": "error" if record.levelno > logging.ERROR else record.levelname.lower(),
            "message": record.getMessage(),
            "logger": record.name,
        }
        return self._encode(line | ({"exception": self.formatException(record.exc_info)} if record.exc_info else {}))

    def hide(self, secrets: Secrets) -> None:
        self._secrets = secrets

    @asynccontextmanager
    async def attached(self, platform: Platform) -> AsyncIterator[None]:
        """Hide this project's secrets and, in JSON, follow its journal."""
        self.hide(platform.core.secrets)
        if not self._json:
            yield
            return
        self._through = await platform.core.store.ask(LastSeq())
        following = asyncio.create_task(self._follow(platform))
        try:
            yield
        finally:
            following.cancel()
            await asyncio.wait([following])
            await self._catch_up(platform)

    async def _follow(self, platform: Platform) -> None:
        async for _ in Bell(platform.core.store, LOGGED).rings():
            await self._catch_up(platform)

    async def _catch_up(self, platform: Platform) -> None:
        more = True
        with suppress(AgentsdError):  # whatever else needs the store says why it cannot be read
            while more:
                page = await platform.logs.read(level=self._level, limit=_PAGE, after=self._through)
                runs = list({line.run for line in page.lines if line.run})
                beginnings = await platform.core.store.ask(Beginnings(runs)) if runs else {}
                self._through, more = page.through, len(page.lines) == _PAGE
                if page.lines:
                    await asyncio.shield(asyncio.to_thread(self._write, page.lines, beginnings))

    def _write(self, lines: list[LogLine], beginnings: dict[str, Beginning]) -> None:
        text = "".join(f"{self._encode(_fields(line, beginnings.get(line.run or '')))}\n" for line in lines)
        assert self._handler.lock
        with self._handler.lock, suppress(OSError):  # a reader that went away is no reason to stop serving
            self._handler.stream.write(text)
            self._handler.flush()

    def _encode(self, line: JsonObject) -> str:
        return self._secrets.encode(line) if self._secrets else encode(line)


def _fields(line: LogLine, beginning: Beginning | None) -> JsonObject:
    rest = asdict(line)
    fields = {"time": rest.pop("at"), "level": rest.pop("level"), "message": rest.pop("message"), **rest}
    if beginning and line.run:
        trace = beginning.origin.trace
        fields |= {"trace_id": tracing.parent_of(trace, beginning.root).trace_id, "span_id": tracing.span_id(line.run)}
        fields |= {name.replace("-", "_"): trace.get(name) for name in tracing.REQUEST_IDS}
    return {name: value for name, value in fields.items() if value is not None}
