"""Makes one call of a tool: through the gate, with its intent on disk first, and its outcome recorded."""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from functools import partial

from agentsd.compiler.catalog import is_intrinsic
from agentsd.contracts import events
from agentsd.contracts.durations import format_duration
from agentsd.contracts.errors import AgentsdError, Failure, Fault
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import Json, JsonObject, decode, encode
from agentsd.engines.deployments import Deployment
from agentsd.engines.journal.alarms import OutOfTime
from agentsd.engines.journal.previews import is_left_out, preview
from agentsd.engines.journal.run import ActiveRun
from agentsd.runtime.effects import Failed, Held, ToolCall
from agentsd.store.uses import Use
from agentsd.tools.context import Caller, Context
from agentsd.tools.gate import Clearance
from agentsd.tools.tool import Tool

_log = logging.getLogger("agentsd.tools")

MAX_RESULT_BYTES = 32 << 20
_MASKED_IN_PLACE = 256 << 10
_QUARANTINE_AFTER = 2
_GIVE_UP_AFTER = 4


async def call_tool(run: ActiveRun, key: str, call: ToolCall) -> Json | Failed | Held:
    services = run.services
    crashes = run.history.begun.pop(key, 0) if run.history.begun else 0
    try:
        if crashes:
            _check_repeatable(run, call, crashes)
        if services.places is not None and call.offered and not is_intrinsic(call.tool):
            await _reach_its_place(run, key, call)
        tool = run.deployment.toolbox.ready.get(call.tool)
        if tool is None and call.offered and not is_intrinsic(call.tool):
            tool = await _load(run, key, call)
        caller = run.caller
        if services.files is not None and tool is not None:
            caller, tool = await services.files.prepare(run, tool, call.arguments)
        current = services.deployments.known or await services.deployments.current()
        if run.flow.closed and not call.inner:
            await run.flow.halt()
        context = _admit(run, caller, key, call, tool, current)
        dry = run.history.origin.rehearsal == "dry"
        if dry and not call.check_only and is_left_out(context.gate.spec):
            if refusal := run.meter.take_step(tool=True):
                raise Failure(refusal, Fault.BUDGET)
            return preview(run, key, context)
        if (expires := context.clearance.approval_expires) and not call.approved:
            run.record(
                events.TOOL_HELD, key, encode({"tool": call.tool, "expires": expires}), encode(context.arguments)
            )
            return Held(context.arguments, expires)
        if tool is None or call.check_only:
            if not call.check_only:
                await _use_allowances(run, call, context)
            passed = events.TOOL_CHECKED if call.check_only else events.TOOL_ADMITTED
            run.record(passed, key, context.clearance.record, encode(context.arguments))
            return context.arguments
        run.check_time(call.deadline)
        if crashes or tool.turn or context.clearance.allowances or run.spending.counts_tools(current):
            return await _queue_and_make(run, caller, key, call, tool, context, crashes)
        if refusal := run.meter.take_step(tool=True):
            raise Failure(refusal, Fault.BUDGET)
        return await _make(run, key, call, tool, context, current)
    except Failure as failure:
        if failure.fault is not Fault.DENIED:
            return run.record_failure(events.TOOL_FAILED, key, failure.message, failure.fault, tool=call.tool)
        facts = {"tool": call.tool, "revision": run.deployment.number}
        return run.record_failure(events.TOOL_DENIED, key, failure.message, failure.fault, call.arguments, **facts)


async def _queue_and_make(
    run: ActiveRun, caller: Caller, key: str, call: ToolCall, tool: Tool, context: Context, crashes: int
) -> Json:
    """A call that may have to wait: for its Toolset, for quarantine or, if it is new, for its budgets and limits."""
    services = run.services
    async with AsyncExitStack() as stack:
        if tool.turn:
            await run.in_time(call.deadline, stack.enter_async_context(tool.turn()))
        if crashes >= _QUARANTINE_AFTER:
            await stack.enter_async_context(services.quarantine)
        elif not crashes:
            reserving = run.spending.reserve(await services.deployments.current(), None)
            stack.callback(run.spending.settle, await run.in_time(call.deadline, reserving), None)
        if run.flow.closed and not call.inner:
            await run.flow.halt()
        run.flow.calls += 1  # once a limit is used, a drain must let the call be made
        stack.callback(run.flow.call_ended)
        try:
            if not crashes:
                await _use_allowances(run, call, context)
            context = _admit(run, caller, key, call, tool, current := await services.deployments.current())
            _check_still_free(call, context.clearance)
            run.check_time(call.deadline)
        except Failure:
            if not crashes:
                run.meter.return_tool_step()
            raise
        result = await _make(run, key, call, tool, context, current)
        if crashes:
            await services.store.committed()  # before the next suspect has its turn
        return result


