import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.trace import get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from agentsd.contracts import tracing
from tests.support.hosted import hosted
from tests.support.sandbox import eventually

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
HEADERS = {
    "traceparent": f"00-{TRACE}-{CALLER}-01",
    "tracestate": "vendor=1",
    "x-request-id": "r-1",
    "x-trace-id": "t-1",
    "x-correlation-id": "c-1",
}
MANIFESTS = """
    kind: Agent
    name: a
    skills: [work, fail]
    grants: [{allow: agent.b}, {allow: http.post, where: {host: 127.0.0.1}}]
    ---
    {kind: Agent, name: b}
    ---
    kind: Skill
    name: work
    inputs: {url: string}
    steps:
      ask: {tool: agent.b, with: {message: private}}
      send: {tool: http.post, with: {url: "{{ inputs.url }}", json: {text: "{{ steps.ask }}"}}}
    ---
    {kind: Skill, name: fail, steps: {s: {llm: private}}}
"""


@pytest.fixture
def collector(receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
    return receiver


def exported(collector):
    """Each span's resource and the span."""
    requests = [ExportTraceServiceRequest.FromString(it.body) for it in collector.posts if it.path == "/v1/traces"]
    batches = [it for request in requests for it in request.resource_spans]
    return [(batch.resource, span) for batch in batches for scope in batch.scope_spans for span in scope.spans]


def attributes(thing):
    return {it.key: getattr(it.value, it.value.WhichOneof("value")) for it in thing.attributes}


async def work(api, receiver, headers):
    request = {"agent": "a", "skill": "work", "inputs": {"url": f"{receiver.url}/tool"}, "wait": True}
    run = (await api.post("/api/v1/runs", json=request, headers=headers)).json()
    assert run["status"] == "succeeded", run
    return [it.headers for it in receiver.posts if it.path == "/tool"][-1]


async def test_without_an_exporter_a_requests_headers_reach_the_model_and_the_tool_unchanged(project, model, receiver):
    for _ in range(2):
        model.say("Done")
    async with hosted(project, MANIFESTS) as (_, api):
        for sent in (await work(api, receiver, HEADERS), model.headers[-1]):
            assert sent.items() >= HEADERS.items()
        for sent in (await work(api, receiver, {"traceparent": "junk", "x-request-id": "r" * 257}), model.headers[-1]):
            assert not sent.keys() & HEADERS.keys()


async def test_a_run_joins_its_callers_trace_and_each_call_names_its_own_span(project, model, collector):
    model.say("private")
    async with hosted(project, MANIFESTS) as (_, api):
        to_tool = await work(api, collector, HEADERS)
    spans = {span.name: span for _, span in exported(collector)}
    names = ("invoke_agent a", "invoke_agent b", "chat scripted", "execute_tool http.post")
    assert (spans.keys(), len(exported(collector))) == (set(names), 4)
    top, called, chat, tool = map(spans.get, names)

    assert {(it.trace_id.hex(), it.trace_state) for it in spans.values()} == {(TRACE, "vendor=1")}
    assert top.parent_span_id.hex() == CALLER
    for parent, child in ((top, called), (called, chat), (top, tool)):
        assert child.parent_span_id == parent.span_id
        assert parent.start_time_unix_nano <= child.start_time_unix_nano < child.end_time_unix_nano
        assert child.end_time_unix_nano <= parent.end_time_unix_nano
    for sent, span in ((model.headers[0], chat), (to_tool, tool)):
        assert sent.items() >= (HEADERS | {"traceparent": f"00-{TRACE}-{span.span_id.hex()}-01"}).items()

    expected = {"operation.name": "chat", "provider.name": "openai", "request.model": "scripted"}
    expected |= {"usage.input_tokens": 10, "usage.output_tokens": 5, "agent.name": "b"}
    assert attributes(chat).items() >= {f"gen_ai.{name}": it for name, it in expected.items()}.items()
    assert (chat.kind, tool.kind) == (chat.SPAN_KIND_CLIENT, tool.SPAN_KIND_INTERNAL)
    assert attributes(tool)["gen_ai.tool.name"] == "http.post"
    assert attributes(exported(collector)[0][0])["service.name"] == "agentsd"
    assert not any(b"private" in it.body for it in collector.posts if it.path == "/v1/traces")


async def test_a_failure_is_an_error_a_resumed_run_is_a_new_span_and_content_is_opt_in(
    project, model, collector, monkeypatch
):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "shop")
    model.fail(400, "no such thing")
    model.say("Mended")
    async with hosted(project, MANIFESTS) as (platform, _):
        run = await platform.run("a", skill="fail")
        await eventually(lambda: len(exported(collector)) == 2)
        await platform.waits.resume(run.id)
        assert (await platform.runs.finish(run.id)).status == "succeeded"
    (resource, refused), (_, failed), (_, answered), (_, resumed) = exported(collector)
    assert (failed.parent_span_id, failed.status.code) == (b"", failed.status.STATUS_CODE_ERROR)
    assert ("no such thing" in refused.status.message, attributes(refused)["error.type"]) == (True, "invalid")
    assert (resumed.parent_span_id, resumed.trace_id, resumed.status.code) == (failed.span_id, failed.trace_id, 0)
    assert resumed.span_id != failed.span_id
    assert model.headers[1]["traceparent"] == f"00-{failed.trace_id.hex()}-{answered.span_id.hex()}-01"
    texts = [json.loads(attributes(answered)[f"gen_ai.{it}.messages"])[0]["parts"] for it in ("input", "output")]
    assert [parts[0]["content"] for parts in texts] == ["private", "Mended"]
    assert attributes(resource)["service.name"] == "shop"


async def test_a_trace_that_is_not_sampled_is_left_out_whole(project, model, collector, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_always_off")
    for _ in range(3):
        model.say("Done")
    async with hosted(project, MANIFESTS) as (_, api):
        for headers in ({}, {"traceparent": f"00-{'1' * 32}-{CALLER}-00"}, HEADERS):
            await work(api, collector, headers)
    assert [span.trace_id.hex() for _, span in exported(collector)] == [TRACE] * 4


async def test_without_the_extra_the_log_says_what_to_install(project, collector, monkeypatch, caplog):
    monkeypatch.delitem(sys.modules, "agentsd.service.otlp", raising=False)
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    async with hosted(project, MANIFESTS):
        await eventually(lambda: "pip install 'agentsd[otel]'" in caplog.text)


@given(
    st.sampled_from(["00", "01", "ff", "0", "zz"]),
    st.sampled_from([TRACE, "0" * 32, TRACE.upper(), TRACE[1:]]),
    st.sampled_from([CALLER, "0" * 16, CALLER + "0"]),
    st.sampled_from(["00", "01", "01-more", "1", ""]),
)
def test_a_traceparent_is_kept_exactly_when_opentelemetry_takes_it(version, trace, span, flags):
    headers = {"traceparent": f"{version}-{trace}-{span}-{flags}", "tracestate": "a=1"}
    is_valid = get_current_span(TraceContextTextMapPropagator().extract(headers)).get_span_context().is_valid
    kept = {"traceparent": f"00-{trace}-{span}-{flags[:2]}", "tracestate": "a=1"}
    assert tracing.incoming(headers) == (kept if is_valid else {})


@pytest.mark.parametrize("value", ["", "a\r\nb: c", "a\n", "é", "a\0", "a" * 257])
def test_a_request_id_that_could_not_be_sent_on_is_left_out(value):
    assert tracing.incoming({"x-request-id": value, "x-trace-id": "t", "cookie": "c"}) == {"x-trace-id": "t"}
