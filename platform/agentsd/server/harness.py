"""Where remote tools connect."""

from starlette.routing import BaseRoute

from agentsd.service.daemon import Daemon


def harness_routes(daemon: Daemon) -> list[BaseRoute]:
    return []
