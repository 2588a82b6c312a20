"""A new process that cannot serve leaves the old one serving, and the command says why."""

import os
import signal
from pathlib import Path

import pytest

from harness import resources
from harness.host import Process, descendants, wait_for_end
from harness.restarts import Clients, Program, new_process, restart, restarting, run_folders
from harness.space import Space
from harness.waiting import eventually, settles

pytestmark = pytest.mark.local("on a cluster, Kubernetes replaces the pods")


def refusal(node, *flags, **variables):
    said = node.cli("restart", *flags, status=1, env=variables).stderr
    assert "the node was not restarted: " in said
    return said


def warm_function(space, loads):
    """Each later load of it waits at the gate."""
    function = space.deploy(code=resources.puppet(load_gate=loads))
    call = function.begin()
    loads.visit().release()
    call.read_response().ok()
    return function


def test_a_program_that_cannot_start_leaves_the_old_one_serving(new_node, tmp_path):
    node = new_node()
    program = Program(node, tmp_path)
    hello = Space(node.start()).deploy(requestsPerPod=10)
    worker = hello.worker()

    with Clients(hello.worker):
        program.path.unlink()
        assert f"cannot run {program.path}: No such file" in refusal(node)
        program.replace("garbage")
        assert "Exec format error" in refusal(node)
        program.replace("#!/bin/sh\nexit 3\n")
        assert "ended before it served" in refusal(node)
        assert hello.worker() == worker

        program.upgrade()
        restart(node)


def test_a_setting_that_cannot_be_used_leaves_the_old_one_serving(own_space, tmp_path):
    usual = {"TROUPE_MCP_LISTEN": "127.0.0.1:0"}
    space = own_space(**usual)
    node, hello = space.installation, space.deploy()
    worker = hello.worker()

    for variables, reason in (
        ({"TROUPE_DRAIN_TIMEOUT": "soon"}, "drain-timeout"),
        ({"TROUPE_ACCESS_LOG": str(tmp_path / "no/such/folder")}, "--access-log"),
        ({"TROUPE_MCP_LISTEN": ""}, "a restart cannot move --mcp-listen"),
        ({"TROUPE_LEDGER": "off"}, "a restart cannot change --ledger"),
    ):
        assert reason in refusal(node, "--with-environment", **usual | variables)

    assert hello.worker() == worker
    settles(lambda: run_folders(node), ["run"])
    # Those variables were for one try only.
    restart(node)


@pytest.mark.sanitize
def test_a_warm_function_that_no_longer_loads_stops_the_restart(own_space, witness):
    space, loads = own_space(), witness.gate()
    node, hello = space.installation, warm_function(space, loads)
    worker = hello.worker()
    loads.open("fail")

    said = refusal(node)

    assert f"function {hello.qualified_name} does not load in the new process" in said
    assert "told to fail" in said
    assert hello.worker() == worker
    assert space.functions.verdict("hello", "Ready") == ("True", "Available")
    settles(lambda: run_folders(node), ["run"])

    node.cli(*said.partition("first run 'troupe ")[2].partition("'")[0].split())
    restart(node)


def test_a_new_process_that_is_killed_while_it_loads_leaves_nothing_behind(own_space, witness):
    space, loads = own_space(), witness.gate()
    node, hello = space.installation, warm_function(space, loads)
    worker, before = hello.worker(), descendants(node.pid)

    with restarting(node) as command:
        load = loads.visit(2)
        new = [process for process in descendants(node.pid) if process not in before]
        new[0].kill()
        assert "the new process ended before it served" in command.result().stderr

    assert hello.worker() == worker
    eventually(load.abandoned, "the new process's worker to end")
    wait_for_end(new)
    settles(Path(f"/proc/{new[0].pid}").exists, False)
    settles(lambda: run_folders(node), ["run"])


@pytest.mark.sanitize
def test_a_stop_ends_a_restart_that_hangs_and_lets_calls_finish(own_space, witness):
    space, loads, calls = own_space(), witness.gate(), witness.gate()
    node = space.installation
    call = warm_function(space, loads).begin(visit=calls)
    calls.visit()

    with restarting(node) as command:
        loads.visit(2)
        everyone = [Process.find(node.pid), *descendants(node.pid)]
        os.kill(node.pid, signal.SIGTERM)
        assert "the node was asked to stop meanwhile" in command.result().stderr
    calls.open()

    assert call.read_response().status == 200
    node.wait()
    wait_for_end(everyone)
    assert run_folders(node) == []


def test_a_second_restart_is_refused_while_one_is_under_way(own_space, witness):
    space, loads = own_space(), witness.gate()
    node, hello = space.installation, warm_function(space, loads)

    with restarting(node) as first:
        load = loads.visit(2)
        assert "restarting or stopping already" in node.cli("restart", status=1).stderr
        load.release()
        new_process(first.result())

    assert hello.worker() == load.worker
