"""What /metrics counts of calls, waits and cold starts."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import resources
from harness.metrics import metrics, of
from harness.space import received_headers
from harness.waiting import Stopwatch, settles

CALLS = "fission_function_calls_total"
ERRORS = "fission_function_errors_total"
OVERHEAD = "fission_function_overhead_seconds"
DEFAULT_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, math.inf]

own_node = pytest.mark.local("it needs the figures of a whole node, which nothing else may move")


def nonzero(totals):
    return {key: value for key, value in totals.items() if value}


def test_calls_and_errors_are_counted_by_route_method_and_code(space, hello):
    template = space.path("/items/{id}")
    space.route("items", relativeurl=template)
    for status in (200, 200, 302, 404):
        assert hello.call(status=status).status == status
    assert hello.call(b"body", status=503).status == 503
    for number in range(3):
        space.get(f"/items/{number}").ok()

    errors = {(hello.path, "GET", "404"): 1, (hello.path, "POST", "503"): 1}
    others = {(hello.path, "GET", "200"): 2, (hello.path, "GET", "302"): 1}
    calls = errors | others | {(template, "GET", "200"): 3}
    keys = "path", "method", "code"
    settles(lambda: metrics(space).by(CALLS, *keys, **of(hello)), calls)
    now = metrics(space)
    assert now.by(ERRORS, *keys, **of(hello)) == errors
    assert now.by(f"{OVERHEAD}_count", *keys, **of(hello)) == calls
    assert calls.items() <= now.by("http_requests_total", *keys).items()
    assert now.by("http_requests_duration_seconds_count", "method", path=hello.path) == {
        "GET": 4,
        "POST": 1,
    }
    for name in (CALLS, ERRORS):
        assert {frozenset(s.labels) for s in now.select(name)} == {frozenset({*keys, *of(hello)})}


def test_no_call_is_lost_between_threads_and_scrapes(space):
    busy = space.deploy(concurrency=1, requestsPerPod=8)

    with ThreadPoolExecutor(8) as callers:
        calls = [callers.submit(lambda: busy.call().ok()) for _ in range(400)]
        seen = [metrics(space).total(CALLS, **of(busy)) or 0 for _ in range(20)]
    assert all(call.result() for call in calls)

    assert seen == sorted(seen)
    settles(lambda: metrics(space).total(CALLS, **of(busy)), 400)


def test_a_call_through_no_route_has_an_empty_path(space, hello):
    target = f"/fission-function/{hello.qualified_name}/any/path"

    space.installation.router_api.request("GET", target).ok()

    settles(lambda: metrics(space).by(CALLS, "path", "code", **of(hello)), {("", "200"): 1})


def test_a_calls_time_goes_into_prometheus_default_buckets(space, hello):
    watch = Stopwatch()
    hello.call(do="linger", seconds=0.3).ok()
    settles(lambda: metrics(space).total(CALLS, **of(hello)), 1)

    now = metrics(space)
    for name in (OVERHEAD, "http_requests_duration_seconds"):
        seconds = now.total(f"{name}_sum", path=hello.path)
        assert 0.3 <= seconds <= watch.seconds
        buckets = now.by(f"{name}_bucket", "le", path=hello.path)
        counts = {float(bound): count for bound, count in buckets.items()}
        assert counts == {bound: int(seconds <= bound) for bound in DEFAULT_BUCKETS}


def test_a_call_is_in_flight_until_it_is_answered(space, hello, witness):
    def in_flight():
        return metrics(space).by("http_requests_in_flight", "method", path=hello.path)

    gate = witness.gate()
    call = hello.begin(visit=gate)
    gate.visit()
    assert in_flight() == {"GET": 1}

    gate.open()
    call.read_response().ok()
    settles(in_flight, {"GET": 0})


def test_callers_who_wait_for_one_load_show_as_a_queue_and_one_cold_start(space, witness):
    load = witness.gate()
    slow = space.deploy(code=resources.puppet(load_gate=load), concurrency=1, requestsPerPod=5)
    calls = [slow.begin() for _ in range(5)]
    load.visit()
    settles(lambda: metrics(space).total("troupe_function_waiting_calls", **of(slow)), 5)
    held = Stopwatch()
    waiting = metrics(space)
    assert waiting.total("troupe_function_lookups_total", **of(slow)) == 1
    assert waiting.total("troupe_function_coalesced_calls_total", **of(slow)) == 4

    seconds = held.seconds
    load.open()
    for call in calls:
        call.read_response().ok()
    slow.call().ok()

    settles(lambda: metrics(space).total(CALLS, **of(slow)), 6)
    router, pool = metrics(space), metrics(space, "pool")
    assert router.total("troupe_function_waiting_calls", **of(slow)) == 0
    assert router.total("troupe_function_queue_wait_seconds_sum", **of(slow)) >= 5 * seconds
    assert pool.total("fission_function_cold_starts_total", **of(slow)) == 1
    assert pool.total("troupe_function_workers", **of(slow)) == 1


def test_only_calls_that_waited_count_towards_the_queue_wait(space):
    roomy = space.deploy(concurrency=1, requestsPerPod=10)

    for _ in range(4):
        roomy.call().ok()

    settles(lambda: metrics(space).total(CALLS, **of(roomy)), 4)
    assert metrics(space).total("troupe_function_queue_wait_seconds_count", **of(roomy)) == 1


def test_a_stopped_workers_life_is_recorded(space, hello):
    def pool(name):
        return metrics(space, "pool").total(name, **of(hello))

    hello.call(do="linger", seconds=0.2).ok()
    assert not pool("fission_function_running_seconds_count")

    hello.call(do="die")

    settles(lambda: pool("fission_function_running_seconds_count"), 1)
    assert pool("fission_function_running_seconds_sum") >= 0.2
    settles(lambda: pool("troupe_function_workers"), 0)


@own_node
def test_the_platforms_failures_are_counted_by_reason_but_not_a_hang_up(own_space, witness):
    space, load = own_space(), witness.gate()
    hello = space.deploy()
    broken = space.deploy("broken", resources.puppet(load_gate=witness.counter("fail")))
    slow = space.deploy("slow", resources.puppet(load_gate=load))

    impatient = slow.begin()
    slow.wait_for_queue(1)
    impatient.close()
    slow.wait_for_queue(0)
    assert hello.call(status=500).status == 500
    assert hello.call(do="die").failure == (500, "function", "function_error")
    assert broken.call().failure == (500, "executor", "specialization_failed")

    failures = {("function", "function_error"): 1, ("executor", "specialization_failed"): 1}
    name = "fission_invocation_failures_total"
    settles(lambda: nonzero(metrics(space).by(name, "component", "reason")), failures)
    now = metrics(space)
    assert now.by(ERRORS, "function_name", code="500") == {"hello": 2, "broken": 1}
    # A load that fails is tried once more.
    failed_starts = now.by("fission_function_cold_start_errors_total", "function_name")
    assert nonzero(failed_starts) == {"broken": 2}


@own_node
def test_a_cold_start_is_split_into_its_phases(own_space, witness):
    space, load = own_space(), witness.gate()
    whole = Stopwatch()
    call = space.deploy(code=resources.puppet(load_gate=load)).begin()
    load.visit()
    held = Stopwatch()
    assert not metrics(space).total("troupe_cold_start_seconds_count", phase="loading")
    seconds = held.seconds
    load.open()
    call.read_response().ok()

    now = metrics(space)
    phases = dict.fromkeys(("waiting", "fetching", "loading"), 1)
    assert now.by("troupe_cold_start_seconds_count", "phase") == phases
    assert now.total("troupe_cold_start_seconds_sum", phase="loading") >= seconds
    assert now.total("troupe_cold_start_seconds_sum") <= whole.seconds


@pytest.mark.warm
def test_a_trace_context_reaches_the_function_unchanged(space, hello):
    context = {"traceparent": f"00-{'4b' * 16}-{'f0' * 8}-01", "tracestate": "a=1, b@c=two"}
    direct = f"/fission-function/{hello.qualified_name}"

    for answer in (
        space.get("/fn/hello", context),
        space.api.request("GET", direct, None, context),
    ):
        received = received_headers(answer)
        assert {name: received.get_all(name) for name in context} == {
            name: [value] for name, value in context.items()
        }
    assert "traceparent" not in received_headers(hello.call())
