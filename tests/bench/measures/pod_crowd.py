"""Throughput and wasted pods under 50 steady clients of a function that computes, in the lab.

`measure` runs this module as a program inside the lab's network, where it prints its samples.
"""

import json
import sys
from collections.abc import Iterator
from statistics import median

from bench import in_lab, wrk
from bench.processes import await_calm_machine
from bench.report import Row, Target
from bench.trial import Trial, ratios
from harness.cluster import Cluster
from harness.cluster_space import ClusterSpace
from harness.waiting import eventually

CODE = "def main():\n    return str(sum(range(100000)))\n"
CROWD = 50
CROWD_SECONDS = 30
MAX_ROUNDS = 3
# What `troupe env create` gives an environment.
CLIS_POOL_SIZE = 3
CLIS_GRACE_PERIOD = 360
Sample = dict[str, float]


def sample(cluster: Cluster) -> Sample:
    space = ClusterSpace(cluster)
    space.start_pool(CLIS_POOL_SIZE, "python", terminationGracePeriod=CLIS_GRACE_PERIOD)
    function = space.deploy(code=CODE, env="python")
    function.call().ok()
    space.await_pool(CLIS_POOL_SIZE, "python")
    await_calm_machine()
    alone = wrk.run(cluster.url + function.path, 1, 5)
    version = space.pods.page()["metadata"]["resourceVersion"]
    crowd = wrk.run(cluster.url + function.path, CROWD, CROWD_SECONDS)

    # Spare pods linger, and count as well.
    space.await_pool(CLIS_POOL_SIZE, "python")
    with space.pods.watch(resourceVersion=version, timeoutSeconds=1) as events:
        pods = {pod["name"]: pod for pod in (event["object"]["metadata"] for event in events)}
    generic = [pod for pod in pods.values() if "functionName" not in pod["labels"]]
    space.clear()
    cluster.lab.kubectl("delete", "namespace", space.namespace, "--wait=false")
    eventually(lambda: not space.pods.items(), "the namespace's pods to end")
    return {
        "alone": alone.per_second,
        "crowd": crowd.per_second,
        "errors": alone.errors + crowd.errors,
        "added": len(pods) - len(generic),
        "unused": sum("deletionTimestamp" in pod for pod in generic),
    }


def measure(trial: Trial) -> Iterator[Row]:
    if obstacle := in_lab.obstacle():
        yield Row("A crowd on a cluster", [], detail=f"Skipped. {obstacle}")
        return
    rounds: list[Sample] = in_lab.run(__name__, min(trial.rounds, MAX_ROUNDS))
    taken = {name: [one[name] for one in rounds] for name in rounds[0]}
    yield Row(
        f"Calls/s of {CROWD} clients on a cluster, as a share of one client's",
        ratios(taken["crowd"], taken["alone"]),
        Target("≥", 0.8),
        errors=int(sum(taken["errors"])),
        detail=f"{median(taken['crowd']):,.0f} against {median(taken['alone']):,.0f}",
    )
    yield Row(
        "Pods deleted unused meanwhile",
        taken["unused"],
        Target("≤", 5),
        detail=f"{median(taken['added']):.0f} workers were added",
    )


if __name__ == "__main__":
    installed = Cluster()
    installed.install()
    json.dump([sample(installed) for _ in range(int(sys.argv[1]))], sys.stdout)
