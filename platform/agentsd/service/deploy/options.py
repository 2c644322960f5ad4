"""What may be asked of a bundle. Each value ends up in scripts and configuration, so each has a narrow shape."""

import re
import shlex
from contextlib import suppress
from typing import Literal, TypeAlias

from msgspec import Struct

from agentsd.contracts.errors import InvalidInput, NotFound
from agentsd.engines.temporal.address import Address
from agentsd.service.deploy.needs import is_loopback

Target: TypeAlias = Literal["docker", "compose", "fly", "systemd", "kubernetes"]

PORT = 8000
MAX_NAME = 24

_SHAPES = {
    "name": (r"[a-z]([a-z0-9-]{0,22}[a-z0-9])?", f"up to {MAX_NAME} lowercase letters, digits and -, from a letter"),
    "engine": (r"temporal://[\w.:/?=\[\]-]+", "temporal://HOST:PORT[/NAMESPACE]"),
    "label": (r"[a-z0-9][a-z0-9_-]{0,99}", "lowercase letters, digits, - and _"),
    "image": (r"[a-z0-9][a-z0-9.-]*(:\d+)?(/[a-z0-9][a-z0-9._-]*)+", "REGISTRY/NAME, with no tag"),
    "region": (r"[a-z]{3}", "three letters, such as fra"),
}


class Options(Struct, frozen=True):
    target: Target
    name: str | None = None
    port: int = PORT
    engine: str | None = None
    workers: int | None = None
    label: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    image: str | None = None
    region: str | None = None
    out: str | None = None
    sandbox: Literal["bubblewrap", "monty"] | None = None

    def __post_init__(self) -> None:
        for option, value in self._given():
            if option in _SHAPES and not re.fullmatch(_SHAPES[option][0], value, re.ASCII):
                raise InvalidInput(f"--{option}: expected {_SHAPES[option][1]}")
        if self.engine:
            with suppress(NotFound):  # the bundle has the extra, whether or not this machine does
                Address.of(self.engine)
        if self.workers and not self.engine and self.target != "compose":
            raise InvalidInput("--workers needs --engine temporal://HOST:PORT; only `compose` can bring a Temporal")
        if self.label and not self.worker_count:
            raise InvalidInput("--label needs --workers")
        if self.engine and self.target != "systemd" and is_loopback(self.engine):
            raise InvalidInput("--engine: in a container, that address is the container itself; give Temporal's own")
        if (self.target == "kubernetes") != bool(self.image):
            raise InvalidInput("`kubernetes` needs --image REGISTRY/NAME, to push to and pull from; no other takes it")
        if self.region and self.target != "fly":
            raise InvalidInput("--region is for `fly`")

    @property
    def on_temporal(self) -> bool:
        return bool(self.engine or self.workers)

    @property
    def worker_count(self) -> int:
        return (2 if self.engine else 0) if self.workers is None else self.workers

    def command(self, environment: str | None) -> str:
        """What to type to get the same bundle again."""
        given = [word for option, value in self._given() for word in (f"--{option}", value)]
        return shlex.join(["platform", "deploy", self.target, *(["--env", environment] if environment else []), *given])

    def _given(self) -> list[tuple[str, str]]:
        values = {option: getattr(self, option) for option in self.__struct_fields__[1:]}
        return [
            (option, str(it))
            for option, value in values.items()
            for it in (value if isinstance(value, tuple) else [value])
            if it is not None and (option, it) != ("port", PORT)
        ]
