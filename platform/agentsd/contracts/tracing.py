"""The headers that follow a request into the calls that its run makes, and the ids of its spans."""

import os
import re
from collections.abc import Mapping
from hashlib import blake2b
from typing import NamedTuple

REQUEST_IDS = ("x-request-id", "x-trace-id", "x-correlation-id")
HEADERS = ("traceparent", "tracestate", *REQUEST_IDS)

# W3C Trace Context: no id is all zeros, and only a later version may have more fields.
_TRACEPARENT = re.compile(
    r"(?!ff)(?:00(?!.{54})|(?!00)[0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(?:-.*)?"
)
_TRACESTATE = re.compile(r"[!-~][ -~]{0,511}")
_REQUEST_ID = re.compile(r"[!-~][ -~]{0,255}")


class Parent(NamedTuple):
    """Where a run's spans belong. Ids are in hex."""

    trace_id: str
    span_id: str | None
    """The caller's span, if it sent one."""
    flags: str


def incoming(headers: Mapping[str, str]) -> dict[str, str]:
    """Those of a request's headers that its run keeps. Their names are lowercase.

    One that is malformed or too long is left out: tracing is no reason to refuse a request.
    """
    if not any(map(headers.__contains__, HEADERS)):
        return {}
    kept = {name: headers[name].strip() for name in REQUEST_IDS if _REQUEST_ID.fullmatch(headers.get(name, ""))}
    if found := _TRACEPARENT.fullmatch(headers.get("traceparent", "")):
        kept["traceparent"] = "-".join(("00", *found.groups()))
        if _TRACESTATE.fullmatch(headers.get("tracestate", "")):
            kept["tracestate"] = headers["tracestate"].strip()
    return kept


def outgoing(trace: Mapping[str, str], root: str, run_id: str, key: str) -> dict[str, str]:
    """The headers for the call that a run records under `key`.

    Unless spans are exported, the caller's `traceparent` passes unchanged, or it would name a span that nobody has.
    """
    if not is_exported():
        return dict(trace)
    parent = parent_of(trace, root)
    return {**trace, "traceparent": f"00-{parent.trace_id}-{span_id(run_id, key)}-{parent.flags}"}


def parent_of(trace: Mapping[str, str], root: str) -> Parent:
    """The trace that a run came with, or else one that is named after the run at its top."""
    if found := _TRACEPARENT.fullmatch(trace.get("traceparent", "")):
        return Parent(*found.groups())
    return Parent(blake2b(root.encode(), digest_size=16).hexdigest(), None, "01")


def span_id(run_id: str, key: str = "") -> str:
    """That of a call or, with no key, of the run itself. It is the same in every process and after any crash."""
    return blake2b(f"{run_id} {key}".encode(), digest_size=8).hexdigest()


def is_exported() -> bool:
    """Whether OpenTelemetry's standard variables ask for spans."""
    setting = os.environ.get
    endpoint = setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or setting("OTEL_EXPORTER_OTLP_ENDPOINT")
    exporter = setting("OTEL_TRACES_EXPORTER") or ("otlp" if endpoint else "none")
    return exporter.lower() != "none" and setting("OTEL_SDK_DISABLED", "").lower() != "true"
