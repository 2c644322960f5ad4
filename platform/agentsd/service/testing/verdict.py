"""Holds a test's run against its expectations."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence

from agentsd.contracts import events
from agentsd.contracts.errors import Failure, NotFound
from agentsd.contracts.runs import Run
from agentsd.contracts.values import Json, JsonObject, encode
from agentsd.manifests.test import Call, Expectations
from agentsd.service.testing.matching import contains, diff, has_keys, same
from agentsd.service.testing.rehearsal import Rehearsal
from agentsd.templates import compile_value

_ALL = 10_000_000
_CALLED = (events.TOOL_STARTED, events.TOOL_ADMITTED)


async def mismatches(
    rehearsal: Rehearsal, run: Run | None, expect: Expectations, variables: JsonObject, *, judged: bool
) -> AsyncIterator[str]:
    """Each way in which the run differs from what was expected."""
    wanted = expect.status or ("succeeded" if expect.error is None else "failed")
    if (status := run.status if run else "skipped") != wanted:
        why = run and (run.error or " and ".join(f"{wait.kind} of {wait.tool}" for wait in run.waits))
        yield f"the status is {status}, not {wanted}" + (f": {why}" if why else "")
        return
    types = (*_CALLED, events.TOOL_FINISHED, events.TOOL_DENIED)
    happened = await rehearsal.platform.runs.timeline(types=types, limit=_ALL)
    results = {(it.run, it.position): it.payload for it in happened if it.type == events.TOOL_FINISHED}
    calls = [
        {"tool": it.data["tool"], "with": it.payload, "result": results.get((it.run, it.position))}
        for it in happened
        if it.type in _CALLED and not it.data["tool"].startswith("skill.")
    ]
    denied = sorted(it.data["tool"] for it in happened if it.type == events.TOOL_DENIED)
    output, error = (run.output, run.error) if run else (None, None)

    if "output" in expect.model_fields_set and not judged and not same(expect.output, output):
        yield f"the output differs:\n{diff(expect.output, output)}"
    if expect.contains is not None and not contains(expect.contains, output):
        yield f"the output does not contain what it should:\n{diff(expect.contains, output)}"
    if expect.error is not None and expect.error not in (error or ""):
        yield f"the error differs:\n{diff(expect.error, error)}"
    if expect.calls is not None and (lines := list(_unmatched(expect.calls, calls))):
        yield "the calls differ:\n" + "\n".join(lines)
    if expect.denied is not None and Counter(expect.denied) != Counter(denied):
        yield f"the denials differ:\n{diff(sorted(expect.denied), denied)}"
    for text in expect.check:
        try:
            if not compile_value(text)({"output": output, "calls": calls, "vars": variables}):
                yield f"this is false: {text}"
        except Failure as failure:
            yield f"{text} cannot be checked: {failure.message}"
    if run:
        remembered = {key: await _remembered(rehearsal, run, key) for key in expect.memory}
        files = {path: rehearsal.workspace(run.agent, run.user) / path for path in expect.files}
        texts = {path: it.read_bytes().decode(errors="replace") if it.is_file() else None for path, it in files.items()}
        for name, expected, found in (
            ("memory differs", expect.memory, remembered),
            ("files differ", expect.files, texts),
        ):
            if not same(expected, found):
                yield f"the {name}:\n{diff(expected, found)}"
    if rehearsal.undecided:
        yield f"the run did not wait for these decisions: {', '.join(rehearsal.undecided)}"


async def _remembered(rehearsal: Rehearsal, run: Run, key: str) -> Json:
    try:
        return await rehearsal.platform.memory.get(run.agent, key, user=run.user)
    except NotFound:
        return None


def _unmatched(expected: Sequence[Call], made: Sequence[JsonObject]) -> Iterator[str]:
    """Pairs as many as can be paired, since a call may fit several expectations."""
    pairs: dict[int, int] = {}

    def fitting(wanted: int) -> Iterator[int]:
        call = expected[wanted]
        return (at for at, it in enumerate(made) if it["tool"] == call.tool and has_keys(call.arguments, it["with"]))

    def pair(wanted: int, tried: set[int]) -> bool:
        for at in sorted(fitting(wanted), key=pairs.__contains__):
            if at not in tried:
                tried.add(at)
                if at not in pairs or pair(pairs[at], tried):
                    pairs[at] = wanted
                    return True
        return False

    for index, call in enumerate(expected):
        if not pair(index, set()):
            yield f"-{call.tool} {encode(call.arguments) if call.arguments else ''}".rstrip()
    yield from (f"+{call['tool']} {encode(call['with'])}" for at, call in enumerate(made) if at not in pairs)
