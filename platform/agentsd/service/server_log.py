"""A server's log: its own lines and the journal's. As text it has of those only the runs that need an operator."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from msgspec.structs import asdict

from agentsd.contracts import events, tracing
from agentsd.contracts.errors import AgentsdError
from agentsd.contracts.events import instant
from agentsd.contracts.taming import tame
from agentsd.contracts.values import JsonObject, encode
from agentsd.contracts.waiting import end_tasks
from agentsd.service.bell import Bell
from agentsd.service.logs import LogLine
from agentsd.service.platform import Platform
from agentsd.store.logs import LOGGED, Level
from agentsd.store.monitoring import Beginning, Beginnings
from agentsd.store.secrets import Secrets
from agentsd.store.timeline import LastSeq

_PAGE = 1000
_TROUBLE = frozenset({events.RUN_FAILED, events.WAIT_STARTED})
"""At the level `error`, a wait is for a write whose outcome is unknown. Other errors have lines of the process."""


class ServerLog(logging.Formatter):
    """Making one takes over the process's logging."""

    def __init__(self, *, json: bool, level: Level) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._json = json
        self._level: Level = level if json else "error"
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
            # Further lines are indented, so that none can pass for an entry of its own.
            return tame(self._secrets.mask(text) if self._secrets else text).replace("\n", "\n    ")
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
        """Hide this project's secrets, and follow its journal."""
        self.hide(platform.core.secrets)
        self._through = await platform.core.store.ask(LastSeq())
        following = asyncio.create_task(self._follow(platform))
        try:
            yield
        finally:
            await end_tasks([following])
            await self._catch_up(platform)

    async def _follow(self, platform: Platform) -> None:
        async for _ in Bell(platform.core.store, LOGGED if self._json else _TROUBLE).rings():
            await self._catch_up(platform)

    async def _catch_up(self, platform: Platform) -> None:
        more = True
        with suppress(AgentsdError):  # whatever else needs the store says why it cannot be read
            while more:
                page = await platform.logs.read(level=self._level, limit=_PAGE, after=self._through)
                runs = list({line.run for line in page.lines if line.run})
                beginnings = await platform.core.store.ask(Beginnings(runs)) if runs and self._json else {}
                self._through, more = page.through, len(page.lines) == _PAGE
                if page.lines:
                    await asyncio.shield(asyncio.to_thread(self._write, page.lines, beginnings))

    def _write(self, lines: list[LogLine], beginnings: dict[str, Beginning]) -> None:
        if self._json:
            entries = (self._encode(_fields(line, beginnings.get(line.run or ""))) for line in lines)
        else:
            entries = (self.format(_record(line)) for line in lines if line.type in _TROUBLE)
        text = "".join(f"{entry}\n" for entry in entries)
        assert self._handler.lock
        with self._handler.lock, suppress(OSError):  # a reader that went away is no reason to stop serving
            self._handler.stream.write(text)
            self._handler.flush()

    def _encode(self, line: JsonObject) -> str:
        return self._secrets.encode(line) if self._secrets else encode(line)


def _record(line: LogLine) -> logging.LogRecord:
    when = {"created": line.at.timestamp(), "msecs": line.at.microsecond // 1000}
    return logging.makeLogRecord({"levelname": "ERROR", "msg": f"[{line.agent} {line.run}] {line.message}", **when})


def _fields(line: LogLine, beginning: Beginning | None) -> JsonObject:
    rest = asdict(line)
    fields = {"time": rest.pop("at"), "level": rest.pop("level"), "message": rest.pop("message"), **rest}
    if beginning and line.run:
        trace = beginning.origin.trace
        fields |= {"trace_id": tracing.parent_of(trace, beginning.root).trace_id, "span_id": tracing.span_id(line.run)}
        fields |= {name.replace("-", "_"): trace.get(name) for name in tracing.REQUEST_IDS}
    return {name: value for name, value in fields.items() if value is not None}
