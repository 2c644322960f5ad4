"""Routes."""

from starlette.routing import BaseRoute

from agentsd.service.daemon import Daemon


def protocol_routes(daemon: Daemon) -> list[BaseRoute]:
    return []
