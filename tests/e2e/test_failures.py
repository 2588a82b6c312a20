"""Functions that fail, die or cannot load."""

import hashlib
import os

import pytest

from harness import host, resources
from harness.waiting import Stopwatch, eventually, settles
from harness.wire import CutShortError

pytestmark = pytest.mark.sanitize

BROKE = (500, "function", "function_error")
NOT_LOADED = (500, "executor", "specialization_failed")
PYTHON_DIGEST = """
import hashlib, flask

def main():
    return {"sha256": hashlib.sha256(flask.request.get_data()).hexdigest()}
"""


@pytest.mark.parametrize("status", [404, 429, 500, 502, 503])
def test_a_functions_own_error_is_final_and_costs_it_no_worker(hello, witness, status):
    runs = witness.counter()

    response = hello.call(visit=runs, status=status)

    assert response.status == status
    assert [visit.worker for visit in runs.visits] == [response.json()["worker"]]
    assert hello.worker() == response.json()["worker"]


@pytest.mark.parametrize("body", [None, b"order"], ids=["GET", "POST"])
@pytest.mark.parametrize("warm", [False, True], ids=["cold", "warm"])
def test_a_death_mid_call_never_runs_the_function_twice(hello, witness, body, warm):
    runs = witness.counter()
    if warm:
        hello.call().ok()

    assert hello.call(body, visit=runs, do="die").failure == BROKE

    assert hello.worker() not in runs.workers
    assert len(runs.visits) == 1


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("", id="nothing"),
        pytest.param("not HTTP at all\r\n\r\n", id="nonsense"),
        pytest.param("HTTP/1.1 200 OK\r\nContent-Le", id="half a head"),
        pytest.param(
            "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab", id="two lengths"
        ),
    ],
)
def test_a_broken_answer_is_an_error_and_is_not_asked_for_again(hello, witness, text):
    runs = witness.counter()
    hello.call().ok()

    assert hello.call(visit=runs, do="recite", text=text, close=1).failure == BROKE

    assert hello.call().status == 200
    assert len(runs.visits) == 1


@pytest.mark.parametrize(
    "framing", ["Content-Length: 100\r\n\r\nstart", "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n"]
)
@pytest.mark.warm
def test_a_body_that_breaks_off_does_not_look_complete(hello, witness, framing):
    gate = witness.gate()
    wire = hello.begin(do="recite", text=f"HTTP/1.1 200 OK\r\n{framing}", pause=gate, close=1)
    response = wire.read_head().ok()

    gate.open()

    with pytest.raises(CutShortError):
        wire.read_body(response)
    assert len(gate.visits) == 1


@pytest.mark.warm
def test_what_a_worker_sends_beyond_its_answer_reaches_no_other_caller(hello):
    answer = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n"

    assert hello.call(do="recite", text=f"{answer}mine{answer}more").text == "mine"

    assert hello.call(status=201).status == 201


@pytest.mark.cluster
def test_a_death_fails_only_the_calls_inside_the_worker(space, witness):
    function = space.deploy(concurrency=1, requestsPerPod=2)
    bystander, trigger = witness.gate(), witness.gate()
    inside = [function.begin(visit=bystander), function.begin(visit=trigger, do="die")]
    bystander.visit()
    trigger.visit()
    waiting = function.begin()
    function.wait_for_queue(1)

    trigger.open()

    assert [call.read_response().failure for call in inside] == [BROKE, BROKE]
    assert waiting.read_response().status == 200
    assert len(bystander.visits) == 1


@pytest.mark.local
@pytest.mark.parametrize(
    ("runtime", "code"), [("puppet", None), ("python", PYTHON_DIGEST)], ids=["TCP", "Unix socket"]
)
def test_a_worker_that_was_already_dead_costs_the_caller_nothing(space, runtime, code):
    function = space.deploy(code=code, env=runtime)
    function.call().ok()
    body = os.urandom(2 * 2**20)

    for _ in range(3):
        settles(lambda: len(function.workers()), 1)
        host.worker_processes(function)[0].kill()

        assert function.call(body).ok().json()["sha256"] == hashlib.sha256(body).hexdigest()


