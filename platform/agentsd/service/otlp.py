"""Hands spans to OpenTelemetry's SDK, which reads the standard `OTEL_*` variables. This needs the extra `otel`."""

import os
import threading

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from agentsd.contracts.errors import AgentsdError
from agentsd.service.spans import Span


class _GivenIds(IdGenerator):
    """A span's ids were sent out with its call, long before the SDK hears of it."""

    span: Span

    def generate_trace_id(self) -> int:
        return int(self.span.caller.trace_id, 16)

    def generate_span_id(self) -> int:
        return int(self.span.id, 16)


class Exporter:
    """Its methods block. Its provider is its own, so that of a program that embeds agentsd is left alone."""

    def __init__(self) -> None:
        self._ids = _GivenIds()
        self._lock = threading.Lock()
        name = OTELResourceDetector().detect().attributes.get(SERVICE_NAME, "agentsd")
        try:
            resource = Resource.create({SERVICE_NAME: name})
            self._provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
            self._provider.add_span_processor(BatchSpanProcessor(_destination()))
        except (ValueError, OSError) as error:
            raise AgentsdError(f"an OTEL_* variable is wrong: {error}") from None
        self._tracer = self._provider.get_tracer("agentsd")

    def export(self, spans: list[Span]) -> None:
        """It returns once they are sent or given up, so the SDK's queue never overflows."""
        with self._lock:
            for span in spans:
                self._add(span)
        self._provider.force_flush()

    def close(self) -> None:
        with self._lock:
            self._provider.shutdown()

    def _add(self, span: Span) -> None:
        self._ids.span = span
        kind = trace.SpanKind.CLIENT if span.is_client else trace.SpanKind.INTERNAL
        made = self._tracer.start_span(span.name, self._parent(span), kind, span.attributes, start_time=_ns(span.start))
        if span.error is not None:
            made.set_status(trace.StatusCode.ERROR, span.error)
        made.end(_ns(span.end))

    def _parent(self, span: Span) -> Context:
        if span.parent_id is None:
            return Context()
        trace_id, flags = int(span.caller.trace_id, 16), int(span.caller.flags, 16)
        if span.caller.span_id is None:  # the trace began here, and is kept or dropped as a whole
            decision = self._provider.sampler.should_sample(Context(), trace_id, span.name).decision
            flags = int(decision is Decision.RECORD_AND_SAMPLE)
        state = trace.TraceState.from_header([span.state] if span.state else [])
        is_remote = span.parent_id == span.caller.span_id
        parent = trace.SpanContext(trace_id, int(span.parent_id, 16), is_remote, trace.TraceFlags(flags), state)
        return trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())


def _destination() -> SpanExporter:
    setting = os.environ.get
    kind = (setting("OTEL_TRACES_EXPORTER") or "otlp").lower()
    protocol = setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or setting("OTEL_EXPORTER_OTLP_PROTOCOL")
    if kind == "console":
        return ConsoleSpanExporter()
    if kind != "otlp":
        raise AgentsdError(f"OTEL_TRACES_EXPORTER is '{kind}'; choose otlp, console or none")
    if protocol and protocol != "http/protobuf":
        raise AgentsdError(
            f"the OTLP protocol is '{protocol}'; choose http/protobuf, which collectors take on port 4318"
        )
    return OTLPSpanExporter()


def _ns(seconds: float) -> int:
    return round(seconds * 1e6) * 1000
