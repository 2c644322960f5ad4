"""The list of runs, one run, and what runs wait for."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response

from agentsd.contracts.runs import Run, Status
from agentsd.contracts.values import Json
from agentsd.server.dashboard.graph import Graph, graph_of
from agentsd.server.dashboard.pages import PAGE, agent_names, number, one_of, page, render, text
from agentsd.server.dashboard.waterfall import waterfall_of
from agentsd.service.platform import Platform
from agentsd.service.waits import is_open

_BARS = 300
_EVIDENCE = {
    "sources": {"url", "title", "published", "score"},
    "claims": {"text", "sources"},
    "conflicts": {"topic", "one", "other"},
    "failures": {"step", "target", "message"},
}


async def _runs(request: Request, platform: Platform) -> Response:
    status, before = one_of(request, "status", Status), text(request, "before")
    runs = await platform.runs.list(text(request, "agent"), status=status, limit=PAGE, before=before, brief=True)
    return await render(request, "runs.html", runs=runs, agents=await agent_names(platform))


async def _run(request: Request, platform: Platform) -> Response:
    run = await platform.runs.get(request.path_params["run_id"])
    top = await platform.reports.trace(run.id)
    waterfall = await asyncio.to_thread(waterfall_of, top)
    step, span, troubled = text(request, "step"), text(request, "span"), text(request, "only") == "problems"
    bars = [
        bar
        for bar in waterfall.bars
        if step in (None, bar.step) and span in (None, bar.key) and (bar.troubled or not troubled)
    ]
    first = number(request, "from") or 0
    return await render(
        request,
        "run.html",
        run=run,
        task=top.arguments or {},
        waits=[wait for wait in run.waits if is_open(wait)],
        graph=await _graph(platform, run),
        waterfall=waterfall,
        bars=bars[first : first + _BARS],
        later=first + _BARS if len(bars) > first + _BARS else None,
        artifacts=await platform.artifacts.list(run.id),
        evidence=run.output if _is_evidence(run.output) else None,
    )


async def _graph(platform: Platform, run: Run) -> Graph | None:
    if run.skill is None:
        return None
    skill = (await platform.revisions.get(run.revision)).revision.skills.get(run.skill)
    return await asyncio.to_thread(graph_of, skill) if skill and skill.steps else None


def _is_evidence(output: Json) -> bool:
    """Whether it has the shape that `research` gives. A project may have its own version, under any name."""
    if not (isinstance(output, dict) and "report" in output and isinstance(output.get("gaps"), list)):
        return False
    return all(
        isinstance(output.get(part), list) and all(isinstance(it, dict) and keys <= it.keys() for it in output[part])
        for part, keys in _EVIDENCE.items()
    ) and all(
        isinstance(it, dict) and "text" in it and isinstance(it.get("sources"), list)
        for it in (*output["claims"], *(it[side] for it in output["conflicts"] for side in ("one", "other")))
    )


async def _approvals(request: Request, platform: Platform) -> Response:
    waits = await platform.waits.list(text(request, "agent"), limit=PAGE, after=number(request, "after") or 0)
    return await render(request, "approvals.html", waits=waits)


ROUTES = (
    page("/ui/runs", "read", _runs),
    page("/ui/runs/{run_id}", "read approve", _run),
    page("/ui/approvals", "read approve", _approvals),
)
