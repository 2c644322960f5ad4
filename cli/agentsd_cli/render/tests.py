"""Shows the results of tests: on a terminal, and as JUnit XML."""

from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from agentsd.contracts.money import dollars
from agentsd.contracts.taming import tame
from agentsd.service.testing.suite import Evaluation, Figures, Result
from agentsd_cli.terminal import Stream

_COLOURS = {"-": "red", "+": "green"}


def result_lines(result: Result) -> Iterator[tuple[str, str | None]]:
    if result.passed:
        yield f"✓ {result.name}", "green"
        return
    yield f"✗ {result.name} ({result.file}:{result.line})", "red"
    for problem in result.problems:
        heading, *details = problem.split("\n")
        yield f"    {heading}", None
        yield from ((f"      {line}", _COLOURS.get(line[:1])) for line in details)


def show_evaluations(out: Stream, evaluations: Sequence[Evaluation], previous: int | None) -> None:
    def cells(figures: Figures) -> tuple[str, str, str]:
        return f"{figures.pass_rate:.0%}", dollars(figures.usd), f"{figures.median_seconds:.2f}s"

    def compared(it: Evaluation) -> Sequence[str]:
        if it.before is None:
            return cells(it.now)
        return [f"{now} (was {before})" for now, before in zip(cells(it.now), cells(it.before), strict=True)]

    rows = ((it.name, it.now.runs, *compared(it)) for it in evaluations)
    out.table(("test", "runs", "passed", "cost a run", "median time"), rows, "No tests.")
    out.line(
        f"Compared with revision {previous}." if previous else "There is no earlier revision to compare with.", "dim"
    )


def junit(results: Sequence[Result]) -> bytes:
    counts = {"tests": str(len(results)), "failures": str(sum(not it.passed for it in results)), "errors": "0"}
    top = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(
        top, "testsuite", counts, name="agentsd", time=f"{sum(it.seconds for it in results):.3f}"
    )
    for it in results:
        where = {"classname": tame(it.file), "file": tame(it.file), "line": str(it.line)}
        case = ElementTree.SubElement(suite, "testcase", where, name=it.name, time=f"{it.seconds:.3f}")
        if not it.passed:
            text = tame("\n".join(it.problems)).replace("\ufffe", "").replace("\uffff", "")  # XML cannot hold these
            ElementTree.SubElement(case, "failure", message=text.partition("\n")[0]).text = text
    ElementTree.indent(top)
    return bytes(ElementTree.tostring(top, "utf-8", xml_declaration=True))
