"""Who may use an operation, whether through the API or another protocol."""

from starlette.requests import HTTPConnection

from agentsd.api.table import OPERATIONS
from agentsd.contracts.errors import Forbidden
from agentsd.server.auth import holds, require
from agentsd.service.beginnings import Beginnings
from agentsd.service.platform import Platform
from agentsd.service.who import whoami


async def authorize(platform: Platform, connection: HTTPConnection, method: str, run_id: str | None = None) -> None:
    """Refuse whoever the API would refuse this method of a facade."""
    operation = next(it for it in OPERATIONS if it.name == method)
    require(connection, *operation.admitting_scopes)
    if operation.own and not any(holds(connection, scope) for scope in operation.scopes):
        assert run_id is not None
        run = platform.core.shared(Beginnings).queued(run_id) or await platform.runs.get(run_id)
        top = run if run.id == run.root else await platform.runs.get(run.root)
        if top.by != whoami():
            raise Forbidden(f"the scope `run` reaches only the token's own runs, and {run.id} is not one")
