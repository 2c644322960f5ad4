"""Commands for the documents that agents can search."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from agentsd.contracts.errors import InvalidInput
from agentsd_cli.parameters import (
    After,
    naming,
)
from agentsd_cli.session import JsonFlag, Limit, Session, session_of
from agentsd_cli.terminal import ago, brief

if TYPE_CHECKING:
    from agentsd.service.knowledge import KnowledgeStatus
    from agentsd.service.platform import Platform

app = typer.Typer()
knowledge = typer.Typer(help="The documents that agents can search.", no_args_is_help=True)
app.add_typer(knowledge, name="knowledge", rich_help_panel="Look")

Name: TypeAlias = Annotated[str, naming("Knowledge", "The Knowledge's name.")]
DocumentPath: TypeAlias = Annotated[str, typer.Argument(metavar="PATH", help="The document's path.")]


async def index_after_apply(session: Session, platform: Platform) -> None:
    """Embed what the new revision's documents need, and show the progress."""
    for status in await platform.knowledge.list():
        await _index(session, platform, status)


async def _index(session: Session, platform: Platform, status: KnowledgeStatus) -> KnowledgeStatus:
    from agentsd_cli.render.knowledge import Indexing

    name, bases, shown = status.name, platform.knowledge, Indexing(session.terminal.err)
    session.parting_hint = "The revision is applied. `platform knowledge index` goes on from here."
    if status.failed:
        status = await bases.retry(name)
    while (not status.level or status.unembedded) and not status.outage:
        shown.progress(status)
        status = await bases.index(name)
    shown.outcome(status, (await bases.documents(name, failed=True, limit=10)).documents if status.failed else [])
    return status


@knowledge.command("list", epilog="Example: platform knowledge list")
def list_bases(context: typer.Context, json: JsonFlag = False) -> None:
    """List each Knowledge, and how far it is indexed."""
    session = session_of(context, json)
    found, out = session.call(lambda platform: platform.knowledge.list()), session.terminal.out
    header = ("name", "documents", "failed", "segments", "to embed", "model")
    rows = (
        (it.name, it.documents, it.failed, it.segments, it.unembedded if it.level else "?", it.model or "(words)")
        for it in found
    )
    out.json(found) if json else out.table(header, rows, "No Knowledge is applied.")


@knowledge.command(epilog="Example: platform knowledge index")
def index(context: typer.Context, json: JsonFlag = False) -> int:
    """Try the failed documents again, and embed what is left. Exits with 1 if anything still fails."""
    session = session_of(context, json)

    async def work(platform: Platform) -> list[KnowledgeStatus]:
        return [await _index(session, platform, status) for status in await platform.knowledge.list()]

    found = session.call(work)
    failing = any(it.failed or it.outage for it in found)
    if json:
        session.terminal.out.json(found)
    elif not failing:
        session.terminal.out.line("All is indexed.", "green")
    return int(failing)


@knowledge.command(epilog="Example: platform knowledge search handbook 'parental leave' --where country=DE")
def search(
    context: typer.Context,
    name: Name,
    query: Annotated[str, typer.Argument(help="A question or some words.")],
    where: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only with this metadata.")] = None,
    limit: Limit = 5,
    json: JsonFlag = False,
) -> None:
    """Search, as `knowledge.search` does."""
    from agentsd_cli.render.knowledge import match_lines

    session = session_of(context, json)
    with session.terminal.busy("Searching"):
        matches = session.call(
            lambda platform: platform.knowledge.search(name, query, where=_pairs(where), limit=limit)
        )
    if matches and matches[0].fallback:
        session.terminal.err.line(f"note: {matches[0].fallback}", "yellow")
    session.terminal.out.json(matches) if json else session.terminal.out.lines(match_lines(matches))


@knowledge.command(epilog="Example: platform knowledge documents handbook --failed")
def documents(
    context: typer.Context,
    name: Name,
    failed: Annotated[bool, typer.Option("--failed", help="Only those that cannot be searched.")] = False,
    after: After = None,
    limit: Limit = 100,
    json: JsonFlag = False,
) -> None:
    """List the documents."""
    session = session_of(context, json)
    page = session.call(lambda platform: platform.knowledge.documents(name, failed=failed, after=after, limit=limit))
    rows = (
        (it.path, "files" if it.given is None else "put", ago(it.updated_at), it.error or "") for it in page.documents
    )
    out = session.terminal.out
    empty = "No document has failed." if failed else "No documents."
    out.json(page) if json else out.table(("path", "from", "updated", "error"), rows, empty)
    if not json:
        session.terminal.offer_more("--after", page.next)


@knowledge.command(epilog="Example: platform knowledge segments handbook docs/leave.md")
def segments(
    context: typer.Context,
    name: Name,
    path: Annotated[str | None, typer.Argument(help="Only this document's.")] = None,
    after: After = None,
    limit: Limit = 100,
    json: JsonFlag = False,
) -> None:
    """List the passages that documents were split into."""
    session = session_of(context, json)
    page = session.call(lambda platform: platform.knowledge.segments(name, path=path, after=after, limit=limit))
    rows = (
        (it.id, f"{it.path}:{it.lines[0]}-{it.lines[1]}", brief(it.heading), brief(it.text)) for it in page.segments
    )
    out = session.terminal.out
    out.json(page) if json else out.table(("id", "place", "heading", "text"), rows, "No such segments.")
    if not json:
        session.terminal.offer_more("--after", page.next)


@knowledge.command(epilog="Example: platform knowledge put handbook faq.md ~/faq.md --metadata team=support")
def put(
    context: typer.Context,
    name: Name,
    path: DocumentPath,
    file: Annotated[Path, typer.Argument(help="The file that holds its content.")],
    metadata: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Its metadata.")] = None,
    json: JsonFlag = False,
) -> int:
    """Add a document that is not among the project's files, or replace one."""
    session = session_of(context, json)
    given = {key: values if values[1:] else values[0] for key, values in _pairs(metadata).items()}
    with session.terminal.busy("Reading the document"):
        document = session.call(
            lambda platform: platform.knowledge.put_file(name, path, file.read_bytes(), metadata=given)
        )
    if json:
        session.terminal.out.json(document)
    if document.error:
        session.terminal.err.line(f"error: {path} is kept, but cannot be searched: {document.error}", "red")
    elif not json:
        session.terminal.out.line(f"Put {path}.")
    return int(bool(document.error))


@knowledge.command(epilog="Example: platform knowledge delete handbook faq.md")
def delete(context: typer.Context, name: Name, path: DocumentPath, json: JsonFlag = False) -> None:
    """Delete a document that was put."""
    session = session_of(context, json)
    session.call(lambda platform: platform.knowledge.delete(name, path))
    session.terminal.out.json({"deleted": path}) if json else session.terminal.out.line(f"Deleted {path}.")


@knowledge.command("delete-segment", epilog="Example: platform knowledge delete-segment handbook 4f0c2a9be17d03c85a61")
def delete_segment(
    context: typer.Context,
    name: Name,
    segment: Annotated[str, typer.Argument(metavar="ID", help="As `platform knowledge segments` shows it.")],
    json: JsonFlag = False,
) -> None:
    """Take a passage out of the searches, until its document changes."""
    session = session_of(context, json)
    session.call(lambda platform: platform.knowledge.delete_segment(name, segment))
    session.terminal.out.json({"deleted": segment}) if json else session.terminal.out.line(f"Deleted {segment}.")


def _pairs(given: list[str] | None) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for pair in given or ():
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise InvalidInput(f"expected KEY=VALUE, not '{pair}'")
        pairs.setdefault(key, []).append(value)
    return pairs
