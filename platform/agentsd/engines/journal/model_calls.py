"""Makes one call of a model: its cost reserved first, and its reply recorded."""

from collections.abc import Sequence

from msgspec.structs import asdict, replace

from agentsd.contracts import events
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import Capability, ModelReply, ModelRequest, Usage
from agentsd.contracts.values import JsonObject, decode, encode
from agentsd.engines.journal.alarms import OutOfTime
from agentsd.engines.journal.run import ActiveRun
from agentsd.engines.journal.spending import Reservation
from agentsd.manifests.model import Model
from agentsd.runtime.effects import Failed, ModelCall
from agentsd.runtime.history import exchanges
from agentsd.store.memory import ReadThread


class ModelCalls:
    def __init__(self, run: ActiveRun) -> None:
        self._run = run
        self._earlier: list[list[JsonObject]] | None = None
        self._briefings: dict[str, str] = {}

    async def make(self, key: str, call: ModelCall) -> ModelReply | Failed:
        run, services = self._run, self._run.services
        try:
            capability: Capability = "vision" if call.has_images else "chat"
            models = services.gateway.choose(call.model, run.deployment.revision.models, capability)
            request = await self._request(key, call)
            quote = await services.gateway.quote(models, request)
            run.check_time(call.deadline)
            current = services.deployments.known or await services.deployments.current()
            reservation = await run.in_time(call.deadline, run.spending.reserve(current, quote))
        except Failure as failure:
            return run.record_failure(events.MODEL_FAILED, key, failure.message, failure.fault)
        usage = None
        try:
            reply = await self._complete(key, models, request, call, reservation)
            usage = reply.usage
        except Failure as failure:
            usage = None if failure.fault in (Fault.TIMEOUT, Fault.BUDGET) else Usage()
            facts: JsonObject = {"model": models[0].model} | ({} if usage is None else {"usage": usage})
            return run.record_failure(events.MODEL_FAILED, key, failure.message, failure.fault, **facts)
        finally:
            run.spending.settle(reservation, usage)
        if reply.finish_reason == "length" and (tightest := reservation.fit.tightest):
            return run.record_failure(
                events.MODEL_FAILED, key, tightest.refusal, Fault.BUDGET, model=reply.model, usage=usage
            )
        facts = asdict(reply)
        message = services.secrets.encode(facts.pop("message"))
        run.record(events.MODEL_FINISHED, key, encode(facts), message)
        services.store.flush()
        return replace(reply, message=decode(message))

    async def _request(self, key: str, call: ModelCall) -> ModelRequest:
        history = self._run.history
        if call.on_thread and self._earlier is None:
            if history.origin.thread is None or history.task.opens_thread:
                self._earlier = exchanges(history.task.history)
            else:
                self._earlier = await self._run.services.store.ask(
                    ReadThread(history.identity, history.origin.thread, history.origin.user, history.id)
                )
        instructions = (
            f"{call.system}\n\n{brief}".lstrip() if (brief := await self._briefing(key, call)) else call.system
        )
        system = [{"role": "system", "content": instructions}] if instructions.strip() else []
        return ModelRequest(
            messages=[*system, *call.messages],
            earlier=self._earlier if call.on_thread and self._earlier else [],
            tools=call.tools,
            schema=call.schema,
            params=call.params,
            headers=self._run.trace(key),
        )

    async def _briefing(self, key: str, call: ModelCall) -> str:
        """It stays the same through a conversation, so that the provider's prompt cache holds."""
        run, origin = self._run, self._run.history.origin
        agent = run.deployment.revision.agents[origin.agent]
        if agent.memory is None:
            return ""
        if call.opening not in self._briefings:
            from agentsd.memory.briefing import briefing

            asking = briefing(
                run.services.supplies, agent, run.history.identity, origin.user, call.opening, run.spender(key)
            )
            self._briefings[call.opening] = await run.in_time(call.deadline, asking)
        return self._briefings[call.opening]

    async def _complete(
        self, key: str, models: Sequence[Model], request: ModelRequest, call: ModelCall, reservation: Reservation
    ) -> ModelReply:
        run, services = self._run, self._run.services

        def emit(text: str) -> None:
            run.record(events.MODEL_DELTA, key, None, encode(text))
            services.store.flush()

        if run.flow.closed:
            await run.flow.halt()
        prompt = None if call.prompt is None else encode({"system": call.system, "prompt": call.prompt})
        facts = {"model": models[0].model, "at_least": reservation.at_least}
        run.record(events.MODEL_STARTED, key, encode(facts), prompt)
        if reservation.fit.tightest:
            request = replace(request, max_output=reservation.fit.output_tokens)
        feed = services.secrets.stream(emit) if run.history.origin.stream else None
        run.flow.calls += 1
        try:
            await services.store.committed()
            with services.traffic.calling():
                completion = services.gateway.complete(models, request, feed)
                reply = await services.alarms.within(run.time_left(call.deadline), completion)
        except OutOfTime:
            raise Failure(*run.out_of_time(call.deadline)) from None
        finally:
            run.flow.call_ended()
        if feed:
            feed(None)
        return reply
