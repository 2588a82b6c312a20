"""How long cold calls wait when the active pool node is lost, with the chart in the lab."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from bench import in_lab
from bench.processes import await_calm_machine
from bench.report import Row, Target
from bench.trial import Trial, interleave
from harness.cluster import NAME, Cluster
from harness.cluster_space import ClusterSpace
from harness.node_network import LINK_PORT, NodeNetwork
from harness.pods import NODE, Pod
from harness.release import replicas
from harness.waiting import eventually

MAX_ROUNDS = 3
Fault = Callable[[Cluster, Pod], AbstractContextManager[None]]


@contextmanager
def killed(cluster: Cluster, node: Pod) -> Iterator[None]:
    node.process(NODE).kill()
    yield
    cluster.await_restart(node)
    # The kubelet waits longer before each further restart of the same pod.
    cluster.release.pods.delete(node.name)
    eventually(lambda: node.name not in cluster.release.pods.names(), "the killed node to go")


FAULTS: dict[str, Fault] = {
    "killed": killed,
    "paused": lambda _, node: node.process(NODE).paused(),
    "cut off": lambda _, node: NodeNetwork(node).cut(),
    "cut off from the other nodes": lambda _, node: NodeNetwork(node).cut(LINK_PORT),
}


def time_cold_calls(cluster: Cluster, fault: Fault) -> float:
    space = ClusterSpace(cluster)
    space.start_pool(2)
    function = space.deploy(requestsPerPod=30)
    await_calm_machine()
    with fault(cluster, cluster.holder("pool")):
        started = time.perf_counter()
        for call in [function.begin_at(url) for url in cluster.router_urls]:
            call.read_response().ok()
        elapsed = time.perf_counter() - started
    cluster.connect()
    space.hang_up()
    space.clear()
    eventually(lambda: not space.pods.items(), "the namespace's pods to end")
    return elapsed


def sample(rounds: int) -> dict[str, list[float]]:
    cluster = Cluster(NAME, **replicas(router=3))
    cluster.install()
    timings = {name: partial(time_cold_calls, cluster, fault) for name, fault in FAULTS.items()}
    return interleave(rounds, timings)


def measure(trial: Trial) -> Iterator[Row]:
    if obstacle := in_lab.obstacle():
        yield Row("Failover", [], detail=f"Skipped. {obstacle}")
        return
    for fault, seconds in in_lab.run(__name__, min(trial.rounds, MAX_ROUNDS)).items():
        yield Row(f"Cold calls' wait when the pool node is {fault}", seconds, Target("<", 15), "s")


if __name__ == "__main__":
    json.dump(sample(int(sys.argv[1])), sys.stdout)
