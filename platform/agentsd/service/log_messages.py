"""What each event says in the log. Only a tool's own lines show a payload."""

from agentsd.contracts import events
from agentsd.contracts.events import Event
from agentsd.contracts.money import dollars
from agentsd.contracts.values import JsonObject, as_text


def message_of(event: Event) -> str:
    data, place = event.data, event.position
    match event.type:
        case events.LOG:
            return f"{data.get('tool') or data.get('logger')}: {as_text(event.payload)}"
        case events.RUN_QUEUED:
            return f"run queued: {_facts(data, 'skill', 'trigger', 'parent', 'revision')}"
        case events.RUN_SUCCEEDED:
            return f"run succeeded after {data.get('worked', 0):g}s of work{_spent(data)}"
        case events.RUN_FAILED:
            return f"run failed: {data.get('error')}"
        case events.RUN_CANCELLED:
            return f"run {data.get('error') or 'cancelled'}"
        case events.RUN_RELEASED:
            return "run interrupted, and left for another process to resume"
        case events.RUN_STARTED | events.RUN_CLAIMED | events.RUN_WAITING | events.RUN_REOPENED:
            return event.type.replace(".", " ")
        case events.STEP_STARTED | events.STEP_FINISHED | events.STEP_SKIPPED:
            return f"step {place} {event.type.removeprefix('step.')}"
        case events.STEP_FAILED:
            return f"step {place} failed{', and the run goes on' * bool(data.get('tolerated'))}: {data['error']}"
        case events.STEP_RETRYING:
            step = (place or "").rpartition("~")[0]
            return f"step {step} gets attempt {data['attempt']} in {data['pause']:g}s, after: {data['error']}"
        case events.TOOL_STARTED | events.TOOL_FINISHED:
            return f"{data['tool']} {event.type.removeprefix('tool.')} at {place}"
        case events.TOOL_DENIED:
            return str(data["error"])
        case events.TOOL_FAILED:
            return f"{data['tool']} failed: {data['error']}"
        case events.MODEL_STARTED | events.MODEL_FINISHED:
            return f"{data['model']} {event.type.removeprefix('model.')} at {place}{_spent(data)}"
        case events.MODEL_FAILED:
            return f"a model call failed: {data['error']}"
        case events.MODEL_HEALTH | events.TOOLSET_HEALTH | events.EMBEDDING_HEALTH | events.ENGINE_HEALTH:
            return f"{event.type.removesuffix('.health')} {data['name']} is {data['state']}: {data['reason']}"
        case events.STORE_HEALTH:
            return f"store is {data['state']}: {data['reason']}"
        case events.WAIT_STARTED:
            return waiting_for(data)
        case events.TRIGGER_FIRED | events.TRIGGER_SKIPPED | events.TRIGGER_FAILED:
            reason = f": {why}" if (why := data.get("reason") or data.get("cause")) else ""
            return f"trigger {data['trigger']} {event.type.removeprefix('trigger.')}{reason}"
        case events.TRIGGER_PAUSED | events.TRIGGER_RESUMED:
            return _change(event, "trigger")
        case events.SCHEDULE_CREATED | events.SCHEDULE_DELETED:
            return _change(event, "id")
        case events.TOKEN_CREATED | events.TOKEN_REVOKED:
            return _change(event, "name")
        case events.EMITTED:
            return _change(event, "channel")
        case events.ALERT_SENT:
            return f"alert sent to {data['receiver']}: {data.get('occasion')}"
        case events.ALERT_FAILED:
            fate = "will be sent again" if data["retrying"] else "was dropped"
            return f"an alert to {data['receiver']} {fate}, because {data['reason']}"
        case events.REVISION_APPLIED:
            return f"revision {data['number']} applied by {data['applied_by']} ({data['how']}): {data['summary']}"
        case events.RELOAD_CHANGED:
            return f"reload {data['state']}: {data['reason'] or 'the files match the revision'}"
    return ": ".join(filter(None, (event.type.replace(".", " "), _facts(data, *data))))


def waiting_for(terms: JsonObject) -> str:
    match terms["kind"]:
        case "approval":
            return f"waiting for approval of {terms['tool']}"
        case "question":
            return "waiting for an answer"
        case "unknown":
            return f"waiting for `resume --retry` or `--skip`: {terms['reason']}"
        case "sleep":
            return f"sleeping {terms['reason'] or ''}".rstrip()
    return f"waiting ({terms['kind']})"


def _change(event: Event, naming: str) -> str:
    """Such as: token ci revoked by ada."""
    thing, _, verb = event.type.partition(".")
    return f"{thing} {event.data.get(naming)} {verb} {_facts(event.data, 'by')}".rstrip()


def _facts(data: JsonObject, *keys: str) -> str:
    return ", ".join(f"{key.replace('_', ' ')} {as_text(data[key])}" for key in keys if data.get(key) is not None)


def _spent(data: JsonObject) -> str:
    usage = data.get("usage", {})
    tokens = usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
    return f", {tokens:,} tokens" * bool(tokens) + (f", {dollars(usage['usd'])}" if usage.get("usd") else "")
