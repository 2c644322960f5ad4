"""`platform test`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentsd.contracts.errors import AgentsdError, Conflict, InvalidInput
from agentsd_cli import completion
from agentsd_cli.commands.packs import shelf_of
from agentsd_cli.session import LOCAL, JsonFlag, Session, session_of
from agentsd_cli.terminal import counted

if TYPE_CHECKING:
    from agentsd.manifests.files import ProjectFiles
    from agentsd.service.platform import Platform
    from agentsd.service.testing.suite import Baseline, Result, Suite

app = typer.Typer()

_POLL = 0.25


@app.command(rich_help_panel="Write", epilog="Example: platform test 'labels-*' --junit report.xml")
def test(
    context: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Only the tests with these names or globs.", autocompletion=completion.tests),
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Run them again whenever a file is saved.")] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")] = None,
    from_run: Annotated[
        str | None,
        typer.Option(
            metavar="RUN",
            help="Write a test that replays this run, under the name given.",
            autocompletion=completion.runs(),
        ),
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Use real models, and compare with the last revision.")] = False,
    repeat: Annotated[int, typer.Option(min=1, max=1000, help="With --live: how often to run each.")] = 3,
    judge: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="With --live: the model for `judge`.", autocompletion=completion.named("Model")
        ),
    ] = None,
    min_pass: Annotated[float, typer.Option(min=0, max=1, help="With --live: the share that must pass.")] = 1.0,
    pack: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Run this pack's tests, on the pack alone.", autocompletion=completion.named("Pack")
        ),
    ] = None,
    json: JsonFlag = False,
) -> int:
    """Run the Test manifests against the files, offline and on throwaway state."""
    session, chosen = session_of(context, json), names or []
    if watch + live + (from_run is not None) > 1:
        raise InvalidInput("choose one of --watch, --live and --from-run")
    if judge and not live:
        raise InvalidInput("--judge needs --live")
    if pack is not None:
        if watch or live or from_run is not None:
            raise InvalidInput("--pack goes with none of --watch, --live and --from-run")
        session.root, session.environment = shelf_of(session).on_its_own(pack), "default"
    if from_run is not None:
        return _record(session, from_run, chosen)

    async def work(platform: Platform) -> int:
        from agentsd.service.testing.suite import Suite

        if watch:
            return await _watch(session, platform, chosen, junit)
        suite = await Suite.load(platform.project, chosen)
        if live:
            return await _evaluate(session, suite, await suite.baseline(platform.core), repeat, judge, min_pass, junit)
        return await _run(session, suite, junit)

    session.server = LOCAL  # the files are all that it needs
    return session.call(work)


async def _run(session: Session, suite: Suite, junit: Path | None) -> int:
    from agentsd_cli.render.diagnostics import show_diagnostics
    from agentsd_cli.render.tests import result_lines

    out, json = session.terminal.out, session.format == "json"
    show_diagnostics(session, suite.compiled.warnings)
    with session.terminal.busy("Testing"):
        results = await suite.run(lambda result: None if json else out.lines(result_lines(result)))
    failed = sum(not result.passed for result in results)
    if json:
        out.json({"passed": len(results) - failed, "failed": failed, "tests": results})
    elif results:
        out.line(f"{counted(len(results) - failed, 'test')} passed" + f", {failed} failed" * bool(failed) + ".", "bold")
    else:
        out.line("There are no tests. Add a `kind: Test`, or make one of a run with --from-run.", "yellow")
    return _finish(results, junit)


def _finish(results: list[Result], junit: Path | None) -> int:
    from agentsd_cli.render import tests

    if junit:
        junit.write_bytes(tests.junit(results))
    return int(not all(result.passed for result in results))


async def _watch(session: Session, platform: Platform, names: list[str], junit: Path | None) -> int:
    import asyncio
    from contextlib import suppress

    from agentsd.service.testing.suite import Suite

    readings: list[ProjectFiles] = []
    while True:
        try:
            await _run(session, await Suite.load(platform.project, names, readings.append), junit)
        except AgentsdError as error:
            with suppress(SystemExit):
                session.fail(error)
        session.terminal.err.line("Watching for changes. Ctrl-C ends it.", "dim")
        del readings[:-1]
        while await asyncio.to_thread(readings[0].unchanged):
            await asyncio.sleep(_POLL)


async def _evaluate(
    session: Session,
    suite: Suite,
    previous: Baseline | None,
    repeat: int,
    judge: str | None,
    min_pass: float,
    junit: Path | None,
) -> int:
    from agentsd.service.testing.suite import Result
    from agentsd_cli.render.tests import result_lines, show_evaluations

    out, err = session.terminal.out, session.terminal.err
    number = previous.deployment.number if previous else None
    with session.terminal.busy("Testing on real models"):
        found = await suite.evaluate(
            repeat, judge, previous, lambda it: err.line(f"{it.name}: {it.now.pass_rate:.0%}", "dim")
        )
    results = [
        Result(it.name, it.file, it.line, it.now.pass_rate >= min_pass, it.now.problems, it.now.median_seconds)
        for it in found
    ]
    if session.format == "json":
        out.json({"compared_with": number, "tests": found})
    else:
        out.lines(line for result in results if not result.passed for line in result_lines(result))
        show_evaluations(out, found, number)
    return _finish(results, junit)


def _record(session: Session, run_id: str, names: list[str]) -> int:
    import re

    from agentsd.service.testing.recording import as_file

    if len(names) > 1 or not all(re.fullmatch("[a-z0-9][a-z0-9_-]{0,99}", name) for name in names):
        raise InvalidInput("with --from-run, give at most one name: lowercase letters, digits, '-' and '_'")
    manifest = session.call(lambda platform: platform.reports.as_test(run_id, names[0] if names else None))
    file = session.root / "agents.d" / "tests" / f"{manifest['name']}.yaml"
    if file.exists():
        raise Conflict(f"{file} exists; give the test another name")
    text = as_file(manifest)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, "utf-8")
    if session.format == "json":
        session.terminal.out.json({"name": manifest["name"], "file": str(file)})
    else:
        session.terminal.out.line(
            f"Wrote {file}. It holds the run's prompts and results: read it before you commit it."
        )
    return 0
