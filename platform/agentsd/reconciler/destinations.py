"""The widenings that concern models: where prompts and keys are sent, and what calls are taken to cost."""

from collections.abc import Iterator
from functools import cached_property

from agentsd.compiler.revision import Revision
from agentsd.manifests.model import Model, Price
from agentsd.models.prices import PriceList
from agentsd.reconciler.changes import Change
from agentsd.reconciler.permissions import Permission, widened

_AMBIENT = "the first provider whose key is set"
_LOCAL = "local"


class ModelsDiff:
    def __init__(self, before: Revision, after: Revision) -> None:
        self._before, self._after = before, after

    def entries(self, changes: list[Change]) -> Iterator[Permission]:
        reported = set()
        for model in (self._after.models[it.name] for it in changes if it.kind == "Model" and it.action != "delete"):
            yield from self._price(model)
            yield from self._unit_price(model)
            sent = model.secret, self._address(model)
            if model.secret and all((it.secret, self._address(it)) != sent for it in self._before.models.values()):
                subject = f"Model {model.name}"
                reported.add((subject, sent[1]))
                former = self._former(subject)
                yield widened(None, subject, f"{model.secret} is sent to a new address", former, sent[1])
        known = {address for _, address in self._uses(self._before)}
        for subject, address in dict.fromkeys(self._uses(self._after)) if self._before.agents else ():
            if address != _LOCAL and address not in known and (subject, address) not in reported:
                yield widened(None, subject, "prompts are sent to a new address", self._former(subject), address)

    def _uses(self, revision: Revision) -> Iterator[tuple[str, str]]:
        """Each manifest that decides where prompts go, with that address or provider."""
        for key, resource in revision.resources.items():
            spec, subject = resource.spec, key.replace("/", " ")
            if spec["kind"] == "Model":
                yield subject, self._address(revision.models[spec["name"]])
                names = spec.get("fallbacks", [])
            elif spec["kind"] == "Agent":
                names = [spec.get("model", "default")]
            else:
                names = [step["model"] for step in spec.get("steps", {}).values() if "model" in step]
            recall = spec.get("recall", {})
            names = [*names, spec.get("memory", {}).get("model"), recall.get("embedding"), recall.get("rerank")]
            for name in filter(None, names):
                if name == "default" and not revision.models:
                    yield subject, _AMBIENT
                elif name != "default" and name not in revision.models:
                    yield subject, self._provider(name)

    def _former(self, subject: str) -> str | None:
        kind, _, name = subject.partition(" ")
        return self._address(self._before.models[name]) if kind == "Model" and name in self._before.models else None

    def _address(self, model: Model) -> str:
        return model.base_url or self._provider(model.model)

    def _provider(self, model_id: str) -> str:
        """A bare id that the price list lacks stands for itself."""
        provider, slash, _ = model_id.partition("/")
        return provider if slash else self._prices.listing(model_id).provider or model_id

    def _price(self, model: Model) -> Iterator[Permission]:
        """A price that is new to this model, under whatever name, is compared with the price list."""
        old, now = self._before.models.get(model.name), model.price
        earlier = [old.price] if old and old.price else []
        if now and self._before.agents and not (old and old.price and old.model == model.model):
            earlier += filter(None, [self._listed_price(model)])
        if was := next((it for it in earlier if now is None or now.input < it.input or now.output < it.output), None):
            reason = f"its price is {'lowered' if now else 'removed'}, so budgets may allow more calls"
            yield widened(None, f"Model {model.name}", reason, was.model_dump(), now and now.model_dump())

    def _unit_price(self, model: Model) -> Iterator[Permission]:
        """A new one may undercut the price list."""
        old, now = self._before.models.get(model.name), model.unit_price
        was = old.unit_price if old and old.model == model.model else None
        if (old or self._before.agents) and was != now and (was is None or now is None or now < was):
            reason = "its unit price is changed, so budgets may allow more calls"
            yield widened(None, f"Model {model.name}", reason, was, now)

    def _listed_price(self, model: Model) -> Price | None:
        if entry := self._prices.entry(model.model):
            return Price(
                **{side: round(entry.get(f"{side}_cost_per_token", 0) * 1e6, 6) for side in ("input", "output")}
            )
        return None

    @cached_property
    def _prices(self) -> PriceList:
        return PriceList()
