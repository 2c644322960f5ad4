"""What agents remember, and the knowledge that they search."""

import time
from typing import Literal

from starlette.requests import Request
from starlette.responses import Response

from agentsd.contracts.errors import check_known
from agentsd.server.dashboard.pages import PAGE, agent_names, is_applied, one_of, page, render, text
from agentsd.service.platform import Platform


async def _memory(request: Request, platform: Platform) -> Response:
    agents, tab = await agent_names(platform), one_of(request, "tab", Literal["items"])
    agent, user, words = text(request, "agent") or next(iter(agents), None), text(request, "user"), text(request, "q")
    if agent is None:
        return await render(request, "unapplied.html", status=await platform.applied.status())
    after, shown = text(request, "after"), {"agents": agents, "agent": agent, "user": user, "tab": tab}
    if tab is None:
        space = text(request, "space")
        values = await platform.memory.list(
            agent, user=user, space=space, search=words or "", limit=PAGE, after=after or ""
        )
        return await render(request, "memory/values.html", values=values, now=time.time(), **shown)
    if words:
        found = await platform.items.search(agent, words, user=user, limit=20)
        items, following = [hit.item for hit in found.hits], None
    else:
        listed = await platform.items.list(agent, user=user, before=text(request, "before"), limit=PAGE)
        items, following = listed.items, listed.next
    return await render(request, "memory/items.html", items=items, following=following, **shown)


async def _knowledge(request: Request, platform: Platform) -> Response:
    bases = {it.name: it for it in await platform.knowledge.list()} if await is_applied(platform) else {}
    name, words, path = text(request, "name") or next(iter(bases), None), text(request, "q"), text(request, "path")
    if name is None:
        return await render(request, "knowledge/none.html")
    check_known("Knowledge", name, bases)
    after, shown = text(request, "after"), {"bases": bases, "base": bases[name]}
    if words:
        matches = await platform.knowledge.search(name, words)
        return await render(request, "knowledge/matches.html", matches=matches, **shown)
    if path:
        passages = await platform.knowledge.segments(name, path=path, after=after, limit=PAGE)
        return await render(request, "knowledge/passages.html", path=path, found=passages, **shown)
    documents = await platform.knowledge.documents(name, after=after, limit=PAGE)
    return await render(request, "knowledge/documents.html", found=documents, **shown)


ROUTES = (page("/ui/memory", "read", _memory), page("/ui/knowledge", "read", _knowledge))
