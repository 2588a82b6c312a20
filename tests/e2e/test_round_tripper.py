"""Each of Fission's round-tripper settings changes what a caller or a worker observes."""

import os
from pathlib import Path

import pytest

from harness import resources
from harness.waiting import Stopwatch, eventually, settles

pytestmark = pytest.mark.local

REFUSED = (500, "function", "connection_refused")
DIAL_ERROR = (500, "function", "dial_error")
KEEP_ALIVE_TIMER = 2


@pytest.fixture
def call_unreachable(own_space, witness):
    """Calls a function whose workers all `refuse` or `jam` connects once they have loaded."""

    def call(verdict, *, attempts, timeout="10ms", exponent=1, **variables):
        space = own_space(
            ROUTER_ROUND_TRIP_MAX_RETRIES=str(attempts),
            ROUTER_ROUND_TRIP_TIMEOUT=timeout,
            ROUTER_ROUNDTRIP_TIMEOUT_EXPONENT=str(exponent),
            **variables,
        )
        loads = witness.counter(verdict)
        function = space.deploy(code=resources.puppet(load_gate=loads), concurrency=1)
        clock = Stopwatch()
        failure = function.call().failure
        return failure, len(loads.workers), clock.seconds

    return call


def reused_between_bursts(function, witness, size=8):
    """How many of the connections of some simultaneous calls also carry as many more."""

    def burst():
        gate = witness.gate()
        calls = [function.begin(visit=gate) for _ in range(size)]
        gate.visit(size)
        gate.open()
        return {call.read_response().ok().json()["connection"] for call in calls}

    return len(burst() & burst())


def seconds_to_keep_alive_probe(port):
    """Reads the kernel's timer of the established connection to that port, if one is running."""
    for line in Path("/proc/net/tcp").read_text().splitlines()[1:]:
        _, _, remote, state, _, timer = line.split()[:6]
        kind, ticks = (int(part, 16) for part in timer.split(":"))
        if remote.endswith(f":{port:04X}") and state == "01" and kind == KEEP_ALIVE_TIMER:
            return ticks / os.sysconf("SC_CLK_TCK")
    return None


@pytest.mark.parametrize("attempts", [1, 4])
def test_max_retries_counts_the_attempts_and_each_refusal_costs_a_worker(
    call_unreachable, attempts
):
    failure, workers, _ = call_unreachable("refuse", attempts=attempts)

    assert (failure, workers) == (REFUSED, attempts)


def test_the_timeout_is_the_pause_between_attempts(call_unreachable):
    failure, _, seconds = call_unreachable("refuse", attempts=3, timeout="600ms")

    assert failure == REFUSED
    assert seconds >= 0.6 + 0.6


def test_the_timeout_bounds_a_connect(call_unreachable):
    failure, _, seconds = call_unreachable("jam", attempts=1, timeout="1s")

    assert failure == DIAL_ERROR
    assert seconds >= 1


def test_the_exponent_stretches_each_pause(call_unreachable):
    failure, _, seconds = call_unreachable("refuse", attempts=4, timeout="10ms", exponent=12)

    assert failure == REFUSED
    assert seconds >= 0.01 + 0.12 + 1.44


@pytest.mark.parametrize(("per_worker", "expected_workers"), [(2, 3), (3, 2), (9, 1)])
def test_a_worker_is_dropped_after_so_many_connect_timeouts(
    call_unreachable, per_worker, expected_workers
):
    failure, workers, _ = call_unreachable(
        "jam", attempts=6, ROUTER_SVC_ADDRESS_MAX_RETRIES=str(per_worker)
    )

    assert (failure, workers) == (DIAL_ERROR, expected_workers)


def test_a_call_that_timed_out_connecting_runs_once_on_the_next_worker(own_space, witness):
    function = own_space(ROUTER_SVC_ADDRESS_MAX_RETRIES="2").deploy(concurrency=1)
    jammed = function.worker()
    function.call(do="jam").ok()
    runs = witness.counter()

    function.call(b"order", visit=runs).ok()

    [run] = runs.visits
    assert run.worker != jammed


def test_the_update_timeout_caps_the_wait_for_a_worker(own_space, witness):
    space = own_space(ROUTER_SVC_ADDRESS_UPDATE_TIMEOUT="500ms")
    function = space.deploy(code=resources.puppet(load_gate=witness.gate()))
    clock = Stopwatch()

    assert function.call().failure == (500, "executor", "specialization_failed")
    assert clock.seconds >= 0.5


def test_by_default_a_connection_is_kept_for_each_of_a_workers_slots(own_space, witness):
    function = own_space("--io-threads", 1).deploy(requestsPerPod=64)

    # Idle connections expire, so a stalled machine may need another round.
    settles(lambda: reused_between_bursts(function, witness, 64), 64)


def test_max_idle_connections_bounds_the_reuse(own_space, witness):
    space = own_space("--io-threads", 1, ROUTER_ROUND_TRIP_MAX_IDLE_CONNS_PER_HOST="2")
    function = space.deploy(requestsPerPod=8)

    def keeps_two():
        reused = reused_between_bursts(function, witness)
        assert reused <= 2
        return reused == 2

    # Idle connections expire, so a stalled machine may need another round.
    eventually(keeps_two, "a burst with two kept connections")


def test_without_keep_alive_every_call_has_its_own_connection(own_space):
    function = own_space("--io-threads", 1, ROUTER_ROUND_TRIP_DISABLE_KEEP_ALIVE="true").deploy()

    accounts = [function.describe() for _ in range(5)]

    assert len({account["worker"] for account in accounts}) == 1
    assert len({account["connection"] for account in accounts}) == 5


@pytest.mark.parametrize(
    ("variables", "interval"),
    [({}, 30), ({"ROUTER_ROUND_TRIP_KEEP_ALIVE_TIME": "10m"}, 600)],
    ids=["default", "10m"],
)
def test_the_keep_alive_time_sets_the_tcp_timer(own_space, witness, variables, interval):
    clock = Stopwatch()
    function = own_space(**variables).deploy()
    port = int(function.describe()["environment"]["PORT"])
    gate = witness.gate()
    function.begin(visit=gate)
    gate.visit()

    seconds = eventually(lambda: seconds_to_keep_alive_probe(port), "a keep-alive timer")

    # The timer counts down from the connect.
    assert interval - clock.seconds <= seconds <= interval
