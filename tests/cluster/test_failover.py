"""The pool manager is lost, and a standby takes over."""

from contextlib import contextmanager

import pytest

from callers import Callers
from harness import resources
from harness.node_network import LINK_PORT, NodeNetwork
from harness.pods import NODE
from harness.waiting import settles

pytestmark = pytest.mark.exclusive

# Less than it takes a Lease to run out, so a warm call that waits for a standby fails.
WARM_TIMEOUT = 4


@contextmanager
def killed(cluster, node):
    node.process(NODE).kill()
    yield
    cluster.await_restart(node)


def paused(_, node):
    return node.process(NODE).paused()


def cut_off(_, node):
    return NodeNetwork(node).cut()


def cut_off_from_nodes(_, node):
    return NodeNetwork(node).cut(LINK_PORT)


SILENCES = [pytest.param(fault, marks=pytest.mark.extended) for fault in (paused, cut_off)]


@pytest.mark.parametrize("fault", [killed, cut_off_from_nodes, *SILENCES])
def test_without_the_pool_manager_warm_calls_go_on_and_cold_ones_wait(
    cluster, space, witness, fault
):
    urls = cluster.router_urls
    first_loads, cold_loads = witness.gate(), witness.counter()
    space.start_pool(2)
    warm = space.deploy("warm", requestsPerPod=30)
    cold = space.deploy("cold", resources.puppet(load_gate=cold_loads), requestsPerPod=30)
    loading = space.deploy("loading", resources.puppet(load_gate=first_loads), concurrency=1)
    functions = [warm, cold, loading]
    worker = warm.worker()
    for url in urls:
        warm.begin_at(url).read_response().ok()
    interrupted = loading.begin()
    first_loads.visit()
    settles(lambda: len(space.pods_of(loading)), 1)
    generic = {pod.name for pod in space.await_pool(2)}
    deposed = cluster.holder("pool")

    with Callers(urls, warm.path, WARM_TIMEOUT) as callers:
        callers.await_answers()
        with fault(cluster, deposed):
            calls = [cold.begin_at(url) for url in urls]
            first_loads.open()
            served = {call.read_response().ok().json()["worker"] for call in calls}
            interrupted.read_response().ok()
        # By now the deposed node has done whatever it would.
        cluster.connect()
        callers.await_answers()

    # A killed node's next process may take the Lease back before it runs out for the standby.
    assert cluster.holder("pool").name != deposed.name or fault is killed
    assert (callers.workers, served, len(cold_loads.visits)) == ({worker}, {cold.worker()}, 1)
    settles(lambda: [len(space.pods_of(function)) for function in functions], [1, 1, 1])
    [taken] = space.pods_of(cold)
    assert taken.name in generic, "the pool was kept"
    # A pod that the new pool manager does not know, or a lease that it cannot recall, would stay.
    for function in functions:
        function.update(idletimeout=0)
    settles(lambda: space.pods.names(labelSelector="managed=false"), [])
