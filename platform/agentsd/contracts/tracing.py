"""The headers that follow a request into the calls that its run makes."""

from collections.abc import Mapping

HEADERS = ("traceparent", "tracestate", "x-request-id", "x-trace-id", "x-correlation-id")


def incoming(headers: Mapping[str, str]) -> dict[str, str]:
    """Those of a request's headers that its run keeps. Their names are lowercase."""
    return {name: headers[name] for name in HEADERS if name in headers}


def outgoing(trace: Mapping[str, str], root: str, run_id: str, key: str) -> dict[str, str]:
    """The headers for the call that a run records under `key`."""
    return dict(trace)
