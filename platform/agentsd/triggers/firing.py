"""Turns an event into a run, as a trigger's templates say, and records what became of it."""

import logging
import time
from typing import Literal
from weakref import WeakKeyDictionary

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.errors import AgentsdError
from agentsd.contracts.runs import Origin, Task
from agentsd.contracts.values import Json, JsonObject, encode
from agentsd.engines.deployments import Deployment
from agentsd.engines.embedded.engine import EmbeddedEngine
from agentsd.engines.intake import check_request
from agentsd.manifests.trigger import Trigger
from agentsd.store.secrets import Secrets
from agentsd.store.store import Store
from agentsd.templates import compile_text, compile_value

_log = logging.getLogger("agentsd.triggers")

_EVENTS = {"started": events.TRIGGER_FIRED, "skipped": events.TRIGGER_SKIPPED, "failed": events.TRIGGER_FAILED}


class Outcome(Struct, frozen=True, omit_defaults=True):
    status: Literal["started", "skipped", "failed", "duplicate"]
    run: str | None = None
    reason: str | None = None


class _Templates:
    def __init__(self, trigger: Trigger) -> None:
        self.when = compile_value(trigger.when)
        self.inputs = compile_value(trigger.inputs)
        texts = {"message": trigger.message, "thread": trigger.thread, "user": trigger.user}
        self.texts = {field: compile_text(text) for field, text in texts.items() if text is not None}


class Firing:
    """Nothing here awaits, so a run's first event and its trigger's record always share a commit."""

    def __init__(self, store: Store, engine: EmbeddedEngine, secrets: Secrets) -> None:
        self._store = store
        self._engine = engine
        self._secrets = secrets
        self._templates: WeakKeyDictionary[Deployment, dict[str, _Templates]] = WeakKeyDictionary()

    def fire(self, deployment: Deployment, trigger: Trigger, event: JsonObject, facts: JsonObject) -> Outcome:
        try:
            outcome = self._start(deployment, trigger, event)
        except AgentsdError as error:
            outcome = Outcome("failed", reason=self._secrets.mask(str(error)))
            _log.error("the trigger %s started no run: %s", trigger.name, outcome.reason)
        return self.record(deployment, trigger, outcome, event, facts)

    def record(
        self, deployment: Deployment, trigger: Trigger, outcome: Outcome, event: Json, facts: JsonObject
    ) -> Outcome:
        data = {"trigger": trigger.name, **facts} | ({"reason": outcome.reason} if outcome.reason else {})
        agent, position = deployment.identity(trigger.agent), deployment.identity(trigger.name, "Trigger")
        payload = self._secrets.encode(event)
        self._store.append(
            (time.time(), None, outcome.run, agent, _EVENTS[outcome.status], position, encode(data), payload)
        )
        self._store.flush()
        return outcome

    def _start(self, deployment: Deployment, trigger: Trigger, event: JsonObject) -> Outcome:
        prepared = self._templates.setdefault(deployment, {})
        if trigger.name not in prepared:
            prepared[trigger.name] = _Templates(trigger)
        templates = prepared[trigger.name]
        scope = {"event": event, "vars": deployment.revision.triggers.resources[trigger.name].vars}
        if not templates.when(scope):
            return Outcome("skipped", reason="`when` is false")
        texts = {field: render(scope) for field, render in templates.texts.items()}
        origin = Origin(
            agent=trigger.agent,
            revision=deployment.number,
            skill=trigger.skill,
            thread=texts.get("thread") or None,
            user=texts.get("user") or None,
            trigger=trigger.name,
        )
        task = Task(message=texts.get("message"), inputs=templates.inputs(scope) if trigger.skill else None)
        check_request(deployment, origin, task)
        return Outcome("started", self._engine.submit(deployment, origin, task))
