"""The routes, put together."""

from starlette.applications import Starlette
from starlette.middleware import Middleware

from agentsd.server.auth import RequireToken
from agentsd.server.harness import harness_routes
from agentsd.server.hooks import hook_routes
from agentsd.server.http import HANDLED, handle_error
from agentsd.server.logs import log_routes
from agentsd.server.probes import probe_routes
from agentsd.server.runs import run_routes
from agentsd.service.daemon import Daemon


def create_app(daemon: Daemon) -> Starlette:
    routes = [
        *hook_routes(daemon),
        *run_routes(daemon.platform),
        *log_routes(daemon.platform),
        *probe_routes(daemon),
        *harness_routes(daemon),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(RequireToken, token=daemon.token)],
        exception_handlers=dict.fromkeys(HANDLED, handle_error),
    )
