"""The routes, put together."""

from starlette.applications import Starlette
from starlette.types import ASGIApp

from agentsd.server.api import RouteUndecoded, api_routes
from agentsd.server.auth import RequireToken
from agentsd.server.dashboard.routes import dashboard_routes
from agentsd.server.harness import harness_routes
from agentsd.server.hooks import Hooks
from agentsd.server.http import HANDLED, handle_error
from agentsd.server.probes import probe_routes
from agentsd.server.protocols.openai_errors import in_openai_shape
from agentsd.server.protocols.routes import protocol_routes
from agentsd.server.worker_files import worker_file_routes
from agentsd.server.workers import worker_routes
from agentsd.service.daemon import Daemon
from agentsd.service.keyring import Keyring


def create_app(daemon: Daemon) -> ASGIApp:
    routes = [
        *api_routes(daemon.platform),
        *probe_routes(daemon),
        *harness_routes(daemon),
        *worker_routes(daemon.platform.core),
        *worker_file_routes(daemon.platform.core),
        *protocol_routes(daemon),
        *dashboard_routes(daemon),
    ]
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(HANDLED, handle_error))
    app.router.redirect_slashes = False
    keyring = Keyring(daemon.platform.core.store, daemon.token)
    return in_openai_shape(RequireToken(Hooks(RouteUndecoded(app), daemon), keyring))
