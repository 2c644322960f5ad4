"""What a trigger makes of an event: the run to start, if any. An agent's own schedule is one too."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from msgspec.structs import asdict, replace

from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.contracts.runs import Heritage, Origin, Overlap, Task
from agentsd.contracts.values import JsonObject
from agentsd.engines.deployments import Deployment
from agentsd.store.schedules import MadeSchedule
from agentsd.templates import compile_text, compile_value
from agentsd.tools.builtin.schedules import CREATE


class Start(NamedTuple):
    origin: Origin
    task: Task
    key: str
    """Only runs for which it is the same can overlap."""


class Starter(Protocol):
    deployment: Deployment
    name: str
    identity: str
    agent: str
    """Its identity."""
    overlap: Overlap
    catch_up: str

    def prepare(self, event: JsonObject, heritage: Heritage) -> Start | None:
        """None if the event is not wanted."""


class Declared:
    """A Trigger, with its templates compiled."""

    def __init__(self, deployment: Deployment, name: str) -> None:
        trigger = self.trigger = deployment.revision.triggers[name]
        self.deployment = deployment
        self.name = name
        self.identity = deployment.identity(name, "Trigger")
        self.agent = deployment.identity(trigger.agent)
        self.overlap = trigger.overlap_policy
        self.catch_up: str = trigger.catch_up
        self._vars = deployment.revision.triggers.resources[name].vars
        self._when = compile_value(trigger.when)
        self._inputs = compile_value(trigger.inputs)
        texts = {field: getattr(trigger, field) for field in ("message", "thread", "user", "key")}
        self._texts = {field: compile_text(text) for field, text in texts.items() if text is not None}

    def prepare(self, event: JsonObject, heritage: Heritage) -> Start | None:
        scope, trigger = {"event": event, "vars": self._vars}, self.trigger
        if not self._when(scope):
            return None
        texts = {field: render(scope) for field, render in self._texts.items()}
        if texts.get("user") == "":  # a run with no user reads and writes what is the agent's own
            raise InvalidInput("`user` gave no text; for senders who have no name, give it one such as `or 'guest'`")
        origin = Origin(
            **asdict(replace(heritage, user=texts.get("user", heritage.user))),
            agent=trigger.agent,
            revision=self.deployment.number,
            skill=trigger.skill,
            thread=texts.get("thread") or None,
            trigger=self.name,
        )
        task = Task(message=texts.get("message"), inputs=self._inputs(scope) if trigger.skill else None)
        return Start(origin, task, texts.get("key", ""))


def may_fire(deployment: Deployment, made: MadeSchedule) -> bool:
    """Taking the grant away stops the schedules that were made with it."""
    return CREATE.name in deployment.granted(deployment.name(made.agent))


class Made:
    """A schedule that an agent made. Its message is a model's text, and so is no template."""

    overlap: Overlap = "skip"
    catch_up = "last"

    def __init__(self, deployment: Deployment, made: MadeSchedule) -> None:
        self.deployment = deployment
        self.name = self.identity = made.id
        self.agent = made.agent
        self._made = made

    def prepare(self, event: JsonObject, heritage: Heritage) -> Start | None:
        made, agent = self._made, self.deployment.name(self.agent)
        if not may_fire(self.deployment, made):
            raise Conflict(f"the agent '{agent}' is no longer granted {CREATE.name}")
        origin = Origin(
            **asdict(replace(made.heritage, trace={})),
            agent=agent,
            revision=self.deployment.number,
            thread=made.thread,
            trigger=made.id,
            tools=made.tools,
            read_only=True,
        )
        return Start(origin, Task(message=made.message), "")


class Starters:
    """Those of the latest revision, each made when it first fires."""

    def __init__(self) -> None:
        self._made: dict[str, Declared] = {}
        self._revision = 0

    def forget(self) -> None:
        """A revision's Toolsets stay open for as long as anything holds it."""
        self._made = {}

    def of(self, deployment: Deployment, name: str) -> Declared:
        if deployment.number != self._revision:
            self._made, self._revision = {}, deployment.number
        if name not in self._made:
            self._made[name] = Declared(deployment, name)
        return self._made[name]

    def by_identity(self, deployment: Deployment, identity: str, made: Mapping[str, MadeSchedule]) -> Starter:
        if identity in made:
            return Made(deployment, made[identity])
        return self.of(deployment, deployment.name(identity, "Trigger"))
