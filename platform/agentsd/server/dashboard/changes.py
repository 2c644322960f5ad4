"""The pending plan, the history, and how revisions differ."""

from starlette.requests import Request
from starlette.responses import Response

from agentsd.manifests.diagnostics import ProjectError
from agentsd.server.auth import holds
from agentsd.server.dashboard.pages import PAGE, number, page, render
from agentsd.service.platform import Platform


async def _changes(request: Request, platform: Platform) -> Response:
    """Files that are not applied are for an admin to see, as in the API. Applying sends back the plan as shown."""
    plan, saved, diagnostics = None, None, []
    if holds(request, "admin"):
        try:
            plan = await platform.revisions.plan()
            saved = await platform.revisions.saved(plan) if plan.changes and not plan.stale_toolsets else None
        except ProjectError as error:
            diagnostics = error.diagnostics
    return await render(
        request,
        "changes.html",
        plan=plan,
        saved=saved,
        diagnostics=diagnostics,
        history=await platform.revisions.history(PAGE, before=number(request, "before")),
        live=(await platform.applied.fingerprint()).revision,
    )


async def _revision(request: Request, platform: Platform) -> Response:
    live = (await platform.applied.fingerprint()).revision
    shown = await platform.revisions.show(number(request, "number") or live, against=number(request, "against"))
    return await render(request, "revision.html", record=shown.record, plan=shown.difference, live=live)


async def _rollback(request: Request, platform: Platform) -> Response:
    target = number(request, "number") or 0
    plan = await platform.revisions.plan_rollback(target)
    saved = await platform.revisions.saved(plan) if plan.changes and holds(request, "admin") else None
    return await render(request, "rollback.html", number=target, plan=plan, saved=saved)


ROUTES = (
    page("/ui/changes", "read", _changes),
    page("/ui/changes/compare", "read", _revision),
    page("/ui/changes/{number}", "read", _revision),
    page("/ui/changes/{number}/rollback", "read", _rollback),
)
