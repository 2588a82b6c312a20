"""What /admin says of one function: its workers, its waiters, its cold starts and its failures."""

from datetime import datetime

import pytest

from harness import resources
from harness.admin import details, details_after, slow_starting_runtime, view
from harness.api import refusal
from harness.executors import scale
from harness.inbox import now
from harness.waiting import Stopwatch, eventually, settles
from harness.wire import CutShortError, head

alike_on_a_cluster = pytest.mark.local("a router counts in the same way on a cluster")


def pick(entry, *fields):
    return tuple(entry[field] for field in fields)


def lets_pass(seconds):
    """For a phase that the test holds open, and that must be reported as at least so long."""
    clock = Stopwatch()
    eventually(lambda: clock.seconds > seconds, "time to pass")


@alike_on_a_cluster
def test_a_function_that_was_never_called_shows_its_settings(space):
    settings = {"concurrency": 7, "requestsPerPod": 3, "functionTimeout": 9, "idletimeout": 11}
    shown = details(space.deploy(entry="main.run", **settings))

    assert pick(shown, "state", "ready", "workers", "calls") == ("untried", True, 0, 0)
    assert pick(shown, "environment", "executor", "package") == ("puppet", "poolmgr", "hello")
    assert pick(shown, "entryPoint", "hasBuild", "gaps") == ("main.run", False, [])
    assert shown["uid"] == space.functions.get("hello")["metadata"]["uid"]
    assert shown["limits"] == {
        "minWorkers": 0,
        "maxWorkers": 7,
        "slotsPerWorker": 3,
        "timeoutSeconds": 9,
        "idleTimeoutSeconds": 11,
    }
    assert shown["history"] == {"calls": [0] * 60, "errors": [0] * 60, "meanMs": [None] * 60}


@alike_on_a_cluster
def test_standing_workers_are_shown_before_any_call(space):
    function = space.deploy(InvokeStrategy=scale(2, 3))

    settles(lambda: pick(details(function), "state", "workers", "calls"), ("warm", 2, 0))
    assert pick(details(function)["limits"], "minWorkers", "maxWorkers") == (2, 3)


def test_a_function_that_does_not_exist_is_named(space):
    status = refusal(view, space.api, f"functions/{space.namespace}/absent")

    assert status["code"] == 404
    assert "absent" in status["message"]


def test_a_cold_burst_shows_its_waiters_and_then_one_lookup_and_one_worker(space, witness):
    loads, gate = witness.gate(), witness.gate()
    function = space.deploy(
        code=resources.puppet(load_gate=loads), concurrency=1, requestsPerPod=30
    )
    counts = ("waiting", "inFlight", "lookups", "coalesced", "coldStarts", "calls")

    calls = [function.begin(visit=gate) for _ in range(30)]
    settles(lambda: pick(details(function), *counts), (30, 0, 1, 29, 0, 0))
    loads.open()
    gate.visit(30)

    shown = details(function)
    assert pick(shown, *counts) == (0, 30, 1, 29, 1, 0)
    [worker], [router] = shown["workerList"], [r for r in shown["routers"] if r["leases"]]
    assert [worker["name"]] == function.workers()
    assert pick(worker, "revision", "phase") == (shown["revision"], "leased")
    assert worker["leases"] == [{"router": router["node"], "slots": 30}]
    lease = {"worker": worker["name"], "slots": 30, "inUse": 30, "draining": False}
    assert router["leases"] == [lease]
    gate.open()
    assert {call.read_response().status for call in calls} == {200}
    assert pick(details_after(function, 30), "state", "errors", "inFlight") == ("warm", 0, 0)


HOARDS_AND_COMPUTES = """
import time

kept = []

def main():
    kept.append(b"x" * 2**26)
    until = time.process_time() + 0.3
    while time.process_time() < until:
        pass
    return "done"
"""


