"""The progress of indexing, and what a search of documents found."""

from collections.abc import Iterator, Sequence

import typer

from agentsd.memory.knowledge import Match
from agentsd.service.knowledge import KnowledgeStatus
from agentsd.store.documents import Document
from agentsd_cli.terminal import Stream, counted

_BAR = 24


class Indexing:
    """A bar on a terminal. Elsewhere, a line for each tenth of the work."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._total = 0
        self._tenths = 0
        self._begun = False

    def progress(self, status: KnowledgeStatus) -> None:
        self._begun = True
        text = f"{status.name}: reading documents, {status.documents:,} so far"
        if status.level:
            self._total = max(self._total, status.unembedded)
            done = self._total - status.unembedded
            bar = ("█" * (_BAR * done // self._total)).ljust(_BAR, "░")
            text = f"{status.name}: embedding {bar} {done:,}/{self._total:,}"
            if not self._stream.is_terminal and 10 * done // self._total > self._tenths:
                self._tenths = 10 * done // self._total
                self._stream.line(text)
        self._redraw(text)

    def outcome(self, status: KnowledgeStatus, failed: Sequence[Document]) -> None:
        self._redraw("")
        if self._begun:
            indexed = counted(status.documents - status.failed, "document")
            self._stream.line(f"{status.name}: {indexed} in {counted(status.segments, 'segment')}.")
        if status.outage:
            left = counted(status.unembedded, "segment")
            self._stream.line(f"warning: {left} will be found by words alone for now: {status.outage}", "yellow")
        self._stream.lines((f"warning: {it.path} cannot be searched: {it.error}", "yellow") for it in failed)
        if status.failed > len(failed):
            self._stream.line(f"`platform knowledge documents {status.name} --failed` lists all {status.failed:,}.")

    def _redraw(self, text: str) -> None:
        if self._stream.is_terminal and self._begun:
            typer.echo(f"\r\x1b[K{text}", nl=False, err=True)  # a Knowledge's name is all that it holds of a user's


def match_lines(matches: Sequence[Match]) -> Iterator[tuple[str, str | None]]:
    for passage in (passage for match in matches for passage in match.passages):
        yield f"{passage.path}:{passage.lines[0]}-{passage.lines[1]}  {passage.heading}  ({passage.score:.2f})", "bold"
        yield from ((f"    {line}".rstrip(), None) for line in (*passage.text.split("\n"), ""))
    if not matches:
        yield "Nothing was found.", "dim"
