"""Where workers fetch and save the files of workspaces and artifacts."""

import re
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import BaseRoute, Route

from agentsd.contracts.errors import Conflict, InvalidInput, NotFound
from agentsd.contracts.waiting import in_thread
from agentsd.engines.deployments import Deployment
from agentsd.engines.mirror.parcels import pack, received
from agentsd.engines.mirror.protocol import PATH, Fetch, Look, Place, Push
from agentsd.server.auth import require
from agentsd.service.bounds import Bounds
from agentsd.service.core import Core
from agentsd.service.worker_files import Delivery, Survey, fetch
from agentsd.store.folder import WORKER
from agentsd.tools.builtin.fs_paths import Workspace
from agentsd.tools.plots import Plot
from agentsd.tools.territory import Territory

_NAME = re.compile(r"\w[\w.-]{0,199}")
_REVISIONS_HELD = 4
_VERBS: dict[str, type[Any]] = {"borders": int, "list": Look, "fetch": Fetch, "push": Push}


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
        if (kind := _VERBS.get(request.path_params["verb"])) is None:
            raise NotFound("there is no such request about files")
        async with received(request.stream(), folder.path, kind) as parcel:
            match parcel.message:
                case Look(place, paths, depth):
                    return await _answer(partial(Survey(await self._open(place)).listing, paths, depth))
                case Fetch(place, paths):
                    return StreamingResponse(fetch(await self._open(place), paths))
                case Push(place, changes):
                    # An artifact's name holds a hash of its content, so a run may make the same one a second time.
                    again = "again" in request.query_params or place.agent is None
                    delivery = Delivery(await self._open(place), parcel, alive, again=again)
                    return await _answer(partial(delivery.make, changes))
                case revision:
                    return await _answer((await self._deployment(revision)).territory.borders)

    async def _open(self, place: Place) -> Workspace:
        """Grants are no part of it: the gate on the worker has applied them."""
        if not (_NAME.fullmatch(place.run) if place.run is not None else place.agent):
            raise InvalidInput("that is not the id of a run")
        if place.agent is None:
            top = self._core.folder.artifacts / str(place.run)
            return Workspace(Bounds(Territory(top, top / "state", (), ()), Plot(".", "")))
        deployment = await self._deployment(place.revision)
        if (agent := deployment.revision.agents.get(place.agent)) is None:
            raise NotFound(f"revision {place.revision} has no agent '{place.agent}'")
        plot = Plot.of(agent, deployment.identity(place.agent), place.user, place.run)
        return Workspace(Bounds(deployment.territory, plot))

    async def _deployment(self, number: int) -> Deployment:
        if held := next((it for it in self._held if it.number == number), None):
            return held
        self._held.append(deployment := await self._core.deployments.numbered(number))
        return deployment


async def _answer(work: Callable[[], object]) -> Response:
    return Response(await in_thread(lambda: b"".join(pack(work()))))