@pytest.mark.local("the lab has no metrics API")
def test_a_worker_shows_its_own_memory_and_cpu(space, hello):
    hungry = space.deploy("hungry", code=HOARDS_AND_COMPUTES, env="python")
    hungry.call().ok()
    hello.call().ok()
    [before] = details(hungry)["workerList"]

    hungry.call().ok()

    [after], [modest] = details(hungry)["workerList"], details(hello)["workerList"]
    assert after["memoryBytes"] - before["memoryBytes"] == pytest.approx(2**26, rel=0.1)
    assert after["cpuSeconds"] - before["cpuSeconds"] > 0.25
    assert after["cpuPercent"] > 0
    assert 0 < modest["memoryBytes"] < 2**26
    heading, row = space.cli("fn", "pods", "--name", "hungry").stdout.splitlines()
    shown = dict(zip(heading.split(), row.split(), strict=True))
    assert float(shown["MEMORY"].removesuffix("Mi")) > 128
    assert float(shown["CPUTIME"].removesuffix("s")) > 0.5
    assert "CPUTIME" in space.cli("fn", "describe", "--name", "hungry").stdout


@alike_on_a_cluster
def test_after_an_update_the_busy_worker_is_seen_to_drain(hello, witness):
    gate = witness.gate()
    hello.begin(visit=gate)
    gate.visit()
    old = details(hello)["revision"]

    hello.replace_code(resources.puppet("2"))
    hello.call().ok()

    shown = details(hello)
    revisions = {worker["name"]: worker["revision"] for worker in shown["workerList"]}
    leases = {revisions[each["worker"]]: each["draining"] for each in shown["routers"][0]["leases"]}
    assert leases == {old: True, shown["revision"]: False}


@alike_on_a_cluster
def test_recent_calls_tell_waiting_for_a_slot_from_running(space, witness):
    function, gate = space.deploy(concurrency=1), witness.gate()
    clock = Stopwatch()
    calls = [function.begin(visit=gate)]
    gate.visit()
    calls.append(function.begin())
    function.wait_for_queue(1)
    lets_pass(0.2)
    gate.open()
    for call in calls:
        call.read_response().ok()

    recent = details_after(function, 2)["recent"]

    assert 100 <= recent["meanWaitMs"] <= recent["meanMs"] - 100
    assert 200 <= recent["meanMs"] <= recent["maxMs"] <= clock.seconds * 1000
    settles(lambda: sum(details(function)["history"]["calls"]), 2)


@pytest.mark.parametrize(
    "phase",
    [pytest.param("waitingMs", marks=pytest.mark.local("a pod takes its time")), "loadingMs"],
)
def test_a_cold_start_shows_the_phase_in_which_it_spent_its_time(space, witness, phase):
    gate = witness.gate()
    if phase == "waitingMs":
        runtime = slow_starting_runtime(gate)
        space.environments.create(resources.environment("puppet", runtime=runtime))
    function = space.deploy(code=resources.puppet(load_gate=gate if phase == "loadingMs" else None))
    clock, began = Stopwatch(), now()
    call = function.begin()
    gate.visit()
    lets_pass(0.3)
    gate.open()
    call.read_response().ok()

    [start] = details(function)["recentColdStarts"]

    assert start[phase] >= 300
    assert sum(pick(start, "waitingMs", "fetchingMs", "loadingMs")) <= clock.seconds * 1000
    assert ([start["worker"]], start["error"]) == (function.workers(), "")
    assert began.replace(microsecond=0) <= datetime.fromisoformat(start["time"]) <= now()


@pytest.mark.extended
@alike_on_a_cluster
def test_the_ten_newest_cold_starts_are_kept(space):
    function = space.deploy(onceOnly=True)
    workers = []

    for _ in range(12):
        function.call().ok()
        workers.append(details(function)["recentColdStarts"][0]["worker"])

    shown = details(function)
    assert [start["worker"] for start in shown["recentColdStarts"]] == workers[:-11:-1]
    assert shown["coldStarts"] == len(set(workers)) == 12


