"""Spans that a node sends over OTLP, as the `OTEL_*` variables tell it to."""

import json
import secrets
import ssl
import subprocess
import time

import pytest

from harness import resources
from harness.certificates import Authority
from harness.collector import GrpcCollector, HttpCollector
from harness.metrics import metrics
from harness.node import Node
from harness.servers import reserved_port
from harness.space import received_headers
from harness.waiting import eventually, settles
from harness.wire import head

pytestmark = pytest.mark.local

CALLER = "f0" * 8
COLD, WARM = 4, 2  # The spans of a call.
DROPPED = "troupe_dropped_spans_total"
# With more, a call could arrive before the last one has freed its slot, and have a wait.
ONE_THREAD = ("--io-threads", 1)


class Trace:
    """One that a caller has begun."""

    def __init__(self, flags="01", trace_id=None):
        self.id = trace_id or secrets.token_hex(16)
        self.headers = {"traceparent": f"00-{self.id}-{CALLER}-{flags}"}

    def call(self, function, **orders):
        return function.space.installation.get(function.target(**orders), self.headers)

    def begin(self, function, **orders):
        request = head("GET", function.target(**orders), self.headers)
        return function.space.connect().send(request)


def context_of(response):
    """The trace, the parent span and the flags that the function got."""
    [header] = received_headers(response).get_all("traceparent")
    return tuple(header.split("-")[1:])


def server_span(spans):
    [span] = [span for span in spans.values() if span.kind == "server"]
    return span


def dropped(space):
    return metrics(space).total(DROPPED)


@pytest.fixture(scope="module")
def collector():
    with HttpCollector() as collector:
        yield collector


@pytest.fixture(scope="module")
def shared_node(collector, tmp_path_factory):
    """Takes the place of the suite's, so that `space` and `hello` are traced."""
    variables = {
        **collector.variables,
        "OTEL_EXPORTER_OTLP_HEADERS": "x-team=shop, Authorization=Basic%20YTpi==",
        "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=test,city=K%C3%B6ln",
    }
    with Node(tmp_path_factory.mktemp("node"), *ONE_THREAD, env=variables) as node:
        yield node


def test_a_first_call_has_a_wait_a_cold_start_and_a_call_in_the_callers_trace(
    space, witness, collector
):
    load, work, trace = witness.gate(), witness.gate(), Trace()
    hello = space.deploy(code=resources.puppet(load_gate=load))

    wire = trace.begin(hello, visit=work)
    moments = []
    for gate in (load, work):
        gate.visit()
        moments.append(time.time_ns())
        gate.open()
    response = wire.read_response()

    spans = collector.trace(trace.id, COLD)
    whole, wait, cold, call = server_span(spans), spans["wait"], spans["cold start"], spans["call"]
    assert [each.parent for each in (whole, wait, cold, call)] == [
        *(CALLER, whole.id, wait.id, whole.id)
    ]
    assert (wait.kind, cold.kind, call.kind) == ("internal", "internal", "client")
    assert context_of(response) == (trace.id, call.id, "01")
    loading, working = moments
    assert whole.start < loading < working < whole.end
    assert cold.start < loading < cold.end < working
    assert loading < call.start < working < call.end
    assert {each.error for each in spans.values()} == {None}


def test_a_warm_call_has_no_wait_and_names_its_route_and_function(hello, collector):
    hello.call().ok()
    trace = Trace()

    response = hello.space.get("/fn/hello/7?password=secret", trace.headers).ok()

    spans = collector.trace(trace.id, WARM)
    assert spans.keys() == {f"GET {hello.path}", "call"}
    assert server_span(spans).attributes == {
        "http.request.method": "GET",
        "http.route": hello.path,
        "url.path": f"{hello.path}/7",
        "http.response.status_code": 200,
        "faas.name": "hello",
        "faas.instance": hello.workers()[0],
        "troupe.namespace": hello.space.namespace,
        "troupe.request_id": response.headers["X-Fission-Request-ID"],
    }


def test_a_call_behind_a_busy_worker_has_a_wait_and_no_cold_start(space, witness, collector):
    hello, gate, trace = space.deploy(concurrency=1), witness.gate(), Trace()
    hello.begin(visit=gate)
    gate.visit()

    second = trace.begin(hello)
    hello.wait_for_queue(1)
    gate.open()
    second.read_response().ok()

    assert collector.trace(trace.id, 3).keys() == {f"GET {hello.path}", "wait", "call"}


