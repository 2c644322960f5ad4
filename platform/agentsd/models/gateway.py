"""The one way to call a model: choose it, quote the call, send it by the right route, fall back, and price it."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import Capability, ModelReply, ModelRequest, Quote, Usage
from agentsd.contracts.secrets import SecretSource
from agentsd.contracts.values import JsonObject, well_formed
from agentsd.manifests.model import Model
from agentsd.models import costs, embeddings, prices
from agentsd.models.breaker import Breaker
from agentsd.models.choosing import choose
from agentsd.models.estimate import text_tokens
from agentsd.models.fitting import fit
from agentsd.models.lane import Answer, Call, Lane
from agentsd.models.media import Job
from agentsd.models.prompt_cache import wants_cache
from agentsd.models.routes import Resting, Route, Unfit, WrongApi
from agentsd.models.signed import marked

if TYPE_CHECKING:
    from agentsd.models.local import LocalModels

_T = TypeVar("_T")
_LONGEST_ERROR = 2000
_log = logging.getLogger("agentsd.models")


class Gateway:
    """Serves any number of calls at once, on one event loop."""

    def __init__(self, secrets: SecretSource, on_health: Callable[[JsonObject], None] | None = None) -> None:
        """`on_health` gets `{name, state, reason}` when a model goes `down` or comes `up` again."""
        self._secrets = secrets
        self._on_health = on_health
        self._routes: dict[Callable[[SecretSource], Route], Route] = {}
        self._lanes: dict[tuple[str, str | None], Lane] = {}
        self._prices: prices.PriceList | None = None
        self._loading = asyncio.Lock()
        self._loading_prices = asyncio.Lock()
        self._unpriced: set[str] = set()

    @cached_property
    def local(self) -> "LocalModels":
        """The models that run in this process."""
        from agentsd.models.local import LocalModels

        return LocalModels()

    def choose(
        self, name: str | None, declared: Mapping[str, Model], capability: Capability = "chat"
    ) -> tuple[Model, ...]:
        """The Model that `name` stands for, then its fallbacks. None stands for the capability's default."""
        return choose(name, declared, capability, self._secrets)

    async def quote(self, models: Sequence[Model], request: ModelRequest) -> Quote:
        """The most that the call is expected to use. Each figure is the highest among the models."""
        figures = []
        for model in models:
            lane = await self._lane(model)
            limits = lane.limits(model, request)
            tokens = fit(request, limits.room).tokens
            tariff = lane.listing.with_params(model.params | request.params)
            caching = wants_cache(model, lane.listing, request)
            input_rate, output_rate = costs.highest_rates(model, tariff, tokens, caching=caching)
            figures.append((tokens, limits.output, tokens * input_rate, output_rate))
        return Quote(*map(max, zip(*figures, strict=True)))

    async def complete(
        self, models: Sequence[Model], request: ModelRequest, on_text: Callable[[str], None] | None = None
    ) -> ModelReply:
        """Call the first model that can answer. With `on_text` the reply is streamed, piece by piece."""
        call = Call(on_text)

        async def chat(model: Model, lane: Lane, route: Route) -> ModelReply:
            try:
                if not (lane.needs_responses and _is_direct(model)):
                    return self._reply(await lane.chat(route, model, request, call), lane, request)
            except WrongApi:
                lane.needs_responses = True
            model = model.model_copy(update={"model": model.model.replace("/", "/responses/", 1)})
            return self._reply(await lane.chat(await self._route(model), model, request, call), lane, request)

        return await self._first(models, call, chat)

    async def quote_embedding(self, model: Model, texts: Sequence[str]) -> Quote:
        if model.model.startswith(embeddings.LOCAL):
            return Quote(0, 0, 0.0, 0.0)
        tokens = sum(map(text_tokens, texts))
        rate, _ = costs.highest_rates(model, (await self._lane(model)).listing, 0, caching=False)
        return Quote(tokens, 0, tokens * rate, 0.0)

    async def embed(
        self, model: Model, texts: Sequence[str], *, query: bool = False, headers: Mapping[str, str] | None = None
    ) -> tuple[list[list[float]], Usage]:
        """A vector for each text. No fallback is tried, since the vectors of two models cannot be compared."""
        if model.model.startswith(embeddings.LOCAL):
            rows = await self.local.embed(model.model.removeprefix(embeddings.LOCAL), texts, query=query)
            return rows.tolist(), Usage(model_calls=1)
        call = Call()

        async def embed(model: Model, lane: Lane, route: Route) -> tuple[list[list[float]], Usage]:
            async def attempt(body: JsonObject) -> tuple[list[list[float]], costs.Tokens]:
                return embeddings.read(await route.perform(model, "embedding", body, headers or {}), len(body["input"]))

            vectors, tokens = [], 0
            for body in embeddings.bodies(model, texts, query=query):
                batch, counted = await lane.perform(model, call, partial(attempt, body))
                vectors += batch
                tokens += counted.prompt_tokens or sum(map(text_tokens, body["input"]))
            return vectors, self._noted(model, costs.usage(model, lane.listing, costs.Tokens(tokens)))

        return await self._first([model], call, embed) if texts else ([], Usage())

    async def quote_job(self, models: Sequence[Model], job: Job[object]) -> Quote:
        """A job cannot be cut short to fit a budget, so all of it is quoted as input."""
        tokens, usd = 0, 0.0
        for model in models:
            listing, work = (await self._lane(model)).listing, job.expected()
            for counted in (False, True):
                usage = costs.media_usage(model, listing, job.task, work._replace(counted=counted))
                usd = max(usd, usage.usd)
            tokens = max(tokens, costs.media_usage(model, listing, job.task, work).tokens)
        return Quote(tokens, 0, usd, 0.0)

    async def produce(self, models: Sequence[Model], job: Job[_T], headers: Mapping[str, str]) -> tuple[_T, Usage]:
        """Speech, a transcript or an image, from the first model that can make it."""
        call = Call()

        async def produce(model: Model, lane: Lane, route: Route) -> tuple[_T, Usage]:
            body = job.body(model)
            answer = await lane.perform(model, call, partial(route.perform, model, job.task, body, headers))
            made, work = await asyncio.to_thread(job.read, answer, body)
            return made, self._noted(model, costs.media_usage(model, lane.listing, job.task, work), by_token=False)

        return await self._first(models, call, produce)

    async def aclose(self) -> None:
        async with self._loading:
            while self._routes:
                await self._routes.popitem()[1].aclose()

    async def _first(
        self, models: Sequence[Model], call: Call, make: Callable[[Model, Lane, Route], Awaitable[_T]]
    ) -> _T:
        failures: dict[int, Failure] = {}
        waiting = deque(enumerate(models))
        while waiting:
            index, model = waiting.popleft()
            call.last_resort = not waiting or index in failures
            try:
                return await make(model, await self._lane(model), await self._route(model))
            except Failure as failure:
                failures[index] = failure
                if call.spoken or (failure.fault == Fault.INVALID and not isinstance(failure, Unfit)):
                    break
                if isinstance(failure, Resting) and not call.last_resort:
                    waiting.append((index, model))

        # Raised out here so that no unmasked error is its context.
        length = _LONGEST_ERROR // len(failures)
        messages = (
            self._shown(f"model {models[i].model}: {failure.message}", length) for i, failure in failures.items()
        )
        faults = (failure.fault for failure in failures.values() if failure.fault != Fault.INVALID)
        raise Failure("; ".join(messages), next(faults, Fault.INVALID))

    def _noted(self, model: Model, usage: Usage, *, by_token: bool = True) -> Usage:
        if usage.unpriced_calls and model.model not in self._unpriced:
            self._unpriced.add(model.model)
            _log.warning(
                "%s, so its calls count against no budget in dollars; %s",
                f"the model {model.model} "
                + ("has no known price" if usage.tokens or not by_token else "reports no token counts"),
                "set `price` on its Model, as `price: {input: 0, output: 0}` if it is free",
            )
        return usage

    def _reply(self, answer: Answer, lane: Lane, request: ModelRequest) -> ModelReply:
        model, assembly = answer.model, answer.assembly
        tariff = lane.listing.with_params(model.params | request.params)
        usage = self._noted(model, costs.usage(model, tariff, assembly.tokens))
        return ModelReply(
            message=marked(assembly.message(chain(*request.earlier, request.messages)), model.model),
            finish_reason=well_formed(assembly.finish_reason()),
            model=model.model,
            usage=usage,
            seconds=answer.seconds,
            dropped=answer.dropped,
        )

    async def _lane(self, model: Model) -> Lane:
        if self._prices is None:
            async with self._loading_prices:
                self._prices = self._prices or await asyncio.to_thread(prices.PriceList)
        address = (model.model, model.base_url)
        if address not in self._lanes:
            self._lanes[address] = Lane(self._prices.listing(model.model), Breaker(partial(self._report, model.model)))
        return self._lanes[address]

    async def _route(self, model: Model) -> Route:
        """The libraries take seconds to import, so that happens at first use, off the event loop."""
        if model.model.startswith(embeddings.LOCAL):
            raise Unfit("a local/ model only makes embeddings")
        make = _openai_route if _is_direct(model) else _litellm_route
        if make not in self._routes:
            async with self._loading:
                if make not in self._routes:
                    self._routes[make] = await asyncio.to_thread(make, self._secrets)
        return self._routes[make]

    def _report(self, model_id: str, state: str, reason: str) -> None:
        if self._on_health:
            self._on_health({"name": model_id, "state": state, "reason": self._shown(reason, _LONGEST_ERROR)})

    def _shown(self, message: str, length: int) -> str:
        """Masked before it is cut, or half a key could stay."""
        return self._secrets.mask(well_formed(message))[:length]


def _is_direct(model: Model) -> bool:
    return model.model.startswith("openai/") and not model.model.startswith("openai/responses/")


def _openai_route(secrets: SecretSource) -> Route:
    from agentsd.models.openai_route import OpenAIRoute

    return OpenAIRoute(secrets)


def _litellm_route(secrets: SecretSource) -> Route:
    from agentsd.models.via_litellm.route import LitellmRoute

    return LitellmRoute(secrets)
