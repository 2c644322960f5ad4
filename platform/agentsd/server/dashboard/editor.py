"""The pages of the visual skill editor. All that it does, it asks of the API."""

from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from agentsd.server.dashboard.pages import page, render, text
from agentsd.service.platform import Platform


async def _start(request: Request, platform: Platform) -> Response:
    if name := text(request, "name"):
        return RedirectResponse(f"/ui/skills/{quote(name, safe='')}/edit", 303)
    return await render(request, "editor_start.html", skills=await platform.editor.skills())


async def _edit(request: Request, platform: Platform) -> Response:
    name = request.path_params["name"]
    source = await platform.editor.open(name)
    return await render(request, "editor.html", name=name, source=source)


ROUTES = (page("/ui/editor", "admin", _start), page("/ui/skills/{name}/edit", "admin", _edit))
