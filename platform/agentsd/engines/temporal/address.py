"""Where Temporal is, and how to connect to it."""

import logging
import os
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from agentsd.contracts.durations import seconds
from agentsd.contracts.errors import InvalidInput, NotFound, unknown

if TYPE_CHECKING:
    from temporalio.client import Client
    from temporalio.runtime import Runtime

_SHAPE = "an engine is `embedded`, or like temporal://HOST:7233/NAMESPACE"
_SETTINGS = (
    *("TEMPORAL_NAMESPACE", "TEMPORAL_TLS", "TEMPORAL_TLS_SERVER_NAME", "TEMPORAL_API_KEY"),
    *(
        f"TEMPORAL_TLS_{it}_{form}"
        for it in ("CLIENT_CERT", "CLIENT_KEY", "SERVER_CA_CERT")
        for form in ("PATH", "DATA")
    ),
)


class Address(NamedTuple):
    target: str
    namespace: str | None
    takeover: float
    """How long a worker may be silent before its runs go to others."""

    @classmethod
    def of(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            if parts.scheme != "temporal" or not parts.hostname or "/" in parts.path.strip("/"):
                raise InvalidInput(_SHAPE)
            if parts.username is not None:
                raise InvalidInput("an engine's address holds no password; set TEMPORAL_API_KEY")
            options = dict(parse_qsl(parts.query, keep_blank_values=True))
            takeover = seconds(options.pop("takeover", "15s"))
            target = parts.netloc if parts.port else f"{parts.netloc}:7233"
        except ValueError as error:
            raise InvalidInput(f"the engine's address is not valid: {error}") from None
        for name in options:
            raise InvalidInput(unknown("option of the engine", name, ["takeover"]))
        if not 1 <= takeover <= 3600:
            raise InvalidInput("the engine's `takeover` is between 1s and 1h")
        if find_spec("temporalio") is None:
            raise NotFound("the Temporal engine needs an extra: pip install 'agentsd[temporal]'")
        return cls(target, unquote(parts.path.strip("/")) or None, takeover)

    async def client(self, identity: str, setting: Callable[[str], str | None], *, lazy: bool = False) -> "Client":
        """The namespace, TLS and the API key come from Temporal's own variables."""
        from temporalio.client import Client
        from temporalio.envconfig import ClientConfigProfile

        found = {name: value for name in _SETTINGS if (value := setting(name))}
        try:
            profile = ClientConfigProfile.load(disable_file=True, override_env_vars={**os.environ, **found})
            config = profile.to_client_connect_config()
        except (OSError, RuntimeError) as error:
            raise InvalidInput(f"the TEMPORAL_ settings cannot be used: {error}") from None
        config["target_host"] = self.target
        config["namespace"] = self.namespace or config.get("namespace") or "default"
        return await Client.connect(**config, identity=identity, lazy=lazy, runtime=_runtime())


@cache
def _runtime() -> "Runtime":
    """One for the process: each has threads and descriptors, and a worker connects again and again."""
    from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter

    # Left alone, its core prints a line for each retry, and not in the log's format.
    logs = LoggingConfig(TelemetryFilter("ERROR", "ERROR"), LogForwardingConfig(logging.getLogger("temporalio")))
    return Runtime(telemetry=TelemetryConfig(logging=logs), worker_heartbeat_interval=None)
