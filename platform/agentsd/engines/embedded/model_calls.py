"""Makes one call of a model, and records its reply and its cost."""

from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import ModelReply, ModelRequest
from agentsd.contracts.values import JsonObject, decode, encode
from agentsd.engines.embedded.alarms import OutOfTime
from agentsd.engines.embedded.run import ActiveRun
from agentsd.manifests.model import Model
from agentsd.runtime.effects import Failed, ModelCall
from agentsd.store.memory import ReadThread


class ModelCalls:
    def __init__(self, run: ActiveRun) -> None:
        self._run = run
        self._earlier: list[JsonObject] | None = None

    async def make(self, key: str, call: ModelCall) -> ModelReply | Failed:
        run, services = self._run, self._run.services
        try:
            models = services.gateway.choose(call.model, run.deployment.revision.models)
            system = [{"role": "system", "content": call.system}] if call.system.strip() else []
            earlier = await self._thread() if call.on_thread else []
            if services.traffic.closed:
                await services.traffic.halt()
            if run.time_left(call.deadline) <= 0:
                raise Failure(*run.out_of_time(call.deadline))
            if refusal := run.meter.start_model():
                raise Failure(refusal, Fault.BUDGET)
            # Later turns add only what is already recorded: replies, and the results of tools.
            prompt = encode([*system, *call.messages]) if call.messages[-1]["role"] == "user" else None
            run.record(events.MODEL_STARTED, key, encode({"model": models[0].model}), prompt)
            services.store.flush()
            messages = [*system, *earlier, *call.messages]
            request = ModelRequest(messages=messages, tools=call.tools, schema=call.schema, params=call.params)
            reply = await self._complete(key, models, request, call)
        except Failure as failure:
            return run.record_failure(events.MODEL_FAILED, key, failure.message, failure.fault)
        run.meter.finish_model(reply.usage)
        message = services.secrets.encode(reply.message)
        facts = {"model": reply.model, "finish_reason": reply.finish_reason, "usage": reply.usage}
        run.record(events.MODEL_FINISHED, key, encode(facts), message)
        services.store.flush()
        return replace(reply, message=decode(message))

    async def _complete(
        self, key: str, models: tuple[Model, ...], request: ModelRequest, call: ModelCall
    ) -> ModelReply:
        run, services = self._run, self._run.services

        def emit(text: str) -> None:
            run.record(events.MODEL_DELTA, key, None, encode(text))
            services.store.flush()

        feed = services.secrets.stream(emit) if run.history.origin.stream else None
        services.traffic.calls += 1
        try:
            completion = services.gateway.complete(models, request, feed)
            reply = await services.traffic.alarms.within(run.time_left(call.deadline), completion)
        except OutOfTime:
            raise Failure(*run.out_of_time(call.deadline)) from None
        finally:
            services.traffic.calls -= 1
        if feed:
            feed(None)
        return reply

    async def _thread(self) -> list[JsonObject]:
        history = self._run.history
        if self._earlier is None:
            assert history.origin.thread is not None
            runs = await self._run.services.store.ask(ReadThread(history.identity, history.origin.thread, history.id))
            self._earlier = [message for messages in runs for message in messages]
        return self._earlier
