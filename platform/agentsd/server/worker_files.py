"""Where workers fetch and save the files of workspaces and artifacts."""

import re
from collections import deque
from collections.abc import Callable
from functools import partial

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import BaseRoute, Route

from agentsd.contracts.errors import Conflict, InvalidInput, NotFound
from agentsd.engines.deployments import Deployment
from agentsd.engines.mirror.parcels import pack, received
from agentsd.engines.mirror.protocol import PATH, Fetch, Look, Place, Push
from agentsd.server.auth import require
from agentsd.service.core import Core
from agentsd.service.worker_files import Delivery, Survey, bounded, fetch
from agentsd.store.folder import WORKER
from agentsd.tools.builtin.fs_paths import Workspace
from agentsd.tools.sandbox.supervised import in_thread
from agentsd.tools.territory import Territory

_NAME = re.compile(r"\w[\w.-]{0,199}")
_REVISIONS_HELD = 4


def worker_file_routes(core: Core) -> list[BaseRoute]:
    return [Route(PATH, _Files(core).serve, methods=["POST"])]


class _Files:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._held: deque[Deployment] = deque(maxlen=_REVISIONS_HELD)
        """No run of the server's own keeps these loaded."""

    async def serve(self, request: Request) -> Response:
        require(request, "admin")
        folder, worker = self._core.folder, request.path_params["worker"]
        alive = partial(folder.is_alive, worker, only_looking=True)
        if not (worker.startswith(WORKER) and _NAME.fullmatch(worker) and alive()):
            raise Conflict("this worker has no lease")
        async with received(request.stream(), folder.path) as parcel:
            match request.path_params["verb"]:
                case "borders":
                    deployment = await self._deployment(parcel.message(int))
                    return await _answer(deployment.territory.borders)
                case "list":
                    look = await in_thread(parcel.message, Look)
                    return await _answer(partial(Survey(await self._open(look.place)).listing, look.paths, look.depth))
                case "fetch":
                    wish = await in_thread(parcel.message, Fetch)
                    return StreamingResponse(fetch(await self._open(wish.place), wish.paths))
                case "push":
                    push = await in_thread(parcel.message, Push)
                    # An artifact's name holds a hash of its content, so any run may make one a second time.
                    again = "again" in request.query_params or push.place.agent is None
                    delivery = Delivery(await self._open(push.place), parcel, alive, again=again)
                    return await _answer(partial(delivery.make, push.changes))
        raise NotFound("there is no such request about files")

    async def _open(self, place: Place) -> Workspace:
        if not (_NAME.fullmatch(place.run) if place.run is not None else place.agent):
            raise InvalidInput("that is not the id of a run")
        if place.agent is None:
            top = self._core.folder.artifacts / str(place.run)
            return bounded(top, Territory(top, top / "state", (), ()), "")
        deployment = await self._deployment(place.revision)
        if (agent := deployment.revision.agents.get(place.agent)) is None:
            raise NotFound(f"revision {place.revision} has no agent '{place.agent}'")
        identity, territory = deployment.identity(place.agent), deployment.territory
        top = territory.workspace(identity, agent.workspace)
        return bounded(top / "runs" / place.run if place.run else top, territory, identity)

    async def _deployment(self, number: int) -> Deployment:
        if held := next((it for it in self._held if it.number == number), None):
            return held
        self._held.append(deployment := await self._core.deployments.numbered(number))
        return deployment


async def _answer(work: Callable[[], object]) -> Response:
    return Response(await in_thread(lambda: b"".join(pack(work()))))
