"""The visual skill editor."""

from starlette.routing import BaseRoute

from agentsd.service.daemon import Daemon


def editor_routes(daemon: Daemon) -> list[BaseRoute]:
    return []
