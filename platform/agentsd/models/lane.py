"""The calls to one model at one address: their queue, their retries, and what they have learned about it."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import NamedTuple, TypeVar

from agentsd.contracts.errors import Fault
from agentsd.contracts.models import ModelRequest
from agentsd.contracts.values import JsonObject, well_formed
from agentsd.manifests.model import Model
from agentsd.models import ollama
from agentsd.models.breaker import Breaker
from agentsd.models.fitting import Fitted, fit
from agentsd.models.limits import Limits, limits
from agentsd.models.prices import Listing
from agentsd.models.reply import Assembly
from agentsd.models.request import chat_body
from agentsd.models.routes import Overflow, Resting, Route, Transient

_T = TypeVar("_T")
_BACKOFFS = (0.25, 0.75)
_LONGEST_WAIT = 60.0
_LONGEST_WAIT_WITH_FALLBACK = 2.0
_LONGEST_HOLD = 300.0
_REFITS = 6
# One unusually dense prompt can teach too small a window, so the lesson does not last.
_LESSON_LIFETIME = 3600.0


class Call:
    """One request, on its way through a model and its fallbacks."""

    def __init__(self, on_text: Callable[[str], None] | None = None) -> None:
        self.on_text = on_text
        self.spoken = False
        """Once text has been passed on, any other attempt would repeat it."""
        self.last_resort = True


class Answer(NamedTuple):
    model: Model
    assembly: Assembly
    seconds: float
    dropped: int


class _Lesson(NamedTuple):
    """What fitted after the provider had said that the context window was exceeded."""

    room: int
    window: int | None
    expires: float


class Lane:
    def __init__(self, listing: Listing, breaker: Breaker) -> None:
        self.listing = listing
        self.needs_responses = listing.rates.get("mode") == "responses"
        """Whether OpenAI takes its calls only through the Responses API."""
        self._breaker = breaker
        self._slots: dict[tuple[str, int], asyncio.Semaphore] = {}
        self._held_until: dict[str | None, float] = {}  # by secret, since each key has its own rate limit
        self._lesson: _Lesson | None = None
        self._ollama_name: str | None = None

    def limits(self, model: Model, request: ModelRequest) -> Limits:
        lesson = self._lesson
        if lesson is None or lesson.expires < time.monotonic():
            return limits(model, self.listing, request)
        known = limits(model, self.listing, request, lesson.window)
        return known._replace(room=min(lesson.room, known.room or lesson.room))

    async def chat(self, route: Route, model: Model, request: ModelRequest, call: Call) -> Answer:
        async with self._turn(model, call) as deadline:
            return await self._fit_and_send(route, await self._named(model), request, call, deadline)

    async def perform(self, model: Model, call: Call, attempt: Callable[[], Awaitable[_T]]) -> _T:
        """A call that is not a chat."""
        async with self._turn(model, call) as deadline:
            return await self._send(model, call, deadline, attempt)

    @asynccontextmanager
    async def _turn(self, model: Model, call: Call) -> AsyncIterator[float]:
        """Queue for the model, and give the time by which it must have answered."""
        if not call.last_resort:
            self._breaker.check()
        if (queue := (model.name, model.concurrency)) not in self._slots:
            self._slots[queue] = asyncio.Semaphore(model.concurrency)
        async with self._slots[queue], self._breaker.guard(last_resort=call.last_resort):
            try:
                async with asyncio.timeout(model.timeout):
                    yield time.monotonic() + model.timeout
            except TimeoutError:
                raise Transient(f"no complete answer within {model.timeout:g}s", fault=Fault.TIMEOUT) from None

    async def _named(self, model: Model) -> Model:
        if model.model != ollama.ANY or not model.base_url:
            return model
        self._ollama_name = self._ollama_name or await ollama.installed_name(model.base_url)
        return model.model_copy(update={"model": f"ollama_chat/{self._ollama_name}"})

    async def _fit_and_send(
        self, route: Route, model: Model, request: ModelRequest, call: Call, deadline: float
    ) -> Answer:
        """Send what should fit, and less each time that the provider says it does not."""
        refits, lesson = 0, None
        known = self.limits(model, request)
        fitted = fit(request, known.room)
        while True:
            body = chat_body(model, self.listing, request, fitted.messages, known.cap, stream=bool(call.on_text))
            attempt = partial(_attempt, route, model, body, request, call)
            try:
                assembly, seconds = await self._send(model, call, deadline, attempt)
            except Overflow as overflow:
                refused, cap = fitted, known.cap
                known = limits(model, self.listing, request, overflow.window)
                room = _smaller_room(refused, known.room if overflow.window else None)
                fitted, refits = fit(request, room), refits + 1
                if call.spoken or refits > _REFITS or (fitted.tokens >= refused.tokens and known.cap == cap):
                    raise
                lesson = _Lesson(room, overflow.window, time.monotonic() + _LESSON_LIFETIME)
            else:
                self._lesson = lesson or self._lesson
                return Answer(model, assembly, seconds, fitted.dropped)

    async def _send(self, model: Model, call: Call, deadline: float, attempt: Callable[[], Awaitable[_T]]) -> _T:
        """Attempt the call until it succeeds, or until another attempt would repeat text or come too late."""
        backoffs = iter(_BACKOFFS)
        failure = Transient("an earlier call was turned away", outage=False)
        ready = 0.0
        while True:
            while (wait := max(ready, held := self._held_until.get(model.secret, 0)) - time.monotonic()) > 0:
                patience = _LONGEST_WAIT if call.last_resort else _LONGEST_WAIT_WITH_FALLBACK
                if wait > min(patience, deadline - time.monotonic()):
                    if held < ready:
                        raise failure
                    asked = f"{failure.message} (the provider asks for a wait of {wait:.0f}s)"
                    raise Resting(asked, outage=failure.outage)
                await asyncio.sleep(wait)
            try:
                return await attempt()
            except Transient as error:
                failure, now = error, time.monotonic()
                hold = now + min(error.retry_after, _LONGEST_HOLD)
                self._held_until[model.secret] = max(hold, self._held_until.get(model.secret, 0))
                backoff = next(backoffs, None)
                if call.spoken or backoff is None:
                    raise
                ready = now + backoff * random.uniform(0.5, 1)


async def _attempt(
    route: Route, model: Model, body: JsonObject, request: ModelRequest, call: Call
) -> tuple[Assembly, float]:
    assembly, started = Assembly(), time.monotonic()
    async with aclosing(route.send(model, body, request.headers)) as chunks:
        async for chunk in chunks:
            if (text := assembly.add(chunk)) and call.on_text:
                call.spoken = True
                call.on_text(well_formed(text))
    assembly.finish_reason()
    return assembly, time.monotonic() - started


def _smaller_room(refused: Fitted, stated_room: int | None) -> int:
    """Where the provider's own figure does not explain the refusal, the estimate was too low for this text."""
    if stated_room is None:
        return refused.tokens // 2
    return stated_room if stated_room < refused.tokens else refused.tokens * 2 // 3
