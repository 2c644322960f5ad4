"""Routes."""

from starlette.routing import BaseRoute

from agentsd.service.daemon import Daemon


def dashboard_routes(daemon: Daemon) -> list[BaseRoute]:
    return []
