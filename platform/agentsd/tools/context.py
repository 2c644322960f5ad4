"""What a tool is handed with each call."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from agentsd.compiler.revision import Revision
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.runs import Heritage
from agentsd.contracts.secrets import SecretSource
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.grant import Sandbox
from agentsd.policy.addresses import host_of
from agentsd.policy.file_denials import FileDenials
from agentsd.supplies import Spender
from agentsd.tools.gate import Clearance, Gate
from agentsd.tools.plots import Plot
from agentsd.tools.territory import Territory

MAX_LOG_LINES = 1000
MAX_LOG_LINE_LENGTH = 10_000


class Caller(NamedTuple):
    """The run on whose behalf tools are called."""

    run_id: str
    root: str
    agent: str
    identity: str
    user: str | None
    thread: str | None
    plot: Plot
    territory: Territory
    secrets: SecretSource
    revision: Revision
    lent: tuple[str, ...] | None
    on_log: Callable[[str, JsonObject, str], None]


class Calling(Protocol):
    """The run, as the engine has it."""

    def trace(self, key: str) -> Mapping[str, str]: ...

    def spender(self, key: str) -> Spender: ...

    def heritage(self) -> Heritage: ...


class Context:
    """The one implementation of `CallContext`."""

    __slots__ = (
        "_caller",
        "_key",
        "_lines",
        "_position",
        "_run",
        "_spender",
        "arguments",
        "call_tool",
        "clearance",
        "gate",
        "recorded",
        "time_left",
    )

    arguments: JsonObject
    clearance: Clearance
    """Both are set once the gate has let the call through."""
    time_left: Callable[[], float]
    call_tool: Callable[[str, str, JsonObject], Awaitable[Json]]
    """Both are set when the call starts."""

    def __init__(self, run: Calling, caller: Caller, gate: Gate, position: str, key: str) -> None:
        self._run = run
        self._caller = caller
        self._key = key
        self._spender: Spender | None = None
        self.gate = gate
        self._position = position
        self._lines = 0
        self.recorded: list[tuple[str, JsonObject, Json]] = []

    @property
    def run_id(self) -> str:
        return self._caller.run_id

    @property
    def agent(self) -> str:
        return self._caller.agent

    @property
    def identity(self) -> str:
        return self._caller.identity

    @property
    def user(self) -> str | None:
        return self._caller.user

    @property
    def thread(self) -> str | None:
        return self._caller.thread

    @property
    def idempotency_key(self) -> str:
        return hashlib.sha256(f"{self.run_id}/{self._position}".encode()).hexdigest()[:32]

    @property
    def workspace(self) -> Path:
        return self._caller.territory.workspace(self._caller.plot)

    @property
    def root(self) -> str:
        return self._caller.root

    @property
    def revision(self) -> Revision:
        return self._caller.revision

    @property
    def trace(self) -> Mapping[str, str]:
        return self._run.trace(self._key)

    @property
    def sandbox(self) -> Sandbox:
        return self.clearance.sandbox

    @property
    def spender(self) -> Spender:
        self._spender = self._spender or self._run.spender(self._key)
        return self._spender

    @property
    def territory(self) -> Territory:
        return self._caller.territory

    @property
    def file_denials(self) -> FileDenials:
        return self.gate.file_denials

    @property
    def lent(self) -> tuple[str, ...] | None:
        return self._caller.lent

    def heritage(self) -> Heritage:
        return self._run.heritage()

    def secret(self, name: str) -> str:
        toolset = self._caller.revision.toolsets.get(self.gate.spec.name.partition(".")[0])
        if not toolset or name not in toolset.secret_names():
            raise Failure(f"to read the secret {name}, list it under the Toolset's `secrets`", Fault.INVALID)
        if value := self._caller.secrets.get(name):
            return value
        raise Failure(
            f"the secret {name} is not set; use `platform secrets set`, the environment or .env", Fault.INVALID
        )

    def unreachable(self, path: str) -> bool:
        return self._caller.territory.unreachable(path, self._caller.plot)

    def read_only(self, path: str) -> bool:
        return self._caller.territory.read_only(path)

    def permits_path(self, path: str) -> bool:
        try:
            self._clear_also(dict.fromkeys(self.gate.shape.paths, path))
        except Failure:
            return False
        return True

    def check_url(self, url: str) -> bool:
        return host_of(url) in self._clear_also(dict.fromkeys(self.gate.shape.urls, url)).hosts

    def log(self, level: str, text: str) -> str:
        masked = self._caller.secrets.mask(text)
        self._lines += 1
        if self._lines <= MAX_LOG_LINES + 1:
            kept = masked[:MAX_LOG_LINE_LENGTH] if self._lines <= MAX_LOG_LINES else "(its further lines are left out)"
            self._caller.on_log(
                self._position, {"level": level, "logger": self.gate.spec.name, "tool": self.gate.spec.name}, kept
            )
        return masked

    def record(self, event_type: str, data: JsonObject, payload: Json = None) -> None:
        self.recorded.append((event_type, data, payload))

    def _clear_also(self, changed: JsonObject) -> Clearance:
        """A call that leads elsewhere may go there only on terms that it has already met."""
        other, met = self.gate.clear(self.arguments | changed), self.clearance
        if (other.approval_expires and not met.approval_expires) or not set(other.allowances) <= set(met.allowances):
            message = f"{self.gate.spec.name} leads to {', '.join(changed.values())}, which needs a call of its own"
            raise Failure(message, Fault.DENIED)
        return other
