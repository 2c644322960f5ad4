"""Takes deliveries: each is verified, stored before it is answered, and starts at most one run."""

import logging
import time
from collections import OrderedDict

from agentsd.contracts.errors import AgentsdError, Failure, InvalidInput, NotFound
from agentsd.contracts.secrets import SecretSource
from agentsd.engines.deployments import Deployments
from agentsd.store.store import Store
from agentsd.store.timeline import Deliveries
from agentsd.triggers.firing import Firing, Outcome
from agentsd.triggers.senders import SENDERS, Delivery

_log = logging.getLogger("agentsd.triggers")

REMEMBERED_FOR = 7 * 86400
"""How long a delivery's id is remembered. GitHub redelivers for three days."""

_MAX_ID_LENGTH = 256
_PRIVATE_HEADERS = ("authorization", "cookie", "signature", "token", "api-key")


class Unverified(AgentsdError):
    """The delivery does not prove its sender."""


class Webhooks:
    def __init__(self, store: Store, deployments: Deployments, firing: Firing, secrets: SecretSource) -> None:
        self._store = store
        self._deployments = deployments
        self._firing = firing
        self._secrets = secrets
        self._seen: OrderedDict[tuple[str, str], tuple[str | None, float]] = OrderedDict()

    async def load(self) -> None:
        for trigger, delivery_id, run, at in await self._store.ask(Deliveries(time.time() - REMEMBERED_FOR)):
            self._seen[trigger, delivery_id] = run, at

    async def deliver(self, name: str, delivery: Delivery) -> Outcome:
        deployment = await self._deployments.latest()
        trigger = deployment.revision.triggers.get(name) if deployment else None
        if not deployment or not trigger or not trigger.webhook:
            raise NotFound("there is no such webhook")
        hook = trigger.webhook
        sender, secret = SENDERS[hook.verify], self._secret(name, hook.secret) if hook.secret else ""
        if secret is None or not sender.is_genuine(delivery, secret):
            raise Unverified("the delivery's signature is missing or wrong")
        if self._store.failure:
            await self._store.acknowledged()

        delivery_id = delivery.headers.get(sender.id_header, "")
        if len(delivery_id) > _MAX_ID_LENGTH:
            raise InvalidInput(f"a delivery's id has at most {_MAX_ID_LENGTH} characters")
        key = deployment.identity(name, "Trigger"), delivery_id
        if key in self._seen:
            outcome = Outcome("duplicate", self._seen[key][0])
        else:
            headers = {
                name: it for name, it in delivery.headers.items() if not any(word in name for word in _PRIVATE_HEADERS)
            }
            event = {"body": sender.body(delivery), "headers": headers, "query": dict(delivery.query)}
            facts = {"delivery": delivery_id} if delivery_id else {}
            if sender.is_greeting(delivery):
                outcome = self._firing.record(deployment, trigger, Outcome("skipped", reason="a ping"), event, facts)
            else:
                outcome = self._firing.fire(deployment, trigger, event, facts)
            if delivery_id and outcome.status != "failed":  # once the trigger is mended, a redelivery should work
                self._remember(key, outcome.run)
        await self._store.acknowledged()
        return outcome

    def _secret(self, webhook: str, name: str) -> str | None:
        """Why there is none is for the operator to know, not for the sender."""
        try:
            if secret := self._secrets.get(name):
                return secret
            reason = f"the secret {name} is not set"
        except Failure as failure:
            reason = failure.message
        _log.error("the webhook %s refuses every delivery, because %s", webhook, reason)
        return None

    def _remember(self, key: tuple[str, str], run: str | None) -> None:
        now = time.time()
        self._seen[key] = run, now
        while next(iter(self._seen.values()))[1] < now - REMEMBERED_FOR:
            self._seen.popitem(last=False)