def _check_still_free(call: ToolCall, clearance: Clearance) -> None:
    if clearance.approval_expires and not call.approved:
        raise Failure(f"{call.tool} is denied: while it was queued, it came to need approval", Fault.DENIED)


def _check_repeatable(run: ActiveRun, call: ToolCall, crashes: int) -> None:
    if run.deployment.catalog[call.tool].effect == "write":
        raise _unknown(call.tool, "the process stopped during the call")
    if crashes >= _GIVE_UP_AFTER:
        raise Failure(f"the process died {crashes} times while {call.tool} was running", Fault.INVALID)


def _unknown(tool: str, reason: str) -> Failure:
    return Failure(f"{tool} may or may not have taken effect: {reason}", Fault.UNKNOWN)


async def _reach_its_place(run: ActiveRun, key: str, call: ToolCall) -> None:
    place = run.elsewhere(call.tool)
    if place is not None and run.deployment.gate(run.lineage, call.tool, run.deployment).possible:
        if call.inner:
            raise Failure(
                f"{call.tool} runs on another machine than the tool that calls it; make it a step", Fault.INVALID
            )
        await run.move(place, key, call.deadline)


async def _load(run: ActiveRun, key: str, call: ToolCall) -> Tool:
    """No code is loaded for an agent that may not call it. Loading runs that code, which may end the process."""
    gate = run.deployment.gate(run.lineage, call.tool, run.deployment)
    if not gate.possible:
        gate.clear(call.arguments)
    if (crashes := run.history.loading.pop(key, 0)) >= _GIVE_UP_AFTER:
        raise Failure(f"the process died {crashes} times while the code of {call.tool} was loading", Fault.INVALID)

    def announce() -> Awaitable[None]:
        run.record(events.TOOL_LOADING, key, gate.label)
        return run.services.store.committed()

    return await run.deployment.toolbox.load(call.tool, announce)


def only_reads(spec: ToolSpec) -> bool:
    """A skill counts, since each of its own calls is checked."""
    return spec.effect == "read" or spec.name.startswith("skill.")


def _admit(run: ActiveRun, caller: Caller, key: str, call: ToolCall, tool: Tool | None, current: Deployment) -> Context:
    deployment = run.deployment
    gate = deployment.gate(run.lineage, call.tool, current)
    if not gate.possible:
        gate.clear(call.arguments)
    lent = run.history.origin.tools
    if not call.offered or (lent is not None and call.tool not in lent):
        raise Failure(f"{call.tool} is denied: it is not among the tools that were offered", Fault.DENIED)
    if run.history.origin.read_only and not only_reads(gate.spec):
        raise Failure(f"{call.tool} is denied: a run that an agent scheduled may only read", Fault.DENIED)

    schema = deployment.catalog.schema(call.tool)
    if problem := schema.problem(call.arguments):
        raise Failure(f"wrong arguments for {call.tool}: {problem}", Fault.INVALID)
    context = Context(run, caller, gate, call.position, key)
    arguments = schema.with_defaults(call.arguments)
    if tool and tool.resolve:
        arguments = tool.resolve(arguments, context)
    if call.approved and arguments != call.arguments:
        raise Failure(f"{call.tool} is denied: its arguments no longer lead where they did when approved", Fault.DENIED)
    context.arguments, context.clearance = arguments, gate.clear(arguments)
    if call.inner and context.clearance.approval_expires:
        raise Failure(f"{call.tool} is denied: it needs approval, which a tool cannot wait for", Fault.DENIED)
    return context


async def _use_allowances(run: ActiveRun, call: ToolCall, context: Context) -> None:
    allowances = list(context.clearance.allowances)
    if allowances and (spent := await run.services.store.ask(Use(allowances, run.history.identity))):
        limit = f"{spent.most:.0f} calls in {format_duration(spent.period)}"
        raise Failure(f"{call.tool} is denied: its limit of {limit} is used up", Fault.DENIED)


