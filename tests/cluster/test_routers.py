"""Several routers share a function's pods, and each may be lost."""

import pytest

from callers import Callers
from harness import resources
from harness.canaries import Split
from harness.client import request
from harness.node_network import API_SERVER_PORT, NodeNetwork
from harness.pods import NODE
from harness.space import Function
from harness.waiting import eventually, settles


def test_routers_take_turns_at_a_functions_only_slot(cluster, space):
    function = space.deploy(concurrency=1, requestsPerPod=1)
    target = function.target(do="linger", seconds=0.02)

    # With two callers each, no router's queue is ever empty.
    with Callers(cluster.router_urls * 2, target) as callers:
        callers.await_answers(15)

    assert {answer["others"] for answer in callers.answers} == {0}
    assert len(callers.workers) == len(space.pods_of(function)) == 1


def test_a_canary_sums_the_counts_of_all_routers(cluster, space):
    *healthy, failing = cluster.router_urls
    split = Split(space).deploy(old=1, new=99)
    # Both, or a cold start could hold the failing caller up for the whole interval.
    for url in cluster.router_urls:
        for name in ("old", "new"):
            request(url, "GET", Function(space, name).path).ok()

    with (
        Callers(healthy, split.path) as callers,
        Callers([failing], f"{split.path}?status=500", may_fail=True) as refused,
    ):
        callers.await_answers()
        eventually(lambda: refused.failures, "a failed call")
        split.start_canary(failurethreshold=0)
        eventually(split.ending, "the canary to end")

    assert (split.ending(), split.weights()) == ("failed", (100, 0))
    # No router by itself has seen both a failure and a success.
    failures, calls = split.counts()
    assert 0 < failures < calls


@pytest.mark.exclusive
def test_a_killed_router_costs_only_its_own_calls_and_its_slots_come_back(cluster, space, witness):
    *others, doomed = cluster.routers
    space.start_pool(2)
    shared, scarce = space.deploy(requestsPerPod=30), space.deploy("scarce", concurrency=1)
    gate = witness.gate()
    scarce.begin_at(doomed.url, visit=gate)
    held = gate.visit()
    waiting = scarce.begin()
    scarce.wait_for_queue(1)

    with (
        Callers([router.url for router in others], shared.path) as spared,
        Callers([doomed.url], shared.path, may_fail=True) as hit,
    ):
        spared.await_answers()
        hit.await_answers()
        assert hit.failures == []

        doomed.process(NODE).kill()

        # The dead router's call may still be running in the old pod.
        assert waiting.read_response().ok().json()["worker"] != held.worker
        cluster.await_restart(doomed)
        spared.await_answers()
        hit.await_answers()

    assert hit.failures
    eventually(held.abandoned, "the dead router's pod to end")
    for function in (shared, scarce):
        function.update(idletimeout=1)
    settles(lambda: space.pods.names(labelSelector="managed=false"), [])


@pytest.mark.exclusive
@pytest.mark.extended
def test_a_paused_routers_slot_comes_back_and_it_never_uses_its_old_pod_again(cluster, space):
    paused = cluster.routers[-1]
    # The paused router's open connection keeps the old pod for its whole grace period.
    space.start_pool(1, terminationGracePeriod=1)
    function = space.deploy(concurrency=1)

    def worker_at(router):
        return function.begin_at(router.url).read_response().ok().json()["worker"]

    old = worker_at(paused)
    [pod] = space.pods_of(function)
    with paused.process(NODE).paused():
        new = function.worker()
        eventually(lambda: pod.name not in space.pods.names(), "the paused router's pod to go")

    assert worker_at(paused) == new != old
    assert len(space.pods_of(function)) == 1


@pytest.mark.exclusive
@pytest.mark.extended
def test_the_cli_names_a_router_that_lags(cluster, space):
    lagging = cluster.routers[0]
    space.functions.create(resources.function("hello"))
    route = ["--function", "hello", "--url", space.path("/late")]

    with NodeNetwork(lagging).cut(API_SERVER_PORT):
        warning = space.cli("route", "create", *route).stderr
        assert space.get("/late").status == 404

    assert [node.name for node in cluster.nodes if node.name in warning] == [lagging.name]
    # Once the router has caught up, the call fails for want of the function's package.
    settles(lambda: space.get("/late").status, 500)