def test_a_failed_load_is_in_the_state_the_cold_starts_and_the_failures(space, witness):
    function = space.deploy(code=resources.puppet(load_gate=witness.counter("fail")))

    request_id = function.call().json()["requestId"]

    settles(lambda: details(function)["state"], "broken")
    shown = details_after(function, 1)
    [failure] = shown["failures"]
    assert pick(shown, "ready", "reason", "errors", "coldStarts") == (False, "LoadFailed", 1, 0)
    assert pick(failure, "requestId", "reason") == (request_id, "specialization_failed")
    causes = [shown["message"], failure["cause"], *(s["error"] for s in shown["recentColdStarts"])]
    assert [":1: told to fail" in cause for cause in causes] == [True] * 4


@alike_on_a_cluster
@pytest.mark.parametrize(
    ("orders", "timeout", "status", "reason"),
    [
        ({"status": 503}, 60, 503, "function_response"),
        ({"do": "die"}, 60, 500, "function_error"),
        ({"do": "linger", "seconds": 60}, 1, 504, "function_timeout"),
    ],
)
def test_a_failure_has_its_request_and_its_cause(space, orders, timeout, status, reason):
    function = space.deploy()
    function.call().ok()
    [worker] = function.workers()
    function.update(functionTimeout=timeout)

    response = function.call(b"body", password="in-the-query", **orders)

    shown = details_after(function, 2)
    [failure] = shown["failures"]
    assert pick(shown, "state", "errors") == ("failing", 1)
    assert failure["requestId"] == response.headers["X-Fission-Request-ID"]
    assert pick(failure, "status", "reason", "worker") == (status, reason, worker)
    assert pick(failure, "method", "path") == ("POST", function.path)
    assert failure["cause"]
    assert "in-the-query" not in str(shown)


@alike_on_a_cluster
def test_an_answer_that_breaks_off_is_a_failure_despite_its_status(hello, witness):
    gate, text = witness.gate(), "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nstart"
    wire = hello.begin(do="recite", text=text, pause=gate, close=1)
    response = wire.read_head()
    gate.open()
    with pytest.raises(CutShortError):
        wire.read_body(response)

    shown = details_after(hello, 1)

    assert (shown["errors"], shown["failures"][0]["reason"]) == (1, "answer_cut_off")


@pytest.mark.local
def test_a_full_queue_is_a_failure_and_a_hang_up_or_a_404_is_none(own_space, witness):
    function, gate = own_space("--max-waiting", 1).deploy(concurrency=1), witness.gate()
    held = function.begin(visit=gate, status=404)
    gate.visit()
    with function.begin():
        function.wait_for_queue(1)
        assert function.call().status == 429
    function.wait_for_queue(0)
    gate.open()
    assert held.read_response().status == 404

    shown = details_after(function, 3)

    assert shown["errors"] == 1
    assert [pick(each, "status", "reason", "worker") for each in shown["failures"]] == [
        (429, "capacity_exceeded", "")
    ]


@alike_on_a_cluster
def test_the_twenty_newest_failures_are_kept_and_go_with_their_function(space, hello):
    with space.connect() as wire:
        for number in range(25):
            request = head("GET", hello.target(status=500), {"X-Fission-Request-ID": number})
            wire.send(request).read_response()

    kept = [failure["requestId"] for failure in details_after(hello, 25)["failures"]]
    assert kept == [str(number) for number in range(24, 4, -1)]

    space.functions.delete("hello")
    space.functions.create(resources.function("hello"))
    fresh = pick(details(hello), "state", "calls", "failures", "recentColdStarts")
    assert fresh == ("untried", 0, [], [])


@alike_on_a_cluster
def test_bytes_that_are_no_text_in_a_failure_leave_the_answer_valid(space, hello):
    request = head("GET", f"{hello.path}/PATH?status=500").replace(b"PATH", b"\xff\xc3")
    assert space.connect().send(request).read_response().status == 500

    [failure] = details_after(hello, 1)["failures"]

    assert failure["path"].startswith(f"{hello.path}/")
