"""The `host.*` tools. They read the project and keep drafts. None can write a file of it, or apply."""

import asyncio
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from agentsd.contracts.errors import NotFound, unknown
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.masking import hide_credentials
from agentsd.service.authoring import reference
from agentsd.service.authoring.drafts import Desk, Proposal
from agentsd.service.authoring.limits import DRAFTABLE, MAX_DRAFTS
from agentsd.service.authoring.overlay import DraftedProject, readable
from agentsd.service.core import Core
from agentsd.service.testing.suite import Suite
from agentsd.tools.tool import CallContext, Tool

_MOST_SHOWN = 30
_PATH = field("string", "From the project's root, such as agents.d/digest.yaml.")

PROJECT = ToolSpec(
    name="host.project",
    description="List the project's files, its manifests, your drafts, and any errors.",
    effect="read",
    input=object_schema({}),
)
READ = ToolSpec(
    name="host.read",
    description="Read one of the project's files. If you have drafted it, this gives your draft.",
    effect="read",
    input=object_schema(
        {"path": _PATH, "original": field("boolean", "Give the project's file, not your draft.", default=False)}
    ),
)
TOOLS = ToolSpec(
    name="host.tools",
    description="Find the tools that an agent could be granted. A tool's exact name gives its arguments and result.",
    effect="read",
    input=object_schema(
        {"query": field("string", "A few words, a name, or a glob such as slack.*. Empty lists all.", default="")}
    ),
)
REFERENCE = ToolSpec(
    name="host.reference",
    description="Read a guide (skills, templates, triggers, grants, tests, apis), or the keys of a kind (Agent, "
    "Skill, Trigger, Grant, Model, Toolset, Knowledge, Test).",
    effect="read",
    input=object_schema({"topic": field("string", "The guide or the kind.")}),
)
DRAFT = ToolSpec(
    name="host.draft",
    description="Draft whole files, new or in place of the project's, and check the project with all your drafts in "
    "it. Gives the errors, or else what would change. The project itself stays as it is.",
    effect="idempotent",
    input=object_schema(
        {
            "files": field(
                "array",
                "Manifests (.yaml) and prompts (.md) under agents.d/ or skills.d/.",
                items=object_schema(
                    {
                        "path": _PATH,
                        "content": {"type": ["string", "null"], "description": "All its text. Null drops the draft."},
                    }
                ),
                maxItems=MAX_DRAFTS,
            )
        }
    ),
)
TEST = ToolSpec(
    name="host.test",
    description="Run Test manifests offline, with your drafts in the project.",
    effect="read",
    input=object_schema({"name": field("string", "A Test's name, or a glob.", default="*")}),
    timeout=300,
)
SPECS = (PROJECT, READ, TOOLS, REFERENCE, DRAFT, TEST)


async def _project(desk: Desk, arguments: JsonObject) -> JsonObject:
    survey, proposal = await asyncio.to_thread(desk.drafted.survey), await desk.propose()
    return {"files": readable(survey), "manifests": list(survey.revision.resources)} | _verdict(proposal)


async def _read(desk: Desk, arguments: JsonObject) -> str:
    path = arguments["path"]
    if path in desk.drafts and not arguments["original"]:
        return desk.drafts[path].content
    return await asyncio.to_thread(_shown, desk, path)


def _shown(desk: Desk, path: str) -> str:
    """A valid manifest holds no secret, and is given as it is: an id in it may look like a key."""
    project, faulty = DraftedProject(desk.project, {}), set()
    if path not in (paths := readable(project.survey())):
        raise NotFound(unknown("file", path, paths))
    try:
        project.compile()
    except ProjectError as error:
        faulty = {it.file for it in error.diagnostics}
    text = desk.original(path) or ""
    if DRAFTABLE.fullmatch(path) and path not in faulty:
        return text
    return "\n".join(map(hide_credentials, text.split("\n")))


async def _tools(desk: Desk, arguments: JsonObject) -> JsonObject:
    tools = await asyncio.to_thread(lambda: reference.catalog(desk.drafted.survey().revision))
    return reference.search(tools, arguments["query"])


async def _reference(desk: Desk, arguments: JsonObject) -> str:
    return reference.topic(arguments["topic"])


async def _draft(desk: Desk, arguments: JsonObject) -> JsonObject:
    await desk.write({it["path"]: it["content"] for it in arguments["files"]})
    return _verdict(await desk.propose())


async def _test(desk: Desk, arguments: JsonObject) -> JsonObject:
    compiled = await asyncio.to_thread(desk.compile)
    if not compiled.tests:
        raise NotFound("the project has no Tests; draft one, as the guide `tests` shows")
    suite = Suite(desk.project, compiled, [arguments["name"]])
    skipped = {test.name: "not run, since it has `real`" for test, _ in suite.tests if test.real}
    suite.tests = [it for it in suite.tests if not it[0].real]
    return {result.name: result.problems or "passed" for result in await suite.run()} | skipped


def _verdict(proposal: Proposal) -> JsonObject:
    drafts, plan = [it.path for it in proposal.files], proposal.plan
    if plan is None:
        return {"drafts": drafts, "errors": [str(it) for it in proposal.errors[:_MOST_SHOWN]]}
    widened = (it for it in plan.permissions if it.change == "widened")
    return {
        "drafts": drafts,
        "errors": [],
        "warnings": [str(it) for it in plan.warnings[:_MOST_SHOWN]],
        "changes": [f"{it.action} {it.kind} {it.name}" for it in plan.changes[:_MOST_SHOWN]],
        "widens": [f"{it.agent or 'project'}: {it.subject}: {it.reason}" for it in widened][:_MOST_SHOWN],
        "missing_secrets": list(plan.impact.missing_secrets),
    }


def host_tools(core: Core) -> tuple[Tool, ...]:
    turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def at_the_desk(spec: ToolSpec, work: Callable[[Desk, JsonObject], Awaitable[object]]) -> Tool:
        async def call(arguments: JsonObject, context: CallContext) -> object:
            # A model's calls run at once, and each must see the drafts of those before it.
            thread = context.thread or ""
            async with turns.setdefault(thread, asyncio.Lock()), Desk.open(core, thread) as desk:
                return await work(desk, arguments)

        return Tool(spec, call)

    return tuple(map(at_the_desk, SPECS, (_project, _read, _tools, _reference, _draft, _test)))
