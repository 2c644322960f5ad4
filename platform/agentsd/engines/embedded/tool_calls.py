"""Makes one call of a tool: through the gate, with its intent on disk first, and its outcome recorded."""

import logging

from agentsd.compiler.catalog import is_intrinsic
from agentsd.contracts import events
from agentsd.contracts.durations import format_duration
from agentsd.contracts.errors import AgentsdError, Failure, Fault
from agentsd.contracts.tools import Tool
from agentsd.contracts.values import Json, decode, encode
from agentsd.engines.deployments import Deployment
from agentsd.engines.embedded.alarms import OutOfTime
from agentsd.engines.embedded.run import ActiveRun
from agentsd.runtime.effects import Failed, Held, ToolCall
from agentsd.store.uses import Use
from agentsd.tools.context import Context

_log = logging.getLogger("agentsd.tools")

MAX_RESULT_BYTES = 32 << 20
_QUARANTINE_AFTER = 2
_GIVE_UP_AFTER = 4


async def call_tool(run: ActiveRun, key: str, call: ToolCall) -> Json | Failed | Held:
    services, deployment = run.services, run.deployment
    crashes = run.history.begun.pop(key, 0) if run.history.begun else 0
    reservation = None
    try:
        if crashes:
            _check_repeatable(run, call, crashes)
        tool = deployment.toolbox.ready.get(call.tool)
        if tool is None and call.offered and not is_intrinsic(call.tool):
            tool = await _load(run, call)
        current = services.deployments.known or await services.deployments.current()
        if run.flow.closed:
            await run.flow.halt()
        context = _admit(run, call, tool, current)
        clearance = context.clearance
        if clearance.approval_expires and not call.approved:
            data = encode({"tool": call.tool, "expires": clearance.approval_expires})
            run.record(events.TOOL_HELD, key, data, encode(context.arguments))
            return Held(context.arguments, clearance.approval_expires)
        if tool and run.time_left(call.deadline) <= 0:
            raise Failure(*run.out_of_time(call.deadline))
        if clearance.allowances and not crashes and not call.check_only:
            await _use_allowances(run, call, context)
        if tool is None or call.check_only:
            passed = events.TOOL_CHECKED if call.check_only else events.TOOL_ADMITTED
            run.record(passed, key, clearance.record, encode(context.arguments))
            return context.arguments
        if crashes >= _QUARANTINE_AFTER:
            async with services.quarantine:
                result = await _make(run, key, call, tool, context)
                await services.store.committed()
                return result
        if not crashes and run.spending.counts_tools(current):
            reservation = await run.spending.reserve(current, None)
        elif not crashes and (refusal := run.meter.take_step(tool=True)):
            raise Failure(refusal, Fault.BUDGET)
        return await _make(run, key, call, tool, context)
    except Failure as failure:
        event_type = events.TOOL_DENIED if failure.fault is Fault.DENIED else events.TOOL_FAILED
        return run.record_failure(event_type, key, failure.message, failure.fault, tool=call.tool)
    finally:
        if reservation:
            run.spending.settle(reservation, None)


def _check_repeatable(run: ActiveRun, call: ToolCall, crashes: int) -> None:
    if run.deployment.catalog[call.tool].effect == "write":
        raise _unknown(call.tool, "the process stopped during the call")
    if crashes >= _GIVE_UP_AFTER:
        raise Failure(f"the process died {crashes} times while {call.tool} was running", Fault.INVALID)


def _unknown(tool: str, reason: str) -> Failure:
    return Failure(f"{tool} may or may not have taken effect: {reason}", Fault.UNKNOWN)


async def _load(run: ActiveRun, call: ToolCall) -> Tool:
    """No code is loaded for an agent that may not call it."""
    gate = run.deployment.gate(run.lineage, call.tool, run.deployment)
    if not gate.possible:
        gate.clear(call.arguments)
    return await run.deployment.toolbox.load(call.tool)


def _admit(run: ActiveRun, call: ToolCall, tool: Tool | None, current: Deployment) -> Context:
    deployment = run.deployment
    gate = deployment.gate(run.lineage, call.tool, current)
    if not gate.possible:
        gate.clear(call.arguments)
    lent = run.history.origin.tools
    if not call.offered or (lent is not None and call.tool not in lent):
        raise Failure(f"{call.tool} is denied: it is not among the tools that were offered", Fault.DENIED)
    schema = deployment.catalog.schema(call.tool)
    if problem := schema.problem(call.arguments):
        raise Failure(f"wrong arguments for {call.tool}: {problem}", Fault.INVALID)
    context = Context(run.caller, gate, call.position)
    arguments = schema.with_defaults(call.arguments)
    if tool and tool.resolve:
        arguments = tool.resolve(arguments, context)
    if call.approved and arguments != call.arguments:
        raise Failure(f"{call.tool} is denied: its arguments no longer lead where they did when approved", Fault.DENIED)
    context.arguments, context.clearance = arguments, gate.clear(arguments)
    return context


async def _use_allowances(run: ActiveRun, call: ToolCall, context: Context) -> None:
    if spent := await run.services.store.ask(Use(list(context.clearance.allowances), run.history.identity)):
        limit = f"{spent.most:.0f} calls in {format_duration(spent.period)}"
        raise Failure(f"{call.tool} is denied: its limit of {limit} is used up", Fault.DENIED)


async def _make(run: ActiveRun, key: str, call: ToolCall, tool: Tool, context: Context) -> Json:
    services, spec = run.services, tool.spec
    if run.flow.closed:
        await run.flow.halt()
    arguments = encode(context.arguments)
    run.record(events.TOOL_STARTED, key, context.clearance.record, arguments)
    run.flow.calls += 1
    try:
        await services.store.committed()
        # The tool gets a copy of its arguments: they share parts with other steps' results, and it may change them.
        seconds = run.time_left(call.deadline, spec.timeout)
        result = await services.alarms.within(seconds, tool.call(decode(arguments), context))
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
    finally:
        run.flow.call_ended()
    return _finish(run, key, context, result)


def _finish(run: ActiveRun, key: str, context: Context, result: object) -> Json:
    """The run goes on with the result as the journal has it, so it sees the same with or without a crash."""
    secrets = run.services.secrets
    try:
        payload = secrets.encode(result)
        if len(payload) > MAX_RESULT_BYTES:
            raise ValueError(f"it is larger than {MAX_RESULT_BYTES >> 20} MiB")
        value = decode(payload)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise Failure(f"{context.gate.spec.name} ran, but its result cannot be kept: {error}", Fault.INVALID) from None
    for event_type, data, extra in context.recorded:
        run.record(event_type, key, encode(data), secrets.encode(extra))
    run.record(events.TOOL_FINISHED, key, context.gate.label, payload)
    run.services.store.flush()
    return value
