"""What a restart does about workers and builds."""

import pytest

from harness import builds, resources
from harness.executors import deploy_container, free_port, podspec
from harness.host import wait_for_end, worker_processes
from harness.restarts import Clients, new_process, restart, restarting
from harness.waiting import eventually, settles

pytestmark = pytest.mark.local("on a cluster, pods outlive the nodes")


def test_warm_workers_are_loaded_before_calls_move_and_cold_functions_stay_cold(own_space, witness):
    space, loads, calls = own_space(), witness.gate(), witness.gate()
    warm, cold = space.deploy(code=resources.puppet(load_gate=loads)), space.deploy("cold")
    held = [warm.begin(visit=calls) for _ in range(2)]
    for number in (1, 2):
        loads.visit(number).release()
    calls.visit(2)
    calls.open()
    old = {call.read_response().ok().json()["worker"] for call in held}

    with restarting(space.installation) as command:
        for number in (3, 4):
            load = loads.visit(number)
            assert {warm.worker() for _ in range(10)} <= old
            assert not command.done()
            load.release()
        new_process(command.result())

    # A further load would block at the gate.
    assert {warm.worker() for _ in range(10)} <= loads.workers - old
    assert (len(warm.workers()), cold.workers()) == (2, [])


@pytest.mark.extended
def test_the_old_process_stops_its_idle_workers_while_a_call_is_open(own_space, witness):
    space, gate = own_space(), witness.gate()
    idle, call = space.deploy(), space.deploy("busy").begin(visit=gate)
    idle.call().ok()
    gate.visit()
    old = worker_processes(idle)

    restart(space.installation)

    wait_for_end(old)
    gate.open()
    assert call.read_response().status == 200


@pytest.mark.extended
def test_a_failed_update_does_not_hinder_a_restart(own_space, witness):
    space = own_space()
    hello = space.deploy()
    hello.call().ok()
    hello.replace_code(resources.puppet("2", load_gate=witness.counter("fail")))
    settles(lambda: space.functions.verdict("hello", "Released")[0], "False")

    restart(space.installation)

    assert len(hello.workers()) == 1
    assert hello.describe()["version"] == "1"


def test_calls_to_a_server_on_a_fixed_port_wait_for_the_old_workers_last_call(own_space, witness):
    space, gate, port = own_space(), witness.gate(), free_port()
    function = deploy_container(space, podspec=podspec(str(port), port=port))
    old = function.worker()
    running = function.begin(visit=gate)
    gate.visit()

    restart(space.installation)
    waiting = function.begin()
    function.wait_for_queue(1)
    gate.open()

    before, after = (call.read_response().ok().json() for call in (running, waiting))
    assert before["worker"] == old != after["worker"]
    assert after["port"] == port


@pytest.mark.extended
def test_a_server_on_a_fixed_port_fails_no_call_under_load(own_space):
    space, port = own_space(), free_port()
    function = deploy_container(space, podspec=podspec(str(port), port=port))

    with Clients(function.worker, function.worker) as clients:
        clients.await_round()
        restart(space.installation)
        clients.await_round()


def test_a_build_under_way_starts_again_and_succeeds(own_space, witness):
    space, gate = own_space(), witness.gate()
    package = builds.build(space, builds.source(gate=gate))

    # As many crashes would fail it.
    for number in (1, 2, 3):
        build = gate.visit(number)
        restart(space.installation)
        eventually(build.abandoned, "the old process to end its build")

    gate.visit(4).release()
    package.succeeds().expose()
    package.serves("1")
