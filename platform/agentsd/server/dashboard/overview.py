"""The first page, the report and the timeline: what happened across the project."""

import time

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from agentsd.server.auth import holds
from agentsd.server.dashboard.charts import charts_of
from agentsd.server.dashboard.pages import PAGE, agent_names, number, one_of, page, render, text
from agentsd.service.platform import Platform
from agentsd.service.reports import WINDOWS, Window


async def _overview(request: Request, platform: Platform) -> Response:
    if not holds(request, "read"):
        return RedirectResponse("/ui/approvals" if holds(request, "approve") else "/ui/chat")
    window = one_of(request, "window", Window, "24h")
    if not (status := await platform.applied.status()).revision:
        return await render(request, "unapplied.html", status=status)
    activity = await platform.reports.activity(window=window)
    coming = [it for it in await platform.triggers.list() if it.next and not it.paused]
    return await render(
        request,
        "overview.html",
        revision=status.revision,
        files=status.files,
        reload=status.reload if status.files == "changed" else None,
        unfinished=status.runs,
        stopped=status.stopped,
        health=await platform.health.report(),
        window=window,
        windows=WINDOWS,
        total=activity.total,
        charts=charts_of(activity),
        runs=await platform.runs.list(limit=8, brief=True),
        undecided=await platform.waits.count(),
        coming=sorted(coming, key=lambda it: it.next.timestamp() if it.next else 0)[:5],
    )


async def _report(request: Request, platform: Platform) -> Response:
    agent, window = text(request, "agent"), one_of(request, "window", Window, "7d")
    activity = await platform.reports.activity(agent, window=window, split=True)
    start = activity.periods[0][0]
    failed = await platform.runs.list(agent, status="failed", limit=20)
    return await render(
        request,
        "report.html",
        agent=agent,
        agents=await agent_names(platform),
        window=window,
        windows=WINDOWS,
        start=start,
        now=time.strftime("%Y-%m-%d %H:%M", time.gmtime()),
        activity=activity,
        charts=charts_of(activity),
        failed=[run for run in failed if run.ended_at and run.ended_at >= start],
        revisions=await platform.revisions.history(20),
    )


async def _timeline(request: Request, platform: Platform) -> Response:
    events = await platform.runs.timeline(
        text(request, "agent"),
        run=text(request, "run"),
        types=(text(request, "type") or "").split(),
        limit=PAGE,
        before=number(request, "before"),
        brief=True,
    )
    return await render(request, "timeline.html", events=events[::-1], agents=await agent_names(platform))


ROUTES = (
    page("/", "read approve run", _overview),
    page("/ui/report", "read", _report),
    page("/ui/timeline", "read", _timeline),
)
