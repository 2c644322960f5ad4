"""Checks a Test: the names in it, its inputs and its expressions."""

import posixpath
from collections.abc import Iterator
from datetime import datetime

from agentsd.compiler.checks.context import CheckContext
from agentsd.compiler.checks.templates import check_expression, check_template
from agentsd.manifests.places import Place, Problem
from agentsd.manifests.test import Test


def check_test(test: Test, context: CheckContext) -> Iterator[Problem]:
    for kind, name in (("Agent", test.agent), ("Skill", test.skill), ("Trigger", test.trigger)):
        if name is not None:
            yield from context.check_name((kind.lower(),), kind, name)
    if test.skill in context.revision.skills:
        for misfit in context.catalog.schema(f"skill.{test.skill}").misfits(test.inputs):
            yield Problem(("inputs", *misfit.place), f"wrong inputs for the skill '{test.skill}': {misfit}")
    for place, tool in _tools(test):
        yield from context.check_tool(place, tool, globs=place[0] == "real")

    scope = context.scope(output={}, calls={"type": "array"})
    for index, text in enumerate(test.expect.check):
        yield from check_template(("expect", "check", index), context.analyze(text), scope)
        yield from check_expression(("expect", "check", index), context.analyze(text))
    for place in (*(("files", it) for it in test.files), *(("expect", "files", it) for it in test.expect.files)):
        if posixpath.normpath(place[-1]).partition("/")[0] in ("", ".", ".."):
            yield Problem(place, "expected the path of a file within the workspace", at_key=True)
    try:
        datetime.fromisoformat(test.run.started_at or "2030-01-31")
    except ValueError:
        yield Problem(("run", "started_at"), "expected a time such as 2030-01-31T09:00:00Z")


def _tools(test: Test) -> Iterator[tuple[Place, str]]:
    """Those that a reply calls are left out: a model may invent one."""
    yield from ((("tools", tool), tool) for tool in test.tools)
    yield from ((("stubs", index, "tool"), stub.tool) for index, stub in enumerate(test.stubs))
    yield from ((("real", index), pattern) for index, pattern in enumerate(test.real))
    yield from ((("expect", "calls", index), call.tool) for index, call in enumerate(test.expect.calls or ()))
