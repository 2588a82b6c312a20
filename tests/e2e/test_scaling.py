"""How many workers a function gets, and how many calls each of them takes."""

import pytest

from harness import resources
from harness.waiting import settles

# Each waits at a gate while it loads, and then answers with an identity of its worker.
GATED_CODE = {
    "python": """
import http.client, urllib.parse, uuid
gate = urllib.parse.urlsplit("GATE")
witness = http.client.HTTPConnection(gate.netloc)
witness.request("GET", gate.path)
witness.getresponse().read()
WORKER = uuid.uuid4().hex

def main():
    return WORKER
""",
    "nodejs": """
import { get } from "node:http";
await new Promise((resolve) => get("GATE", (answer) => resolve(answer.resume())));
const worker = String(Math.random());
export default async () => ({ status: 200, body: worker });
""",
}


def statuses(calls):
    return [call.read_response().status for call in calls]


def pool_of(space):
    state = space.installation.state("pool", f"{space.namespace}/puppet")
    return state.get("size"), state.get("ready")


@pytest.mark.parametrize("runtime", GATED_CODE)
def test_a_thousand_first_calls_share_one_lookup_and_one_worker(space, witness, runtime):
    loads = witness.gate()
    code = GATED_CODE[runtime].replace("GATE", loads.url)
    function = space.deploy(code=code, env=runtime, requestsPerPod=1000)

    calls = [function.begin() for _ in range(1000)]
    function.wait_for_queue(1000)
    loads.open()

    assert len({call.read_response().ok().text for call in calls}) == 1
    state = function.state()
    assert (state["lookups"], state["coalesced"], state["coldStarts"]) == (1, 999, 1)
    assert len(loads.visits) == len(function.workers()) == 1


def test_concurrency_and_requests_per_pod_are_exact(space, witness):
    loads, gate = witness.counter(), witness.gate()
    function = space.deploy(
        code=resources.puppet(load_gate=loads), concurrency=3, requestsPerPod=10
    )

    calls = [function.begin(visit=gate) for _ in range(90)]
    gate.visit(30)
    function.wait_for_queue(60)
    # One at a time, so that every freed slot is fought over while all the others are taken.
    for number in range(1, 61):
        gate.visit(number).release()
        gate.visit(30 + number)
    gate.open()

    assert statuses(calls) == [200] * 90
    assert len(gate.visits) == 90
    assert len(loads.visits) == len(gate.workers) == 3
    assert gate.most_held_by_one_worker == 10


def test_by_default_each_slow_call_gets_a_worker_of_its_own(hello, witness):
    gate = witness.gate()

    calls = [hello.begin(visit=gate) for _ in range(8)]
    gate.visit(8)
    gate.open()

    assert len(gate.workers) == 8
    assert statuses(calls) == [200] * 8


def test_warm_calls_need_no_lookup(hello):
    workers = {hello.worker() for _ in range(30)}

    state = hello.state()
    assert (state["coldStarts"], len(workers)) == (1, 1)
    assert state["lookups"] == 1


def test_waiting_callers_are_served_in_order(space, witness):
    function = space.deploy(concurrency=1)
    blocker = witness.gate()
    function.begin(visit=blocker)
    blocker.visit()
    turns = [witness.gate() for _ in range(5)]
    for length, turn in enumerate(turns, 1):
        function.begin(visit=turn)
        function.wait_for_queue(length)

    blocker.open()

    for number, turn in enumerate(turns, 1):
        visit = turn.visit()
        assert sum(len(other.visits) for other in turns) == number
        visit.release()


def test_a_waiting_caller_takes_a_freed_slot_before_a_slow_new_worker(space, witness):
    loads, gate = witness.gate(), witness.gate()
    function = space.deploy(code=resources.puppet(load_gate=loads))
    function.begin(visit=gate)
    loads.visit(1).release()
    busy = gate.visit()
    waiting = function.begin()
    loads.visit(2)

    busy.release()

    assert waiting.read_response().ok().json()["worker"] == busy.worker


def test_a_slow_start_delays_no_other_function(space, witness):
    loads = witness.gate()
    warm = space.deploy("warm")
    warm.call().ok()
    slow_call = space.deploy("slow", resources.puppet(load_gate=loads)).begin()
    slow_load = loads.visit()

    assert warm.call().status == 200
    assert space.deploy("cold").call().status == 200

    assert not slow_load.abandoned()
    slow_load.release()
    assert slow_call.read_response().status == 200