def test_the_sdks_spans_in_the_caller_and_the_function_are_joined_by_the_nodes(hello, collector):
    from opentelemetry.propagate import extract, inject
    from opentelemetry.sdk.trace import TracerProvider

    tracer, sent = TracerProvider().get_tracer("test"), {}
    with tracer.start_as_current_span("caller") as caller:
        inject(sent)
    passed_on = {"tracestate": "a=1,b=2", "baggage": "user=ann"}

    got = received_headers(hello.space.get("/fn/hello", {**sent, **passed_on}))
    inner = tracer.start_span("function", extract(got))

    spans = collector.trace(f"{caller.context.trace_id:032x}", COLD)
    assert server_span(spans).parent == f"{caller.context.span_id:016x}"
    assert spans["call"].id == f"{inner.parent.span_id:016x}"
    assert inner.context.trace_id == caller.context.trace_id
    assert inner.is_recording()
    assert {name: got[name] for name in passed_on} == passed_on


def test_a_call_over_http2_is_traced_too(hello, collector):
    trace = Trace()
    header = f"traceparent: {trace.headers['traceparent']}"

    hello.space.installation.curl(hello.path, "--http2-prior-knowledge", "--header", header)

    assert server_span(collector.trace(trace.id, COLD)).parent == CALLER


@pytest.mark.sanitize
def test_a_call_without_a_valid_traceparent_begins_a_trace(hello, collector):
    hello.call().ok()
    theirs = "4b" * 16
    for header in (None, "soup", f"00-{theirs}-{'0' * 16}-01", f"ff-{theirs}-{CALLER}-01"):
        response = hello.space.get("/fn/hello", {"traceparent": header} if header else {})

        trace, parent, flags = context_of(response)
        spans = collector.trace(trace, WARM)
        assert trace != theirs
        assert (server_span(spans).parent, spans["call"].id, flags) == ("", parent, "01")


@pytest.mark.sanitize
def test_a_failed_call_is_an_error_with_its_reason(hello, collector):
    def outcome(**orders):
        trace = Trace()
        response = trace.call(hello, **orders)
        spans = collector.trace(trace.id, WARM)
        whole = server_span(spans)
        assert whole.error == spans["call"].error == whole.attributes.get("error.type")
        assert whole.attributes["http.response.status_code"] == response.status
        return response, whole.error

    hello.call().ok()

    assert outcome(status=404)[1] is None
    assert outcome(status=503)[1] == "function_response"
    response, error = outcome(do="die")
    assert error == response.json()["reason"]


def test_a_failed_load_has_no_call_and_its_error_names_the_new_trace(space, witness, collector):
    broken = space.deploy(code=resources.puppet(load_gate=witness.counter("fail")))

    error = broken.call().json()

    spans = collector.trace(error["traceId"], 3)
    assert spans.keys() == {f"GET {broken.path}", "wait", "cold start"}
    assert server_span(spans).error == error["reason"]


def test_a_timers_call_begins_a_trace(space, witness, collector):
    gate = witness.counter()
    hello = space.deploy(code=resources.puppet(call_gate=gate))

    space.timers.create(resources.timer("tick"))

    _, _, headers, _ = json.loads(gate.visit().note)
    _, trace, parent, _ = dict(headers)["traceparent"].split("-")
    spans = collector.trace(trace, COLD)
    assert (spans[f"POST {hello.qualified_name}"].parent, spans["call"].id) == ("", parent)


def test_exports_carry_the_given_headers_and_resource(hello, collector):
    trace = Trace()
    trace.call(hello).ok()

    assert collector.trace(trace.id, COLD)["call"].resource == {
        "service.name": "troupe",
        "deployment.environment.name": "test",
        "city": "Köln",
    }
    export = collector.exports[-1]
    assert (export.path, export.headers["content-type"]) == ("/v1/traces", "application/x-protobuf")
    assert (export.headers["x-team"], export.headers["authorization"]) == ("shop", "Basic YTpi==")
    assert dropped(hello.space) == 0


def test_workers_do_not_get_the_nodes_variables(hello):
    assert not [name for name in hello.describe()["environment"] if name.startswith("OTEL_")]


def test_a_call_that_its_caller_does_not_sample_has_no_spans(hello, collector):
    unsampled, later = Trace("00"), Trace()

    trace, _, flags = context_of(unsampled.call(hello))
    later.call(hello).ok()

    collector.trace(later.id, WARM)
    assert (trace, flags) == (unsampled.id, "00")
    assert collector.trace(unsampled.id, 0) == {}


