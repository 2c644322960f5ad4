"""The pages of the visual skill editor. It edits, checks and saves through the API."""

from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from agentsd.api.validation import checked
from agentsd.server.dashboard.pages import page, render, text
from agentsd.server.http import parse_body, read_body
from agentsd.service.editing.sources import SkillDraft
from agentsd.service.platform import Platform


async def _start(request: Request, platform: Platform) -> Response:
    if name := text(request, "name"):
        return RedirectResponse(f"/ui/skills/{quote(name, safe='')}/edit", 303)
    return await render(request, "editor_start.html", skills=await platform.editor.skills())


async def _edit(request: Request, platform: Platform) -> Response:
    name = request.path_params["name"]
    source = await platform.editor.open(name)
    return await render(request, "editor.html", name=name, source=source)


async def _review(request: Request, platform: Platform) -> Response:
    """A part of the editor's page."""
    draft = checked(await parse_body(await read_body(request)), SkillDraft, strict=True)
    return await render(request, "editor_review.html", proposal=await platform.editor.review(draft))


ROUTES = (
    page("/ui/editor", "admin", _start),
    page("/ui/editor/review", "admin", _review, "POST"),
    page("/ui/skills/{name}/edit", "admin", _edit),
)
