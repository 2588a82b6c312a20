"""`helm upgrade`, while calls go on."""

import pytest

from callers import Callers
from harness import resources
from harness.waiting import eventually


@pytest.mark.exclusive
def test_an_upgrade_that_replaces_every_node_fails_no_call_and_keeps_warm_pods(
    cluster, space, triggers
):
    release, url = cluster.release, cluster.release.service_url()
    warm, unshared = space.deploy(requestsPerPod=30), space.deploy("unshared", concurrency=2)
    cold = space.deploy("cold", resources.stored(space.api.upload(resources.puppet("stored"))))
    worker = warm.worker()
    old_nodes, [old_api] = {node.name for node in cluster.nodes}, cluster.nodes_of("api")
    keys = release.secret("link"), release.secret("keys")

    with (
        Callers([url] * 6, warm.target(do="linger", seconds=0.02)) as callers,
        Callers([url] * 2, unshared.path) as others,
    ):
        callers.await_answers()
        others.await_answers()
        old_pods = {*eventually(warm.workers, "a pod"), *eventually(unshared.workers, "a pod")}
        cluster.begin_upgrade(podAnnotations={"upgraded-for": space.namespace})
        triggers.give_work()
        eventually(lambda: old_api.name not in release.pods.names(), "the API node to go")
        # Its code is on the volume, which no node serves just now.
        assert cold.begin_at(url).read_response().ok().json()["version"] == "stored"
        cluster.connect()
        callers.await_answers()
        others.await_answers()

    assert old_nodes.isdisjoint(node.name for node in cluster.nodes)
    assert callers.workers == {worker}
    assert len(space.pods_of(warm)) == 1
    assert old_pods <= {pod.name for pod in space.live_pods("managed=false")}
    assert (release.secret("link"), release.secret("keys")) == keys
    triggers.assert_nothing_lost_or_repeated()