@pytest.mark.extended
@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        ("always_on", ["01", "01", "01"]),
        ("always_off", ["00", "00", "00"]),
        ("parentbased_always_on", ["01", "00", "01"]),
        ("parentbased_always_off", ["01", "00", "00"]),
        ("parentbased_traceidratio", ["01", "00", "00"]),
        ("traceidratio", ["00", "00", "00"]),
    ],
)
def test_a_sampler_decides_for_sampled_unsampled_and_new_traces(
    own_space, collector, sampler, expected
):
    choice = {"OTEL_TRACES_SAMPLER": sampler, "OTEL_TRACES_SAMPLER_ARG": "0"}
    hello = own_space(**collector.variables, **choice).deploy()

    seen = [
        context_of(each) for each in (Trace().call(hello), Trace("00").call(hello), hello.call())
    ]
    hello.space.installation.stop()

    assert [flags for _, _, flags in seen] == expected
    exported = {span.trace for span in collector.spans}
    assert [trace in exported for trace, _, _ in seen] == [flags == "01" for flags in expected]


def test_a_ratio_samples_that_share_of_trace_ids(own_space, collector):
    choice = {"OTEL_TRACES_SAMPLER": "traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.25"}
    hello = own_space(**collector.variables, **choice).deploy()
    evenly_spread = [Trace(trace_id=f"1{digit * 31}") for digit in "0123456789abcdef"]

    sampled = {each.id for each in evenly_spread if context_of(each.call(hello))[2] == "01"}

    assert len(sampled) == 4
    settles(lambda: {span.trace for span in collector.spans} >= sampled, True)


def test_spans_reach_a_grpc_collector_named_as_in_fissions_chart(own_space):
    with GrpcCollector() as collector:
        variables = {
            **collector.variables,
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url.removeprefix("http://"),
            "OTEL_EXPORTER_OTLP_INSECURE": "true",
            "OTEL_EXPORTER_OTLP_HEADERS": "X-Team=shop",
            "OTEL_PROPAGATORS": "tracecontext,baggage",
            "OTEL_RESOURCE_ATTRIBUTES": "service.name=loses",
            "OTEL_SERVICE_NAME": "edge",
        }
        hello, trace = own_space(**variables).deploy(), Trace()

        response = trace.call(hello)

        spans = collector.trace(trace.id, COLD)
        assert (server_span(spans).parent, spans["call"].id) == (CALLER, context_of(response)[1])
        assert spans["cold start"].resource == {"service.name": "edge"}
        assert collector.exports[0].headers["x-team"] == "shop"
        assert dropped(hello.space) == 0


@pytest.mark.extended
def test_the_variables_for_traces_win_and_their_endpoint_is_used_as_it_is(own_space):
    with HttpCollector() as collector:
        variables = {
            **collector.variables,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
            "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url}/own/path",
        }
        own_space(**variables).deploy().call().ok()

        assert eventually(lambda: collector.exports, "an export")[0].path == "/own/path"


@pytest.mark.extended
@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_spans_go_over_tls_only_to_a_collector_that_is_trusted(own_space, tmp_path, protocol):
    authority = Authority(tmp_path)
    server, client = authority.issue("collector", "127.0.0.1"), authority.issue("node")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.certificate)
    tls.load_cert_chain(server.certificate, server.key)
    tls.verify_mode = ssl.CERT_REQUIRED
    own = {
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": str(client.certificate),
        "OTEL_EXPORTER_OTLP_CLIENT_KEY": str(client.key),
    }
    trust = {"OTEL_EXPORTER_OTLP_CERTIFICATE": str(authority.certificate)}
    with HttpCollector(tls=tls) if protocol == "http" else GrpcCollector(identity=server) as peer:
        wary, trace = own_space(**peer.variables, **own), Trace()

        wary.deploy().call().ok()
        trace.call(own_space(**peer.variables, **own, **trust).deploy()).ok()

        settles(lambda: dropped(wary), COLD)
        assert len(peer.trace(trace.id, COLD)) == len(peer.spans)


@pytest.mark.extended
@pytest.mark.parametrize(
    ("make", "lost"),
    [
        pytest.param(lambda: HttpCollector(503, 429), False, id="503 and 429"),
        pytest.param(lambda: HttpCollector(401), True, id="401"),
        pytest.param(lambda: GrpcCollector("UNAVAILABLE"), False, id="unavailable"),
        pytest.param(lambda: GrpcCollector("UNAUTHENTICATED"), True, id="unauthenticated"),
        pytest.param(lambda: GrpcCollector("INTERNAL", in_trailers=True), True, id="in trailers"),
    ],
)
def test_a_refused_batch_is_sent_again_or_counted(own_space, make, lost):
    with make() as collector:
        space = own_space(**collector.variables)

        space.deploy().call().ok()

        settles(lambda: len(collector.spans) + dropped(space), COLD)
        assert (dropped(space) > 0) == lost


