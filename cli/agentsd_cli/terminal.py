"""Writing to the terminal. Results go to standard output; progress and problems to standard error."""

import io
import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import UTC, datetime
from typing import Any, TextIO

import msgspec
import typer

from agentsd.contracts import taming
from agentsd.contracts.taming import tame
from agentsd.contracts.values import encode
from agentsd_cli.ticker import Ticker


class Stream:
    def __init__(self, file: TextIO, ticker: Ticker) -> None:
        self._file = file
        self._ticker = ticker
        self.is_terminal = file.isatty()
        self._coloured = (self.is_terminal or "FORCE_COLOR" in os.environ) and not os.environ.get("NO_COLOR")

    def write(self, text: str, style: str | None = None) -> None:
        """`style` is a colour, `bold` or `dim`."""
        text = tame(text)
        if style and self._coloured:
            colour = None if style in ("bold", "dim") else style
            text = typer.style(text, fg=colour, bold=style == "bold" or None, dim=style == "dim" or None)
        self._ticker.give_way()
        self._file.write(text)

    def line(self, text: str = "", style: str | None = None) -> None:
        self.write(text, style)
        self._file.write("\n")
        self._file.flush()

    def lines(self, lines: Iterable[tuple[str, str | None]]) -> None:
        for text, style in lines:
            self.write(text, style)
            self._file.write("\n")
        self._file.flush()

    def flush(self) -> None:
        self._file.flush()

    def json(self, value: object) -> None:
        self.data(msgspec.json.format(encode(value), indent=2))

    def data(self, text: str) -> None:
        """A result that a pipe must get exactly."""
        self._ticker.give_way()
        self._file.write(tame(text) if self.is_terminal else text)
        self._file.write("" if text.endswith("\n") else "\n")
        self._file.flush()

    def binary(self, content: bytes) -> None:
        self._file.buffer.write(content)
        self._file.flush()

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
        cells = [[tame(" ".join(str(cell).split())) for cell in row] for row in rows]
        if not cells:
            return self.line(empty, "dim")
        widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]

        def joined(row: Sequence[str]) -> str:
            return "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()

        return self.lines(
            [(joined([name.upper() for name in header]), "bold"), *((joined(row), None) for row in cells)]
        )


class _Lossy(io.FileIO):
    """Progress that nobody reads any more must not stop the work that it tells of."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            with io.FileIO(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), 1)
                os.dup2(nowhere.fileno(), 2)
            return len(data)


def fill_closed_streams() -> None:
    """Otherwise the next file to be opened, which may be the store, would become a standard stream."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, closefd=False))


class Terminal:
    def __init__(self) -> None:
        """Whatever a tool or its subprocess prints goes to standard error, so that results stay parseable."""
        self._ticker = Ticker()
        self.out = Stream(os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace"), self._ticker)
        lossy = io.BufferedWriter(_Lossy(2, "w", closefd=False))
        sys.stdout = sys.stderr = io.TextIOWrapper(lossy, "utf-8", "backslashreplace", line_buffering=True)
        self.err = Stream(sys.stderr, self._ticker)
        self.merged = os.path.sameopenfile(1, 2)
        """Whether both streams go to one place: a terminal, or a log as with `2>&1`."""
        os.dup2(2, 1)

    @property
    def interactive(self) -> bool:
        return sys.stdin.isatty()

    def busy(self, doing: str) -> AbstractContextManager[None]:
        """Around work that may be long, and has nothing to tell until it ends."""
        return self._ticker.showing(doing) if self.err.is_terminal else nullcontext()

    def offer_more(self, option: str, cursor: str | int | None) -> None:
        """After a table that shows one page of several."""
        if cursor:
            self.err.line(f"For more, add {option} {shlex.quote(str(cursor))}", "dim")

    def drop_typeahead(self) -> None:
        """What was typed or pasted before a question appeared is no answer to it."""
        import termios

        with suppress(termios.error):
            termios.tcflush(0, termios.TCIFLUSH)

    async def ask(self, prompt: str) -> str | None:
        """A line from the user, or None at the end of input. The event loop goes on meanwhile."""
        import asyncio
        import threading
        from concurrent.futures import Future

        answer: Future[str | None] = Future()
        answer.set_running_or_notify_cancel()

        def read() -> None:
            line = bytearray()
            with suppress(OSError):  # a terminal that has hung up
                while not line.endswith(b"\n") and (byte := os.read(0, 1)):
                    line += byte
            answer.set_result(line.decode(errors="replace").strip() if line else None)

        if self.interactive:
            self.err.write(prompt, "bold")
            self.err.flush()
        threading.Thread(target=read, daemon=True).start()
        with self._ticker.paused():
            text = await asyncio.wrap_future(answer)
        if text is None and self.interactive:
            self.err.line()
        return text

    async def confirm(self, question: str) -> bool:
        return (await self.ask(f"{question} [y/N] ") or "").lower() in ("y", "yes")


def brief(text: str, width: int = 60) -> str:
    return taming.brief(text, width)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        if abs(seconds) >= length:
            return f"{int(seconds / length)}{unit} ago" if seconds > 0 else f"in {round(-seconds / length)}{unit}"
    return "now"
