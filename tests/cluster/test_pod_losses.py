"""Pods and containers that end while they serve."""

import pytest

from harness import resources
from harness.waiting import eventually, settles

BROKE = (500, "function", "function_error")


def logged(space, word):
    lines = space.cli("fn", "logs", "--name", "hello").stdout.splitlines()
    return [line for line in lines if line.startswith("troupe:") and word in line.lower()]


def delete(space, pod):
    space.kubectl("delete", "pod", pod.name, "--wait=false")


def evict(space, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
    space.cluster.lab.send("POST", f"{space.pods.path}/{pod.name}/eviction", eviction).ok()


@pytest.fixture
def two_busy_pods(space, witness):
    """Holds a call in each of two pods. Gives one pod, its call and gate, and a last check."""

    def start(environment, **orders):
        space.environments.create(resources.environment("puppet", **environment))
        function = space.deploy(concurrency=2)
        gate, other_gate = witness.gate(), witness.gate()
        call = function.begin(visit=gate, **orders)
        gate.visit()
        [pod] = space.pods_of(function)
        other_call = function.begin(visit=other_gate)
        other = other_gate.visit()

        def assert_nothing_else_is_lost():
            assert function.worker() not in (gate.visit().worker, other.worker)
            other.release()
            assert other_call.read_response().ok().json()["worker"] == other.worker
            assert len(gate.visits) == 1
            eventually(lambda: pod.name not in space.pods.names(), "the pod to go")

        return pod, call, gate, assert_nothing_else_is_lost

    return start


@pytest.mark.parametrize(
    ("remove", "word"),
    [pytest.param(delete, "deleted", marks=pytest.mark.extended), (evict, "evict")],
)
def test_a_removed_pod_costs_only_the_call_inside_it(space, two_busy_pods, remove, word):
    pod, call, _, assert_nothing_else_is_lost = two_busy_pods({"terminationGracePeriod": 1})

    remove(space, pod)

    assert call.read_response().failure == BROKE
    assert_nothing_else_is_lost()
    eventually(lambda: logged(space, word), "the log to give the cause")


def test_a_pod_out_of_memory_costs_only_the_call_inside_it(space, two_busy_pods):
    limited = {"resources": {"limits": {"memory": "64Mi"}}}
    _, call, gate, assert_nothing_else_is_lost = two_busy_pods(limited, do="hoard", megabytes=256)

    gate.open()

    assert call.read_response().failure == BROKE
    assert_nothing_else_is_lost()
    eventually(lambda: logged(space, "memory"), "the log to give the cause")


def test_within_its_grace_period_a_pod_finishes_its_call_and_takes_no_other(space, witness):
    space.environments.create(resources.environment("puppet", terminationGracePeriod=600))
    function, gate = space.deploy(requestsPerPod=2), witness.gate()
    call = function.begin(visit=gate)
    visit = gate.visit()
    [pod] = space.pods_of(function)

    evict(space, pod)
    settles(function.workers, [])
    # The router hears of it after the pool manager does.
    eventually(
        lambda: all(lease["draining"] for lease in function.state()["leases"]),
        "the router to give up the pod",
    )

    assert function.worker() != visit.worker
    visit.release()
    assert call.read_response().status == 200
    eventually(lambda: pod.name not in space.pods.names(), "the pod to go, well before its time")


def test_a_generic_pod_that_is_deleted_is_replaced(space):
    [pod] = space.start_pool(1)
    function = space.deploy()

    space.kubectl("delete", "pod", pod.name)

    assert function.describe()["version"] == "1"
    space.await_pool(1)


def test_a_restarted_runtime_is_not_taken_for_a_loaded_one(space, hello):
    worker = hello.worker()
    [pod] = space.pods_of(hello)

    pod.process("puppet").kill()

    # An empty puppet would answer too, but with no account of itself.
    accounts = [hello.describe()]
    while pod.name in space.pods.names():
        accounts.append(hello.describe())
    assert {account["version"] for account in accounts} == {"1"}
    assert worker not in {account["worker"] for account in accounts}


def test_a_generic_pod_whose_runtime_was_restarted_costs_no_call(space):
    [pod] = space.start_pool(1)
    function = space.deploy()

    pod.process("puppet").kill()

    assert function.describe()["version"] == "1"
