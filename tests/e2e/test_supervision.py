"""An actor that is killed comes back with its state."""

import pytest

from harness import admin, resources
from harness.cluster import Cluster
from harness.traffic import Traffic
from harness.waiting import eventually, settles

pytestmark = pytest.mark.sanitize

SINGLETONS = ["store", "watcher", "peers", "router", "pool-manager"]
SURVIVABLE = [*SINGLETONS, "pool", "function"]
# Other tests' triggers may have brought these about.
OF_TRIGGERS = {"positions", "timer", "watch", "queue"}


def kinds(*names):
    """Restarting one of the singletons concerns every test that runs at the same time."""
    return pytest.mark.parametrize(
        "kind",
        [pytest.param(n, marks=[pytest.mark.exclusive] if n in SINGLETONS else []) for n in names],
    )


def restart(function, kind):
    """On each node that has the actor, one after the other."""
    space, installation = function.space, function.space.installation
    names = {"pool": f"{space.namespace}/puppet", "function": function.qualified_name}
    name = names.get(kind, kind)

    def hosts():
        return [a["node"] for a in installation.actors() if (a["kind"], a["name"]) == (kind, name)]

    for node in eventually(hosts, f"a node with the actor {name}"):
        admin.restart(installation, kind, name, node)
        if kind == "peers" and isinstance(installation, Cluster):
            installation.connect()


def test_the_admin_view_lists_every_actor_with_its_state(installation, space, hello):
    assert installation.actor("function", hello.qualified_name) == {}
    hello.call().ok()

    listed = {actor["kind"] for actor in installation.actors()} - OF_TRIGGERS
    here = ["ingress", "membership"] if isinstance(installation, Cluster) else ["dispatcher"]
    others = ["supervisor", "launcher", "builder", "triggers", "canary", "releaser"]
    assert listed == {*others, *SURVIVABLE, *here}
    state = hello.state()
    assert (state["lookups"], state["coldStarts"], state["loadFailures"]) == (1, 1, 0)
    [lease] = state["leases"]
    assert (lease["slots"], lease["draining"]) == (1, False)
    loaded = installation.state("pool-manager")["workers"]
    [worker] = [worker for worker in loaded if worker["name"] == lease["worker"]]
    assert worker["function"] == hello.qualified_name
    assert worker["environment"] == f"{space.namespace}/puppet"
    assert (worker["revision"], worker["phase"]) == (state["revision"], "leased")
    assert [lease["slots"] for lease in worker["leases"]] == [1]


@kinds(*SURVIVABLE)
def test_a_restart_under_load_fails_no_call_and_keeps_warm_workers(space, kind):
    function = space.deploy(concurrency=1, requestsPerPod=2)
    worker = function.worker()

    with Traffic(function) as traffic:
        for _ in range(2):
            restart(function, kind)
            assert {response.json()["worker"] for response in traffic.sample()} == {worker}

        function.replace_code(resources.puppet("2"))
        assert {response.json()["version"] for response in traffic.sample()} == {"2"}

    assert space.deploy("newcomer").call().status == 200
    settles(lambda: len(function.workers()), 1)


@kinds("router", "pool-manager", "function")
def test_a_restart_forgets_neither_a_taken_slot_nor_a_waiting_caller(space, witness, kind):
    function = space.deploy(concurrency=1)
    gate = witness.gate()
    calls = [function.begin(visit=gate)]
    gate.visit()
    calls.append(function.begin(visit=gate))
    function.wait_for_queue(1)

    restart(function, kind)
    calls.append(function.begin(visit=gate))
    function.wait_for_queue(2)
    for number in (1, 2, 3):
        gate.visit(number).release()

    assert [call.read_response().status for call in calls] == [200] * 3
    assert (len(gate.workers), gate.most_held_by_one_worker) == (1, 1)


@kinds("pool-manager", "pool", "function")
@pytest.mark.cluster
def test_a_restart_during_a_cold_start_fails_no_call_and_strands_no_worker(space, witness, kind):
    loads = witness.gate()
    function = space.deploy(code=resources.puppet(load_gate=loads), concurrency=1)
    call = function.begin()
    loads.visit()

    restart(function, kind)
    loads.open()

    assert call.read_response().status == 200
    settles(lambda: len(function.workers()), 1)


@kinds("pool-manager", "function")
def test_a_worker_from_before_a_restart_is_still_reaped(hello, kind):
    hello.call().ok()
    [worker] = eventually(hello.workers, "the worker")

    restart(hello, kind)
    settles(hello.workers, [worker])
    hello.update(idletimeout=0)

    settles(hello.workers, [])


@pytest.mark.local
def test_the_launchers_workers_end_with_it_and_are_replaced(space, hello, witness):
    gate = witness.gate()
    call = hello.begin(visit=gate)
    visit = gate.visit()

    restart(hello, "launcher")

    assert call.read_response().failure == (500, "function", "function_error")
    settles(visit.abandoned, True)
    assert hello.worker() != visit.worker
    assert len(gate.visits) == 1


@pytest.mark.parametrize(
    ("query", "status"),
    [("kind=function&name=no/such", 404), ("kind=supervisor", 400), ("kind=store&node=all", 400)],
)
def test_only_one_actor_that_exists_and_has_a_parent_is_restarted(installation, query, status):
    assert installation.api.request("POST", f"/admin/actors/restart?{query}").status == status
