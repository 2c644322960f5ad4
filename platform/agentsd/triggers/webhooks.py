"""Takes deliveries: each is verified, stored before it is answered, and starts at most one run."""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import NamedTuple

from agentsd.contracts.errors import AgentsdError, Failure, InvalidInput, NotFound
from agentsd.contracts.runs import Heritage
from agentsd.contracts.secrets import SecretSource
from agentsd.contracts.values import Json, JsonObject
from agentsd.engines.deployments import Deployments
from agentsd.store.deliveries import REMEMBERED_FOR, OutcomeOf, TakenIds, hashed_id
from agentsd.store.store import Store
from agentsd.triggers.firing import PAUSED, Firing, Outcome, skipped
from agentsd.triggers.senders import Delivery, Sender, sender_of

_log = logging.getLogger("agentsd.triggers")

READ_IN_PLACE = 256 << 10
"""A larger body is read on a thread."""
_IN_A_TURN = 32
"""So many deliveries are taken in one turn of the event loop. The store commits them while the next are read, where
after a whole burst the loop would have nothing to do but wait."""
_MAX_ID_LENGTH = 256
_DAY = 86400


class Unverified(AgentsdError):
    """The delivery does not prove its sender."""


class Receipt(NamedTuple):
    outcome: Outcome
    greeting: JsonObject | None = None
    """The answer that its sender expects, if it only tests the address."""
    wait: float | None = None
    """How long the answer is to wait for the run's output."""


class _Taken:
    """The hashes of the ids that have been taken, by day. This, not the store, settles a race between two."""

    def __init__(self, days: Sequence[tuple[int, list[int]]] = ()) -> None:
        self._days = {day: set(ids) for day, ids in days}

    def among(self, ids: Sequence[int]) -> int | None:
        for taken in self._days.values():
            if not taken.isdisjoint(ids):
                return next(it for it in ids if it in taken)
        return None

    def add(self, ids: Sequence[int]) -> None:
        if (today := int(time.time() // _DAY)) not in self._days:
            self._days = {day: it for day, it in self._days.items() if (today - day) * _DAY <= REMEMBERED_FOR}
        self._days.setdefault(today, set()).update(ids)


class Webhooks:
    def __init__(self, store: Store, deployments: Deployments, firing: Firing, secrets: SecretSource) -> None:
        self._store = store
        self._deployments = deployments
        self._firing = firing
        self._secrets = secrets
        self._taken = _Taken()
        self._turns = asyncio.Semaphore(_IN_A_TURN)

    async def load(self) -> None:
        self._taken = _Taken(await self._store.ask(TakenIds()))

    async def deliver(self, name: str, delivery: Delivery, trace: dict[str, str]) -> Receipt:
        """`trace` is the tracing headers that its run is to keep."""
        await self._turns.acquire()
        asyncio.get_running_loop().call_soon(self._turns.release)
        receipt, repeated = await self._take(name, delivery, trace)  # the parsed body is not held through the commit
        await self._store.acknowledged()
        if repeated is None:
            return receipt
        runs = await self._store.ask(OutcomeOf(str(repeated)))
        return receipt._replace(outcome=Outcome("duplicate", runs[0] if runs else None))

    async def _take(self, name: str, delivery: Delivery, trace: dict[str, str]) -> tuple[Receipt, int | None]:
        """Also gives the id that it shares with an earlier delivery, if it is a repeat."""
        live = self._deployments.known or await self._deployments.latest()
        hook = live.revision.triggers[name].webhook if live and name in live.revision.triggers else None
        if not live or not hook:
            raise NotFound("there is no such webhook")
        sender, secrets = sender_of(hook), self._values(name, hook.secret)
        if len(delivery.body) <= READ_IN_PLACE:
            body, names = _read(sender, delivery, secrets)
        else:
            body, names = await asyncio.to_thread(_read, sender, delivery, secrets)
            if live.number != (await self._deployments.current()).number:
                return await self._take(name, delivery, trace)
        self._store.check_writable()

        starter = self._firing.starters.of(live, name)
        ids, greeting = [hashed_id(starter.identity, it) for it in names], sender.greeting(delivery, body)
        if (seen := self._taken.among(ids)) is not None:
            return Receipt(Outcome("duplicate"), greeting, hook.wait), seen

        event = {"body": body, "headers": sender.kept_headers(delivery), "query": dict(delivery.query)}
        facts: JsonObject = {"delivery": names[0], "ids": list(map(str, ids))} if names else {}
        heritage = Heritage(trace=trace)
        if greeting is not None:
            outcome = self._firing.record(starter, skipped("greeting", "it only tests the address"), event, {})
        elif starter.identity in self._deployments.paused:
            outcome = self._firing.record(starter, PAUSED, event, facts, heritage)
        else:
            outcome = self._firing.fire(starter, event, facts, heritage, refusable=True)
        if greeting is None and outcome.status != "failed":  # once the trigger is mended, a redelivery should work
            self._taken.add(ids)
        return Receipt(outcome, greeting, hook.wait), None

    def _values(self, webhook: str, names: Sequence[str]) -> list[str]:
        """Those of the secrets that are set. Why none is, is for the operator to know, not for the sender."""
        try:
            if (values := [value for name in names if (value := self._secrets.get(name))]) or not names:
                return values
            reason = f"the secret {' or '.join(names)} is not set"
        except Failure as failure:
            reason = failure.message
        _log.error("the webhook %s refuses every delivery, because %s", webhook, reason)
        return []


def _read(sender: Sender, delivery: Delivery, secrets: Sequence[str]) -> tuple[Json, tuple[str, ...]]:
    """The body and the ids of a delivery that proves its sender."""
    if not sender.is_genuine(delivery, secrets, time.time()):
        raise Unverified("the delivery's signature is missing, wrong or too old")
    body = sender.body(delivery)
    names = sender.ids(delivery, body)
    if any(len(it) > _MAX_ID_LENGTH for it in names):
        raise InvalidInput(f"a delivery's id has at most {_MAX_ID_LENGTH} characters")
    return body, names
