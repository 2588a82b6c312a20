"""`idletimeout` and `retainPods`."""

import pytest

from harness import host
from harness.traffic import Traffic
from harness.waiting import Stopwatch, settles


@pytest.mark.cluster
def test_an_idle_worker_is_reaped_and_the_next_call_gets_another(space):
    function = space.deploy(idletimeout=1)
    clock = Stopwatch()
    first = function.worker()

    settles(function.workers, [])

    assert clock.seconds >= 1
    assert function.worker() != first


def test_an_idle_timeout_of_zero_reaps_at_once_and_fails_no_call(space):
    function = space.deploy(idletimeout=0)

    assert [function.call().status for _ in range(10)] == [200] * 10

    settles(function.workers, [])


@pytest.mark.sanitize
def test_a_busy_worker_is_never_reaped(space, witness):
    function = space.deploy(idletimeout=1)
    gate = witness.gate()
    call = function.begin(visit=gate)
    visit = gate.visit()

    space.outlast_idle_timeout(2)
    clock = Stopwatch()
    visit.release()

    assert call.read_response().ok().json()["worker"] == visit.worker
    settles(function.workers, [])
    assert clock.seconds >= 1, "idleness counts from the end of the call"


def test_warm_calls_keep_a_worker_alive(space):
    function = space.deploy(idletimeout=1, concurrency=1)
    worker = function.worker()

    with Traffic(function, clients=1):
        space.outlast_idle_timeout(2)
        assert function.worker() == worker


def test_retain_pods_spares_that_many_workers(space, witness):
    function = space.deploy(idletimeout=1, retainPods=2)
    gate = witness.gate()
    for _ in range(4):
        function.begin(visit=gate)
    gate.visit(4)
    gate.open()

    settles(lambda: len(function.workers()), 2)
    space.outlast_idle_timeout(1)

    assert len(function.workers()) == 2
    assert function.worker() in gate.workers


@pytest.mark.local
def test_a_shortened_idle_timeout_ends_the_process_of_a_waiting_worker(hello):
    hello.call().ok()
    processes = host.worker_processes(hello)

    hello.update(idletimeout=1)

    host.wait_for_end(processes)
