"""Turns the events of a run into a Test that replays it."""

import re
from collections.abc import Sequence

from agentsd.compiler.catalog import ASK
from agentsd.contracts import events
from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.contracts.events import Event
from agentsd.contracts.runs import Run
from agentsd.contracts.values import JsonObject, parse
from agentsd.engines.hosting import HOST
from agentsd.manifests import yaml, yaml_writing
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.files import MAX_FILE_BYTES

_TURN = re.compile(r"(turn\d+)?(~repair)?(#\d+)?$")
_STATUSES = ("succeeded", "failed", "waiting")


def as_test(run: Run, happened: Sequence[Event], name: str) -> JsonObject:
    """Each model call and each tool call gets its recorded answer, which fits that very prompt or those arguments."""
    task = happened[0].payload
    if run.agent == HOST:
        raise Conflict(f"the run {run.id} is the host's, and a test is of one of the project's agents")
    if run.status not in _STATUSES or run.id != run.root or run.tool or run.dry_run or task.get("attachments"):
        raise Conflict(
            f"the run {run.id} cannot become a test: that takes a real top run of a skill or a message, with no "
            "attachment, that has succeeded, has failed or waits"
        )
    recording = _Recording()
    for event in happened:
        recording.take(event)
    start = {"skill": run.skill, **task, "thread": run.thread, "user": run.user}
    outcome = {"output": run.output} if run.status == "succeeded" else {"status": run.status, "error": run.error}
    stubs = [stub for stub in recording.stubs if stub.keys() & {"result", "error"}]
    replies = [reply for reply in recording.replies if reply.keys() & {"say", "calls", "error"}] + recording.cached
    script = {"replies": replies, "stubs": stubs, "decisions": recording.decisions}
    expect = {key: it for key, it in outcome.items() if it is not None or key == "output"}
    return {
        "kind": "Test",
        "name": name,
        "agent": run.agent,
        **{key: value for key, value in start.items() if value is not None},
        "run": {"id": run.id, "started_at": run.created_at.isoformat()},
        **{key: value for key, value in script.items() if value},
        "expect": expect | {"denied": sorted(recording.denied)},
    }


def as_file(test: JsonObject) -> str:
    """One that the project could not read back would stop every `plan` and `apply`, so it is refused here."""
    text = yaml_writing.write(test)
    if (size := len(text.encode())) > MAX_FILE_BYTES:
        raise Conflict(f"this run is too large for a test: it takes {size:,} bytes, and a file may have 1 MiB")
    try:
        yaml.parse(test["name"], text)
    except ProjectError as error:
        raise Conflict(f"this run is too large for a test: {error.diagnostics[0].message}") from None
    return text


class _Recording:
    def __init__(self) -> None:
        self.replies: list[JsonObject] = []
        self.cached: list[JsonObject] = []
        """Replies from the cache. Their prompts are not on record, so they must come after those that fit only one."""
        self.stubs: list[JsonObject] = []
        self.decisions: list[str] = []
        self.denied: list[str] = []
        self._open: dict[tuple[str | None, str], JsonObject] = {}
        """The calls that have begun. One that a crash cut short and that was made again counts once."""
        self._slots: set[str] = set()
        """Those of the cache that a replay will have filled by now."""
        self._openings: dict[tuple[str | None, str], JsonObject] = {}

    def take(self, event: Event) -> None:
        key, facts = (event.run, event.position or ""), event.data
        match event.type:
            case _ if "~inner-" in key[1]:  # the calls that a tool made are behind its stub
                pass
            case events.MODEL_STARTED if "~model" not in key[1]:  # a tool's own model calls are behind its stub
                self._ask(key, event.payload)
            case events.TOOL_STARTED:
                self._begin(key, self.stubs, {"tool": facts["tool"], "with": event.payload})
            case events.TOOL_ADMITTED if facts["tool"].startswith("agent.") and event.payload["background"]:
                # What it starts is a run of its own, so only that run's id is kept.
                self._begin((event.run, f"{key[1]}/run"), self.stubs, {"tool": facts["tool"], "with": event.payload})
            case events.CHILD_FINISHED if key in self._open:
                self._open.pop(key)["result"] = event.payload
            case events.TOOL_CHECKED:
                self._open[event.run, key[1].partition("~gate")[0] + "~cache"] = {
                    "tool": facts["tool"],
                    "with": event.payload,
                }
            case events.CACHE_SET:
                self._slots.add(facts["key"])
            case events.CACHE_HIT:
                self._hit(key, event)
            case events.TOOL_FINISHED:
                self._open.pop(key)["result"] = event.payload
            case events.MODEL_FINISHED if key in self._open:
                self._open.pop(key).update(_said(event.payload, facts["finish_reason"]))
            case events.TOOL_FAILED | events.MODEL_FAILED if key in self._open:
                self._open.pop(key).update(_failure(facts))
            case events.TOOL_DENIED:
                self.denied.append(facts["tool"])
            case events.WAIT_STARTED if facts["tool"] == ASK:
                self._begin(key, self.stubs, {"tool": ASK, "with": event.payload})
            case events.WAIT_ANSWERED if facts["decision"] == "answer":
                self._open.pop(key)["result"] = event.payload["text"]
            case events.WAIT_ANSWERED:
                self.decisions.append(facts["decision"])
            case events.RUN_REOPENED if event.run == event.root:
                raise Conflict(f"the run {event.run} was resumed after it had failed, so it cannot be replayed as one")

    def _begin(self, key: tuple[str | None, str], script: list[JsonObject], entry: JsonObject) -> None:
        if key not in self._open:
            self._open[key] = entry
            script.append(entry)

    def _ask(self, key: tuple[str | None, str], asked: JsonObject | None) -> None:
        """Later turns fit the prompt that their conversation began with. Instructions are pinned once."""
        conversation = key[0], _TURN.sub("", key[1], 1)
        known = any(it["system"] == asked["system"] for it in self._openings.values()) if asked else True
        opening = self._openings.setdefault(conversation, asked or {})
        pinned = {} if known else {"instructions": opening["system"]}
        self._begin(key, self.replies, {"prompt": opening["prompt"], **pinned})

    def _hit(self, key: tuple[str | None, str], event: Event) -> None:
        call, slot = self._open.pop(key, None), event.data.get("slot")
        if slot in self._slots:
            return
        if slot:
            self._slots.add(slot)
        if call is None:
            self.cached.append({"say": event.payload})
        else:
            self.stubs.append(call | {"result": event.payload})


def _said(message: JsonObject, finish_reason: str) -> JsonObject:
    calls = [
        {"tool": it["function"]["name"], "with": _arguments(it["function"])} for it in message.get("tool_calls", ())
    ]
    said = {"say": message.get("content"), "calls": calls, "cut_off": finish_reason == "length"}
    return ({} if calls else {"say": ""}) | {key: value for key, value in said.items() if value}


def _arguments(function: JsonObject) -> JsonObject:
    """A call with unreadable arguments reached no tool. Nor does one with these, which no schema allows."""
    try:
        arguments = parse(function["arguments"].strip() or "{}")
    except InvalidInput:
        arguments = None
    return arguments if isinstance(arguments, dict) else {"(unreadable)": function["arguments"]}


def _failure(facts: JsonObject) -> JsonObject:
    """The engine will again put its own words before those of an unknown outcome."""
    if facts["fault"] == "unknown":
        return {"error": facts["error"].partition(": ")[2], "unknown": True}
    return {"error": facts["error"]} | ({"final": True} if facts["fault"] == "invalid" else {})
