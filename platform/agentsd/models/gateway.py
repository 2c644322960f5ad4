"""The one way to call a model: choose it, send the request by the right route, retry, and price the reply."""

import asyncio
import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing

from msgspec.structs import replace

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import Capability, ModelReply, ModelRequest, Quote
from agentsd.contracts.secrets import SecretSource
from agentsd.contracts.values import JsonObject, well_formed
from agentsd.manifests.model import Model
from agentsd.models import ollama
from agentsd.models.choosing import choose
from agentsd.models.estimate import frame_tokens, message_tokens
from agentsd.models.prices import PriceList, Tokens
from agentsd.models.reply import Assembly
from agentsd.models.request import chat_body
from agentsd.models.routes import Route, Transient

_BACKOFFS = (0.25, 0.75)
_LONGEST_WAIT = 60.0
_LONGEST_ERROR = 2000


class Gateway:
    """Serves any number of calls at once, on one event loop."""

    def __init__(self, secrets: SecretSource, on_health: Callable[[JsonObject], None] | None = None) -> None:
        self._on_health = on_health
        self._secrets = secrets
        self._routes: dict[Callable[[SecretSource], Route], Route] = {}
        self._prices: PriceList | None = None
        self._loading = asyncio.Lock()
        self._ollama_names: dict[str, str] = {}

    def choose(
        self, name: str | None, declared: Mapping[str, Model], capability: Capability = "chat"
    ) -> tuple[Model, ...]:
        """The Model that `name` stands for, then its fallbacks. None stands for the capability's default."""
        return choose(name, declared, capability, self._secrets)

    async def quote(self, models: Sequence[Model], request: ModelRequest) -> Quote:
        """The most that the call is expected to use."""
        self._prices = self._prices or await asyncio.to_thread(PriceList)
        tokens = sum(map(message_tokens, _whole(request).messages)) + frame_tokens(request)
        read = max(self._prices.usage(model, Tokens(tokens, 0)).usd for model in models)
        written = max(self._prices.usage(model, Tokens(0, 1)).usd for model in models)
        return Quote(tokens, 16_384, read, written)

    async def complete(
        self, models: Sequence[Model], request: ModelRequest, on_text: Callable[[str], None] | None = None
    ) -> ModelReply:
        """Call the model. With `on_text` the reply is streamed, and each piece of its text is passed on."""
        model, request = models[0], _whole(request)
        try:
            body = chat_body(model, request, stream=on_text is not None)
            route, prices = await self._load(model)
            async with asyncio.timeout(model.timeout) as limit:
                model = await self._named(model)
                assembly = await _send(route, model, body, on_text, limit)
            return ModelReply(
                message=assembly.message(request.messages),
                finish_reason=well_formed(assembly.finish_reason()),
                model=model.model,
                usage=prices.usage(model, assembly.tokens),
            )
        except TimeoutError:
            failure = Failure(f"no complete answer within {model.timeout:g}s", Fault.TIMEOUT)
        except Failure as error:
            failure = error
        # Raised out here so that no unmasked error is its context. Masked before it is cut, or half a key could stay.
        message = self._secrets.mask(well_formed(f"model {model.model}: {failure.message}"))
        raise Failure(message[:_LONGEST_ERROR], failure.fault)

    async def aclose(self) -> None:
        async with self._loading:
            while self._routes:
                await self._routes.popitem()[1].aclose()

    async def _load(self, model: Model) -> tuple[Route, PriceList]:
        """The libraries take seconds to import, so that happens at first use, off the event loop."""
        direct = model.model.startswith("openai/") and not model.model.startswith("openai/responses/")
        make = _openai_route if direct else _litellm_route
        if make not in self._routes or self._prices is None:
            async with self._loading:
                self._prices = self._prices or await asyncio.to_thread(PriceList)
                if make not in self._routes:
                    self._routes[make] = await asyncio.to_thread(make, self._secrets)
        return self._routes[make], self._prices

    async def _named(self, model: Model) -> Model:
        if model.model != f"openai/{ollama.ANY}" or not model.base_url:
            return model
        if model.base_url not in self._ollama_names:
            self._ollama_names[model.base_url] = await ollama.installed_name(model.base_url)
        return model.model_copy(update={"model": f"openai/{self._ollama_names[model.base_url]}"})


async def _send(
    route: Route, model: Model, body: JsonObject, on_text: Callable[[str], None] | None, limit: asyncio.Timeout
) -> Assembly:
    """Attempt the call until it succeeds, or until another attempt would repeat text or come too late."""
    backoffs = iter(_BACKOFFS)
    while True:
        assembly, spoken = Assembly(), False
        try:
            async with aclosing(route.send(model, body)) as chunks:
                async for chunk in chunks:
                    if (text := assembly.add(chunk)) and on_text:
                        spoken = True
                        on_text(well_formed(text))
            assembly.finish_reason()
            return assembly
        except Transient as failure:
            backoff = next(backoffs, None)
            if spoken or backoff is None:
                raise
            wait = max(failure.retry_after, backoff * random.uniform(0.5, 1))
            if wait > min(_LONGEST_WAIT, (limit.when() or 0) - asyncio.get_running_loop().time()):
                asked = f" (the provider asks for a wait of {failure.retry_after:.0f}s)" * (failure.retry_after > 0)
                raise Failure(failure.message + asked) from None
        await asyncio.sleep(wait)


def _openai_route(secrets: SecretSource) -> Route:
    from agentsd.models.openai_route import OpenAIRoute

    return OpenAIRoute(secrets)


def _litellm_route(secrets: SecretSource) -> Route:
    from agentsd.models.litellm_route import LitellmRoute

    return LitellmRoute(secrets)


def _whole(request: ModelRequest) -> ModelRequest:
    start = int(bool(request.messages) and request.messages[0]["role"] == "system")
    earlier = [message for run in request.earlier for message in run]
    return replace(request, messages=[*request.messages[:start], *earlier, *request.messages[start:]], earlier=[])