async def _make(run: ActiveRun, key: str, call: ToolCall, tool: Tool, context: Context, current: Deployment) -> Json:
    services, spec = run.services, tool.spec
    arguments = encode(context.arguments)
    run.record(events.TOOL_STARTED, key, context.clearance.record, arguments)
    run.flow.calls += 1
    try:
        await services.store.committed()
        if services.deployments.known is not current:  # a commit waits out a full disk, or a server that is down
            gate = run.deployment.gate(run.lineage, call.tool, await services.deployments.current())
            _check_still_free(call, gate.clear(context.arguments))
        if (seconds := run.time_left(call.deadline, spec.timeout)) <= 0:  # nothing was sent, so nothing is in doubt
            raise Failure(*run.out_of_time(call.deadline))
        context.time_left = partial(run.time_left, call.deadline)
        context.call_tool = partial(_call_within, run, key, call)
        # The tool gets a copy of its arguments: they share parts with other steps' results, and it may change them.
        result = await services.alarms.within(seconds + tool.grace, tool.call(decode(arguments), context))
    except OutOfTime:
        message, fault = run.out_of_time(call.deadline, spec.timeout)
        raise (_unknown(spec.name, message) if spec.effect == "write" else Failure(message, fault)) from None
    except Failure as failure:
        if failure.fault is not Fault.UNKNOWN:
            raise
        raise (_unknown(spec.name, failure.message) if spec.effect == "write" else Failure(failure.message)) from None
    except AgentsdError as error:
        raise Failure(str(error)) from None
    except Exception as error:
        _log.exception("%s raised an unexpected error", spec.name)
        raise Failure(
            f"{type(error).__name__}: {error}", Fault.UNKNOWN if spec.effect == "write" else Fault.ERROR
        ) from None
    else:
        return await _finish(run, key, context, result)
    finally:
        # With no result, its artifacts still count: one may hold the only copy of a file that it overwrote.
        for event_type, data, _ in context.recorded:
            if event_type == events.ARTIFACT_KEPT:
                run.record(event_type, key, encode(data))
                services.store.flush()
        run.flow.call_ended()


async def _call_within(run: ActiveRun, key: str, outer: ToolCall, name: str, tool: str, arguments: JsonObject) -> Json:
    catalog, outcomes, key = run.deployment.catalog, run.history.outcomes, f"{key}~inner-{name}"
    if tool not in catalog or is_intrinsic(tool):
        raise Failure(f"there is no tool {tool} that a tool can call", Fault.INVALID)
    if only_reads(catalog[outer.tool]) and not only_reads(catalog[tool]):
        raise Failure(f"{tool} is denied: the effect of {outer.tool} is `read`", Fault.DENIED)
    if key not in outcomes:
        call = ToolCall(tool, arguments, f"{outer.position}~inner-{name}", outer.deadline, inner=True)
        outcomes[key] = await asyncio.create_task(call_tool(run, key, call))  # a task has only one alarm
        await run.services.store.committed()  # the outer tool may act on it
    if isinstance(outcome := outcomes[key], Failed):
        raise Failure(outcome.message, outcome.fault)
    return outcome


async def _finish(run: ActiveRun, key: str, context: Context, result: object) -> Json:
    """The run goes on with the result as the journal has it, so it sees the same with or without a crash."""
    secrets = run.services.secrets
    try:
        if len(text := encode(result)) > MAX_RESULT_BYTES:
            raise ValueError(f"it is larger than {MAX_RESULT_BYTES >> 20} MiB")
        small = len(text) <= _MASKED_IN_PLACE
        payload = secrets.mask_json(text) if small else await asyncio.to_thread(secrets.mask_json, text)
        value = decode(payload) if small else await asyncio.to_thread(decode, payload)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        spec = context.gate.spec  # a write has happened, so only a person may have it made again
        fault = Fault.UNKNOWN if spec.effect == "write" else Fault.INVALID
        raise Failure(f"{spec.name} ran, but its result cannot be kept: {error}", fault) from None
    for event_type, data, extra in context.recorded:
        run.record(event_type, key, encode(data), secrets.encode(extra))
    context.recorded.clear()
    run.record(events.TOOL_FINISHED, key, context.gate.label, payload)
    run.services.store.flush()
    return value
