"""The API server or all nodes are away for a while."""

from contextlib import contextmanager

import pytest

from harness import resources
from harness.client import with_query
from harness.traffic import Traffic
from harness.waiting import eventually, settles

pytestmark = pytest.mark.exclusive

RESIGNED = "no longer holds the triggers role"


@pytest.fixture(autouse=True)
def recovers(cluster):
    yield
    eventually(lambda: cluster.cli("check", status=None).returncode == 0, "`check` to pass again")


@contextmanager
def api_stopped(lab):
    lab.control("stop-api")
    try:
        yield
    finally:
        lab.control("start-api")


def history_is_gone(collection, version):
    query = {"resourceVersion": version, "resourceVersionMatch": "Exact"}
    return collection.api.request("GET", with_query(collection.path, query)).status == 410


def test_warm_functions_outlast_the_api_server_and_changes_are_caught_up(
    cluster, lab, space, triggers
):
    steady, changed, deleted = (space.deploy(name) for name in ("steady", "changed", "deleted"))
    worker = steady.worker()
    deleted.call().ok()
    space.route("exposed", "steady", relativeurl=space.path("/exposed"), createingress=True)
    eventually(space.ingresses, "an Ingress")
    version = space.functions.page()["metadata"]["resourceVersion"]
    resignations = cluster.log().count(RESIGNED)

    # The nodes are kept away for longer, or nothing could change without their knowledge.
    with lab.unreachable_from(*(node.address for node in cluster.nodes)):
        with api_stopped(lab), Traffic(steady, clients=1) as traffic:
            assert {response.json()["worker"] for response in traffic.sample(200)} == {worker}
            assert cluster.get("/readyz").status == 200
        changed.replace_code(resources.puppet("2"))
        space.functions.delete("deleted")
        space.triggers.delete("exposed")
        space.triggers.create(resources.trigger("new", "steady", relativeurl=space.path("/new")))
        triggers.give_work()
        # With a restart, since the API server keeps recent history in memory too.
        with api_stopped(lab):
            lab.control("compact")
        eventually(lambda: history_is_gone(space.functions, version), "a 410")
        assert (deleted.call().status, space.get("/new").status) == (200, 404)
        # A role that ran out just after the outage would repeat the events of its last moment.
        eventually(lambda: cluster.log().count(RESIGNED) > resignations, "the role to run out")

    settles(lambda: (space.get("/new").status, space.get("/exposed").status), (200, 404))
    settles(lambda: deleted.call().status, 404)
    settles(lambda: changed.describe()["version"], "2")
    settles(lambda: space.pods_of(deleted) + space.ingresses(), [])
    assert steady.worker() == worker
    triggers.assert_nothing_lost_or_repeated()


@pytest.mark.extended
def test_with_a_long_grace_period_a_first_call_does_not_wait_for_its_relabel(lab, space):
    [generic] = space.start_pool(1, terminationGracePeriod=360)
    function = space.deploy()

    with api_stopped(lab):
        worker = function.worker()

    settles(lambda: [pod.name for pod in space.pods_of(function)], [generic.name])
    assert function.worker() == worker


@pytest.mark.extended
def test_without_the_api_server_a_restarted_runtime_is_not_taken_for_a_loaded_one(
    cluster, lab, space, witness
):
    starts = witness.counter()
    runtime = resources.puppet_runtime(START_GATE=starts.url)
    space.environments.create(resources.environment("puppet", runtime=runtime))
    function = space.deploy()
    worker = function.worker()
    [pod] = space.pods_of(function)

    def patience(seconds):
        change = {"spec": {"InvokeStrategy": resources.strategy(SpecializationTimeout=seconds)}}
        cluster.await_effect(space.functions.patch("hello", change))

    patience(1)
    settles(lambda: len(space.pods.names()), 1)
    with api_stopped(lab):
        so_far = len(starts.visits)
        pod.process("puppet").kill()
        starts.visit(so_far + 1)
        # An empty puppet would answer 200.
        assert function.call().failure == (500, "executor", "specialization_failed")

    patience(120)
    assert function.worker() != worker


@pytest.mark.extended
def test_restarted_nodes_adopt_serving_pods_and_remove_the_rest(cluster, space):
    archive = resources.stored(space.api.upload(resources.puppet(space.namespace)))
    kept, changed, deleted = (space.deploy(name) for name in ("kept", "changed", "deleted"))
    stored = space.deploy("stored", archive)
    worker, *_ = (function.worker() for function in (kept, changed, deleted))
    outdated = {pod.name for function in (changed, deleted) for pod in space.pods_of(function)}
    space.route("exposed", "kept", relativeurl=space.path("/exposed"), createingress=True)
    eventually(space.ingresses, "an Ingress")
    token = cluster.token

    with cluster.stopped():
        changed.replace_code(resources.puppet("2"))
        space.functions.delete("deleted")
        space.triggers.delete("exposed")

    assert (kept.worker(), cluster.token) == (worker, token)
    settles(lambda: changed.describe()["version"], "2")
    assert stored.describe()["version"] == space.namespace
    settles(lambda: outdated.intersection(space.pods.names()), set())
    settles(space.ingresses, [])
