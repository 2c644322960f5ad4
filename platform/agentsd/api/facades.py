"""The facades of a server elsewhere. A method is one operation, unless it takes files or a callback."""

import os
from collections.abc import Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

from agentsd.api.connection import Connection
from agentsd.api.operation import facade_class
from agentsd.api.signature import Signature
from agentsd.api.table import OPERATIONS
from agentsd.contracts.errors import AgentsdError, unknown
from agentsd.contracts.events import Event
from agentsd.contracts.runs import Attachment, Run
from agentsd.service.attachments import gather_attachments

_PAST_EVERY_EVENT = 10**15 - 1


class LocalOnly(AgentsdError, AttributeError):
    """What was asked for works only where the state is."""

    def __init__(self, url: str, name: str | None = None) -> None:
        """`name` is that of a part of `Platform`. Without it, this is about a command."""
        way = "`Platform.open(local=True)`" if name else "`--server local` if the environment names a server"
        super().__init__(
            f"{name or 'this'} works on a project's own state, and cannot be asked of the server {url}, so nothing was "
            f"done; run it on the server's machine, with {way}"
        )


class Remote:
    """Has a method for each operation of one facade, with the same parameters."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._name = name

    def __getattr__(self, method: str) -> Callable[..., Any]:
        found = self.__dict__[method] = self._operation(method)
        return found

    def __dir__(self) -> list[str]:
        """What it has of the facade's methods."""
        own = {*vars(self), *dir(type(self)), *(it.member for it in OPERATIONS if it.facade == self._name)}
        return [name for name in dir(facade_class(self._name)) if name in own and not name.startswith("_")]

    def _operation(self, method: str) -> Callable[..., Any]:
        operation = next((it for it in OPERATIONS if (it.facade, it.member) == (self._name, method)), None)
        if operation is None and hasattr(facade_class(self._name), method):
            raise LocalOnly(self._connection.url, f"`{self._name}.{method}`")
        if operation is None:
            raise AttributeError(unknown("method", method, dir(self)))
        signature = Signature(operation)
        send = self._connection.follow if signature.answer == "events" else self._connection.call

        def call(*positional: object, **named: object) -> Any:
            given = signature.parameters.bind(*positional, **named).arguments
            return send(signature, dict(given))

        return call


class RemoteRuns(Remote):
    async def start(
        self,
        agent: str,
        message: str | None = None,
        *,
        attachments: Sequence[Attachment | str | os.PathLike[str]] = (),
        stream: bool = False,
        detached: bool = False,
        **rest: Any,
    ) -> Run:
        attached = await gather_attachments(attachments)
        run: Run = await self.create(agent, message, attachments=attached, stream=stream, **rest)
        return run

    async def finish(self, run_id: str, on_event: Callable[[Event], None] | None = None, after: int = 0) -> Run:
        """It follows the run's events, since a proxy may cut a request that stays silent."""
        async with aclosing(self.events(run_id, after if on_event else _PAST_EVERY_EVENT)) as stream:
            while not isinstance(item := await anext(stream), Run):
                if on_event:
                    on_event(item)
            return item


class RemoteWaits(Remote):
    def __init__(self, connection: Connection, runs: RemoteRuns) -> None:
        super().__init__(connection, "waits")
        self._runs = runs
        self.decide = partial(self._and_follow, "decide")
        self.resume = partial(self._and_follow, "resume")

    async def _and_follow(
        self,
        method: str,
        run_id: str,
        *positional: Any,
        wait: bool = True,
        on_event: Callable[[Event], None] | None = None,
        **named: Any,
    ) -> Run:
        after = await self._runs.cursor(run_id) if on_event else 0
        run: Run = await self._operation(method)(run_id, *positional, wait=False, **named)
        return await self._runs.finish(run.root, on_event, after) if wait else run
