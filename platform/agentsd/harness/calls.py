"""The calls that a harness has received. Each is made once, and its answer is kept until the server has it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import cast

from msgspec.structs import asdict

from agentsd.contracts.errors import Failure, Fault, InvalidInput
from agentsd.contracts.values import encode
from agentsd.harness.memory import Asking
from agentsd.store.secrets import Secrets
from agentsd.tools.context import MAX_LOG_LINE_LENGTH
from agentsd.tools.sources import remote_protocol as protocol
from agentsd.tools.tool import CallContext, Tool


class _Context(protocol.Caller, frozen=True):
    """A `ToolContext` whose folder and secrets are this machine's."""

    workspace: Path
    secret: Callable[[str], str]
    log: Callable[[str, str], str]
    asking: Asking


class Calls:
    def __init__(self, folder: Path, secrets: Secrets, send: Callable[[str], None]) -> None:
        self._folder = folder
        self._secrets = secrets
        self._send = send
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._answers: dict[str, str] = {}
        self._asking: dict[str, Asking] = {}

    @property
    def ids(self) -> list[str]:
        return list(self._tasks)

    def start(
        self, call: protocol.Call, tool: Tool | None, on_end: Callable[[protocol.Result | protocol.Error], None]
    ) -> None:
        async def answer() -> None:
            outcome = await self._outcome(call, tool)
            try:
                frame = protocol.check_fit(self._secrets.encode(outcome))
            except (InvalidInput, TypeError, ValueError, OverflowError, RecursionError) as error:
                outcome = protocol.Error(call.id, f"it ran, but its result cannot be sent: {error}", "unknown")
                frame = self._secrets.encode(outcome)
            if call.id in self._tasks:
                self._answers[call.id] = frame
                self._send(frame)
                on_end(protocol.read(frame, protocol.FromHarness))

        self._tasks[call.id] = asyncio.create_task(answer())

    def send_again(self) -> None:
        """After a reconnect. The server takes each once."""
        for asking in self._asking.values():
            asking.send_again()
        for answer in self._answers.values():
            self._send(answer)

    def receive(self, reply: protocol.Reply) -> None:
        if asking := self._asking.get(reply.id):
            asking.receive(reply)

    def release(self, call_id: str) -> None:
        self._answers.pop(call_id, None)
        if task := self._tasks.pop(call_id, None):
            task.cancel()

    async def aclose(self) -> None:
        tasks = list(self._tasks.values())
        for call_id in self.ids:
            self.release(call_id)
        if tasks:
            await asyncio.wait(tasks)

    async def _outcome(self, call: protocol.Call, tool: Tool | None) -> protocol.Result | protocol.Error:
        if tool is None:
            return protocol.Error(call.id, f"the harness no longer has the tool '{call.tool}'", "invalid")
        log = partial(self._log, asyncio.get_running_loop(), call.id)
        asking = self._asking[call.id] = Asking(call.id, self._secrets, self._send)
        context = _Context(**asdict(call.context), workspace=self._folder, secret=self._secret, log=log, asking=asking)
        try:
            async with asyncio.timeout(call.timeout):  # the server cannot cancel a call while it is out of reach
                return protocol.Result(call.id, await tool.call(call.arguments, cast(CallContext, context)))
        except TimeoutError:
            return protocol.Error(call.id, "it timed out", "unknown")
        except Failure as failure:
            if failure.fault is Fault.UNKNOWN:
                return protocol.Error(call.id, failure.message, "unknown")
            return protocol.Error(call.id, failure.message, "invalid" if failure.fault is Fault.INVALID else "error")
        finally:
            self._asking.pop(call.id).close()

    def _secret(self, name: str) -> str:
        if value := self._secrets.get(name):
            return value
        raise Failure(f"the secret {name} is not set where the harness runs", Fault.INVALID)

    def _log(self, loop: asyncio.AbstractEventLoop, call_id: str, level: str, text: str) -> str:
        masked = self._secrets.mask(text)
        with suppress(RuntimeError):  # a tool's thread may outlive the loop
            loop.call_soon_threadsafe(self._send, encode(protocol.Log(call_id, masked[:MAX_LOG_LINE_LENGTH], level)))
        return masked
