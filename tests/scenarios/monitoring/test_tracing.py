"""Spans, as an OTLP receiver on loopback gets them."""

import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from nodgate_bot.platforms.slack.channel import SlackChannel
from nodgate_engine.errors import Invalid
from tests.support.flows import GATE, flow, post
from tests.support.receiver import LOSE_REPLY

TRACING = "nodgate_bot.monitoring.tracing"
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def facts(span):
    return {each.key: each.value.string_value or each.value.int_value for each in span.attributes}


async def test_calls_jobs_and_sends_have_spans_with_ids_and_nothing_private(lite, monkeypatch):
    async def broken_once(channel, card, copy, show=SlackChannel.show):
        if not copy.retried:
            raise RuntimeError("private error")
        return await show(channel, card, copy)

    monkeypatch.setattr(SlackChannel, "show", broken_once)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", lite.other.url)
    monkeypatch.setenv("OTEL_SERVICE_NAME", "gate")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    lite.other.answer("/private", LOSE_REPLY)
    await lite.start(flow(GATE, post("private", "{text: private}")))
    headers = {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}
    assert (await lite.call("GET", "/api/workflows?query=private")).status == 200
    started = await lite.call("POST", "/api/workflows/workflow/test/run", {"inputs": {}}, headers=headers)
    run = started.body["workflowExecutionId"]
    request = (await lite.settled(run))["requestId"]
    await lite.answer(run)
    await lite.call("GET", "/healthz")
    await lite.stop()

    bodies = [each.body for each in lite.other.received if each.path == "/v1/traces"]
    sources = [each for body in bodies for each in ExportTraceServiceRequest.FromString(body).resource_spans]
    spans = [span for source in sources for scope in source.scope_spans for span in scope.spans]
    named = {span.name: span for span in spans}
    start, job = named["POST /api/workflows/workflow/{id}/run"], named["job operation"]
    (send,) = (span for span in spans if span.parent_span_id == job.span_id)
    for span in (start, named["job card"], job, send):
        assert (facts(span)["nodgate.run"], facts(span)["nodgate.request"]) == (run, request), span.name
    assert start.trace_id.hex() == TRACE
    assert facts(sources[0].resource)["service.name"] == "gate"
    assert {facts(span).get("error.type") for span in spans} == {None, "RuntimeError", "ConnectionLost"}
    assert "GET /healthz" not in named
    for private in ("private", "Go ahead", lite.key("agent"), lite.slack.bot_token, lite.wecom.secret):
        assert private.encode() not in b"".join(bodies)


@pytest.mark.parametrize("off", ["OTEL_EXPORTER_OTLP_ENDPOINT=", "OTEL_SDK_DISABLED=TRUE", "OTEL_TRACES_EXPORTER=none"])
async def test_nothing_is_imported_or_attached_when_it_is_off(lite, monkeypatch, off):
    monkeypatch.setitem(sys.modules, TRACING, None)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", lite.other.url)
    monkeypatch.setenv(*off.split("="))
    await lite.start()
    assert not lite.parts.session.trace_configs


@pytest.mark.parametrize(("protocol", "fix"), [("http/protobuf", "the `otel` extra"), ("grpc", "http/protobuf")])
async def test_tracing_that_cannot_work_is_refused_with_its_fix(lite, monkeypatch, protocol, fix):
    monkeypatch.setitem(sys.modules, TRACING, None)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", lite.other.url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    with pytest.raises(Invalid, match=fix):
        await lite.start()
