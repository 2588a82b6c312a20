"""Under default settings, no function and no caller takes what the others need."""

import os
import secrets
from pathlib import Path

import pytest

from harness import host, resources
from harness.space import Space
from harness.waiting import eventually, settles
from harness.wire import head

pytestmark = pytest.mark.local

BROKE = (500, "function", "function_error")
GREEDY = """
import itertools, threading
from flask import request

def main():
    chunk, kept = b"x" * 2**20, []
    if request.args["of"] == "threads":
        threading.stack_size(2**16)
        for _ in range(5000):
            threading.Thread(target=threading.Event().wait).start()
        threading.Event().wait()
    with open("/tmp/ballast", "wb") as one, open("/dev/shm/ballast", "wb") as other:
        for file in itertools.cycle([one, other]):
            if request.args["of"] == "heap":
                kept.append(bytearray(chunk))
            else:
                file.write(chunk)
"""
THREADED = """
import threading

def main():
    threading.stack_size(2**16)
    for _ in range(2100):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    return "started"
"""


def log(function):
    return function.space.cli("fn", "logs", "--name", function.name).stdout


@pytest.fixture
def small_machine():
    """A command that runs another in a control group with 768 MiB."""
    own = dict(line.split(":")[1:] for line in Path("/proc/self/cgroup").read_text().split())
    if "memory" in own:
        parent, limit = Path(f"/sys/fs/cgroup/memory{own['memory']}"), "memory.limit_in_bytes"
    else:
        # In version 2, a group with processes can limit no group below it.
        parent, limit = Path("/sys/fs/cgroup"), "memory.max"
    if not os.access(parent / "cgroup.procs", os.W_OK):
        pytest.skip("only root can make a control group")
    group = parent / f"troupe-test-{secrets.token_hex(4)}"
    group.mkdir()
    (group / limit).write_text("768M")
    yield ["sh", "-ec", f'echo $$ >{group}/cgroup.procs; exec "$@"', "-"]
    settles((group / "cgroup.procs").read_text, "")
    group.rmdir()


@pytest.mark.parametrize("of", ["heap", "files"])
@pytest.mark.usefixtures("needs_sandbox")
def test_when_memory_runs_out_the_largest_worker_goes_and_is_told_why(small_machine, new_node, of):
    node = new_node()
    node.under = small_machine
    space = Space(node.start())
    neighbour, greedy = space.deploy("neighbour"), space.deploy("greedy", GREEDY, "python")
    worker = neighbour.worker()

    assert greedy.call(of=of).failure == BROKE

    eventually(lambda: "the machine was running out of memory" in log(greedy), "the cause")
    assert neighbour.worker() == worker


def test_a_function_gets_2_gib_from_a_machine_that_has_them(hello):
    assert hello.call(do="hoard", megabytes=2048).status == 200


def test_the_kernel_would_kill_a_worker_before_the_node(node, hello):
    hello.call().ok()
    [worker] = host.worker_processes(hello)

    scores = [int(Path(f"/proc/{pid}/oom_score_adj").read_text()) for pid in (worker.pid, node.pid)]

    assert scores[0] == 1000 > scores[1]


@pytest.mark.usefixtures("needs_sandbox")
def test_a_worker_with_thousands_of_threads_goes_and_is_told_why(space, hello):
    worker, greedy = hello.worker(), space.deploy("greedy", GREEDY, "python")

    assert greedy.call(of="threads").failure == BROKE

    eventually(lambda: "more than 4096 processes and threads" in log(greedy), "the cause")
    assert hello.worker() == worker


def test_a_small_node_starts_workers_while_their_user_has_thousands_of_threads(space, own_space):
    for name in ("one", "other"):
        space.deploy(name, THREADED, "python").call().ok()

    assert own_space("--max-workers", 1).deploy().call().status == 200


def test_stalled_uploads_take_no_worker_of_a_neighbour_nor_the_last_room(own_space):
    space = own_space("--max-workers", 16)
    warm, cold, flooded = (space.deploy(name) for name in ("warm", "cold", "flooded"))
    worker = warm.worker()
    upload = head("POST", flooded.path, {"Content-Length": 10**7}) + b"x" * 2**16

    for _ in range(20):
        space.connect().send(upload)
    settles(lambda: len(flooded.workers()), 14)

    assert cold.call().status == 200
    assert warm.worker() == worker


@pytest.mark.sanitize
def test_a_load_that_hangs_gets_another_attempt_beside_it(space, witness):
    loads = witness.gate()
    function = space.deploy(code=resources.puppet(load_gate=loads))
    first = function.begin()
    loads.visit().release()
    first.read_response().ok()
    function.call(do="die")
    settles(function.workers, [])

    call = function.begin()
    hung, second = loads.visit(2), loads.visit(3)
    second.release()

    assert call.read_response().ok().json()["worker"] == second.worker
    eventually(hung.abandoned, "the hung load to be ended")


@pytest.mark.sanitize
def test_a_worker_that_is_killed_while_it_loads_is_not_held_against_the_code(own_space, witness):
    space, loads = own_space(), witness.gate()
    call = space.deploy(code=resources.puppet(load_gate=loads)).begin()

    # Two failures of the code's own would fail the call.
    for number in (1, 2):
        loads.visit(number)
        workers = space.installation.state("launcher")["workers"]
        [loading] = [worker for worker in workers if worker["phase"] == "loading"]
        host.Process.find(loading["pid"]).kill()
    loads.open()

    assert call.read_response().status == 200
    assert space.functions.verdict("hello", "Ready")[0] == "True"