@pytest.mark.cluster
def test_a_worker_that_has_stopped_listening_costs_the_caller_nothing(hello):
    # As the first call, so that no I/O thread has another connection to it.
    hello.call(do="refuse").ok()
    body = os.urandom(2 * 2**20)

    account = hello.call(body).ok().json()

    assert account["sha256"] == hashlib.sha256(body).hexdigest()
    assert hello.state()["coldStarts"] == 2


def test_a_kept_connection_that_the_worker_has_closed_is_not_used(hello, witness):
    worker = hello.worker()
    closed = witness.counter()
    answer = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
    hello.call(do="recite", text=answer, close=1, afterwards=closed).ok()
    closed.visit()

    assert hello.call(b"order").ok().json()["worker"] == worker


@pytest.mark.local
def test_a_pooled_worker_that_dies_is_replaced(own_space):
    space = own_space()
    node = space.installation
    space.environments.create(resources.environment("puppet", poolsize=1))
    settles(lambda: node.state("pool", f"{space.namespace}/puppet").get("ready"), 1)
    function = space.deploy()
    [pooled] = node.state("launcher")["workers"]

    host.Process.find(pooled["pid"]).kill()

    assert function.call().status == 200
    settles(lambda: node.state("pool", f"{space.namespace}/puppet")["ready"], 1)


@pytest.mark.parametrize("verdict", ["fail", "die"])
def test_one_failed_load_is_tried_again_for_the_same_callers(space, witness, verdict):
    loads = witness.gate()
    function = space.deploy(code=resources.puppet(load_gate=loads), requestsPerPod=3)
    calls = [function.begin() for _ in range(3)]
    function.wait_for_queue(3)

    loads.visit().release(verdict)
    loads.open()

    assert [call.read_response().status for call in calls] == [200] * 3
    assert function.state()["loadFailures"] == 1


def test_failed_loads_do_not_fail_callers_that_another_worker_can_serve(space, witness):
    loads, gate = witness.gate(), witness.gate()
    function = space.deploy(code=resources.puppet(load_gate=loads))
    function.begin(visit=gate)
    loads.visit().release()
    busy = gate.visit()
    loads.open("fail")

    waiting = function.begin()
    eventually(lambda: function.state()["loadFailures"] >= 2, "two loads to fail")
    busy.release()

    assert waiting.read_response().ok().json()["worker"] == busy.worker


def test_code_that_never_loads_fails_fast_and_backs_off(space, witness):
    loads = witness.counter("fail")
    function = space.deploy(code=resources.puppet(load_gate=loads))
    clock = Stopwatch()
    assert function.call().failure == NOT_LOADED
    assert len(loads.visits) == 2

    def loads_after_another_call():
        assert function.call().failure == NOT_LOADED
        return len(loads.visits)

    eventually(lambda: loads_after_another_call() > 2, "the first back-off to end")
    assert clock.seconds >= 1
    so_far = len(loads.visits)
    eventually(lambda: loads_after_another_call() > so_far, "the second back-off to end")
    assert clock.seconds >= 1 + 2


def test_code_that_never_loads_is_left_alone_while_nobody_calls(space, witness):
    loads = witness.counter("fail")
    function = space.deploy(code=resources.puppet(load_gate=loads))
    assert function.call().failure == NOT_LOADED

    space.outlast_idle_timeout(2)

    assert len(loads.visits) == 2
    assert function.workers() == []


def test_a_failed_load_is_a_condition_until_an_update_ends_the_back_off(space, witness):
    function = space.deploy(code=resources.puppet(load_gate=witness.counter("fail")))
    assert function.call().failure == NOT_LOADED
    settles(lambda: space.functions.verdict("hello", "Ready"), ("False", "LoadFailed"))
    assert ":1: told to fail" in space.functions.condition("hello", "Ready")["message"]

    function.replace_code(resources.puppet())

    assert function.call().status == 200
    settles(lambda: space.functions.verdict("hello", "Ready"), ("True", "Available"))


@pytest.mark.parametrize("command", ["/bin/false", "/no/such/program"])
def test_a_runtime_that_cannot_start_fails_its_callers_and_no_others(space, hello, command):
    runtime = {"image": "puppet", "container": {"command": [command]}}
    space.environments.create(resources.environment("broken", runtime=runtime, poolsize=1))

    assert space.deploy("doomed", env="broken").call().failure == NOT_LOADED
    assert hello.call().status == 200
