"""A conversation with an agent or the host. The page holds what has been said, and its script streams the rest."""

import secrets
from collections.abc import Sequence
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response

from agentsd.contracts.errors import NotFound
from agentsd.contracts.runs import ENDED, Run
from agentsd.engines.hosting import HOST
from agentsd.runtime.naming import offered_names
from agentsd.server.auth import holds, require
from agentsd.server.dashboard.pages import PAGE, agent_names, number, page, render, text
from agentsd.service.authoring.tools import SPECS as HOST_TOOLS
from agentsd.service.platform import Platform
from agentsd.service.waits import is_open
from agentsd.store.threads import Thread, Turn


async def _chat(request: Request, platform: Platform) -> Response:
    agents = await agent_names(platform) + [HOST] * holds(request, "admin")
    agent, thread, user = (
        text(request, "agent") or next(iter(agents), ""),
        text(request, "thread"),
        text(request, "user"),
    )
    if agent == HOST:
        require(request, "admin")
    elif agent:
        await platform.applied.agent(agent)
    threads: Sequence[Thread] = []
    turns: Sequence[Turn] = []
    run, run_id, before = None, text(request, "run"), number(request, "before")
    if agent and holds(request, "read"):
        with suppress(NotFound):  # nothing has been said yet
            run = await (platform.runs.get(run_id) if run_id else _under_way(platform, agent, thread, user))
            threads = await platform.threads.list(agent, limit=20)
            turns = await platform.threads.get(agent, thread, user=user, limit=PAGE, before=before) if thread else []
    unfinished = run if run and run.status not in ENDED else None
    return await render(
        request,
        "chat.html",
        agents=agents,
        agent=agent,
        tools=await _tool_names(platform),
        thread=thread or f"chat-{secrets.token_hex(4)}",
        user=user,
        threads=threads,
        turns=[turn for turn in turns if not (unfinished and turn.run == unfinished.id)],
        unfinished=unfinished,
        waits=[wait for wait in run.waits if is_open(wait)] if run else [],
        drafts=await platform.host.drafts(thread) if thread and agent == HOST else None,
    )


async def _under_way(platform: Platform, agent: str, thread: str | None, user: str | None) -> Run | None:
    """A message joins its thread only once it is answered, so one that waits is found among the latest runs."""
    for status in ("waiting", "running") if thread else ():
        for run in await platform.runs.list(agent, status=status, limit=PAGE):
            if (run.thread, run.user, run.skill, run.parent) == (thread, user, None, None):
                return run
    return None


async def _tool_names(platform: Platform) -> dict[str, str]:
    """A thread holds each call under the name that its model was offered."""
    live = await platform.core.live()
    return offered_names([*(live.catalog if live else ()), *(spec.name for spec in HOST_TOOLS)])


ROUTES = (page("/ui/chat", "read run", _chat),)