@pytest.mark.parametrize("setting", ["concurrency", "requestsPerPod"])
def test_a_raised_limit_serves_those_who_wait(space, witness, setting):
    function = space.deploy(concurrency=1, requestsPerPod=1)
    gate = witness.gate()
    function.begin(visit=gate)
    gate.visit()
    waiting = function.begin()
    function.wait_for_queue(1)

    function.update(**{setting: 2})

    assert waiting.read_response().status == 200


def test_once_only_gives_every_call_a_fresh_worker(space, witness):
    function = space.deploy(onceOnly=True, requestsPerPod=5, idletimeout=1)
    runs = witness.counter()

    for _ in range(3):
        function.call(visit=runs).ok()
    assert statuses([function.begin(visit=runs) for _ in range(3)]) == [200] * 3

    assert len(runs.workers) == 6
    settles(function.workers, [])


def test_the_pool_follows_poolsize(space):
    space.environments.create(resources.environment("puppet", poolsize=2))
    settles(lambda: pool_of(space), (2, 2))

    for size in (4, 1, 0):
        space.environments.patch("puppet", {"spec": {"poolsize": size}})
        settles(lambda: pool_of(space), (size, size))


@pytest.mark.cluster
def test_a_first_call_takes_a_pooled_worker_and_the_pool_refills(installation, space):
    space.environments.create(resources.environment("puppet", poolsize=2))
    settles(lambda: pool_of(space), (2, 2))
    pooled = [worker["name"] for worker in installation.state("launcher")["workers"]]

    function = space.deploy()
    function.call().ok()

    [worker] = function.workers()
    assert worker in pooled
    settles(lambda: pool_of(space), (2, 2))


def test_before_version_3_the_pool_holds_three(space):
    space.environments.create(resources.environment("puppet", version=2, poolsize=1))

    settles(lambda: pool_of(space), (3, 3))


@pytest.mark.local
def test_a_full_queue_refuses_newcomers_and_serves_the_rest(own_space, witness):
    space = own_space("--max-waiting", 2)
    function = space.deploy(concurrency=1)
    gate = witness.gate()
    calls = [function.begin(visit=gate)]
    gate.visit()
    calls += [function.begin(), function.begin()]
    function.wait_for_queue(2)

    refused = function.call()

    assert refused.failure == (429, "executor", "capacity_exceeded")
    assert refused.headers["Retry-After"] == "1"
    assert space.deploy("other").call().status == 200
    gate.open()
    assert statuses(calls) == [200] * 3


@pytest.mark.local
def test_at_the_bound_on_workers_the_longest_idle_one_makes_room(own_space):
    space = own_space("--max-workers", 2)
    recent, stale, newcomer = (space.deploy(name) for name in ("recent", "stale", "newcomer"))
    kept = recent.worker()
    stale.call().ok()
    recent.call().ok()

    newcomer.call().ok()

    settles(stale.workers, [])
    assert recent.worker() == kept


@pytest.mark.local
def test_at_the_bound_on_workers_a_busy_one_is_waited_for(own_space, witness):
    space = own_space("--max-workers", 1)
    busy, newcomer = space.deploy("busy"), space.deploy("newcomer")
    gate = witness.gate()
    calls = [busy.begin(visit=gate)]
    gate.visit()

    calls.append(newcomer.begin())
    newcomer.wait_for_queue(1)
    assert newcomer.workers() == []
    gate.open()

    assert statuses(calls) == [200, 200]
    settles(busy.workers, [])


@pytest.mark.local
def test_starts_that_hang_are_bounded_and_do_not_hold_up_another_pool(own_space):
    space = own_space("--max-starts", 1)
    runtime = {"image": "silent", "container": {"command": ["/bin/sleep", "600"]}}
    space.environments.create(resources.environment("silent", runtime=runtime, poolsize=8))

    def starting():
        workers = space.installation.state("launcher")["workers"]
        return sum(worker["phase"] == "starting" for worker in workers)

    settles(starting, 4)
    space.outlast_idle_timeout(1)

    assert starting() == 4