@pytest.mark.sanitize
def test_a_collector_that_is_down_costs_no_call_and_its_spans_are_counted(own_space):
    with reserved_port() as port:
        endpoint = f"http://127.0.0.1:{port}"
        space = own_space(OTEL_EXPORTER_OTLP_ENDPOINT=endpoint, OTEL_BSP_SCHEDULE_DELAY="200")

        space.deploy().call().ok()

        eventually(lambda: dropped(space), "spans to be counted")
        eventually(lambda: "spans are being lost" in space.installation.log(), "a warning")


@pytest.mark.sanitize
def test_a_collector_that_hangs_holds_up_neither_calls_nor_a_stop(own_space):
    with HttpCollector() as collector:
        collector.answering.clear()
        hello = own_space(**collector.variables, OTEL_EXPORTER_OTLP_TIMEOUT="3600000").deploy()
        hello.call().ok()
        eventually(lambda: collector.exports, "an export")

        for _ in range(20):
            hello.call().ok()
        hello.space.installation.stop()

        assert len(collector.exports) == 1


@pytest.mark.extended
def test_spans_for_a_collector_that_hangs_are_dropped_beyond_a_bound(own_space):
    with HttpCollector() as collector:
        collector.answering.clear()
        patient = {**collector.variables, "OTEL_EXPORTER_OTLP_TIMEOUT": "3600000"}
        hello = own_space(*ONE_THREAD, **patient).deploy()
        calls = 6000
        url = f"{hello.space.installation.url}{hello.path}/{'x' * 256}"

        load = subprocess.run(["h2load", "--h1", f"-n{calls}", url], capture_output=True, text=True)

        assert f"{calls} 2xx" in load.stdout
        assert dropped(hello.space) > 0
        collector.answering.set()
        total = COLD + WARM * (calls - 1)
        settles(lambda: len(collector.spans) + dropped(hello.space), total)


@pytest.mark.extended
def test_an_export_that_takes_too_long_is_given_up_and_counted(own_space):
    with HttpCollector() as collector:
        collector.answering.clear()
        space = own_space(**collector.variables, OTEL_EXPORTER_OTLP_TIMEOUT="50")

        space.deploy().call().ok()

        settles(lambda: dropped(space), COLD)


def test_a_node_that_stops_sends_the_spans_that_it_holds(own_space, collector):
    space = own_space(**{**collector.variables, "OTEL_BSP_SCHEDULE_DELAY": "3600000"})
    trace = Trace()
    trace.call(space.deploy()).ok()
    assert collector.trace(trace.id, 0) == {}

    space.installation.stop()

    collector.trace(trace.id, COLD)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "ftp://127.0.0.1"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "10s"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization: hunter2"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "a=hunter2%0D%0Ab: c"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization: Basic hunter2=="),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "/no/such/file"),
        ("OTEL_RESOURCE_ATTRIBUTES", "team"),
        ("OTEL_BSP_SCHEDULE_DELAY", "0"),
        ("OTEL_TRACES_EXPORTER", "zipkin"),
        ("OTEL_TRACES_SAMPLER", "jaeger_remote"),
        ("OTEL_TRACES_SAMPLER_ARG", "10"),
        ("OTEL_PROPAGATORS", "b3"),
    ],
)
def test_a_bad_variable_is_refused_by_name(new_node, collector, name, value):
    variables = {**collector.variables, "OTEL_TRACES_SAMPLER": "traceidratio", name: value}

    said = new_node(env=variables).refusal()

    assert name in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    "switch",
    [
        {"OTEL_EXPORTER_OTLP_ENDPOINT": "", "OTEL_TRACES_SAMPLER": "unread"},
        pytest.param({"OTEL_SDK_DISABLED": "True"}, marks=pytest.mark.extended),
        pytest.param({"OTEL_TRACES_EXPORTER": "none"}, marks=pytest.mark.extended),
    ],
)
def test_without_tracing_the_callers_context_passes_unchanged(own_space, collector, switch):
    hello, trace = own_space(**{**collector.variables, **switch}).deploy(), Trace()

    assert context_of(trace.call(hello)) == (trace.id, CALLER, "01")
    assert "traceparent" not in received_headers(hello.call())
    hello.space.installation.stop()
    assert collector.trace(trace.id, 0) == {}
