"""`functionTimeout` and `SpecializationTimeout`.

A short limit is set on a warm function where possible, so that a slow start cannot run into it.
"""

import pytest

from harness import resources
from harness.waiting import Stopwatch, eventually, settles
from harness.wire import CutShortError

pytestmark = pytest.mark.sanitize

TIMED_OUT = (504, "timeout", "function_timeout")
ONE_SECOND_TO_START = resources.strategy(SpecializationTimeout=1)


@pytest.fixture
def impatient(hello):
    hello.call().ok()
    hello.update(functionTimeout=1)
    return hello


@pytest.mark.cluster
def test_a_function_past_its_timeout_is_stopped_with_its_children(impatient, witness):
    parent, child = witness.gate(), witness.gate()
    clock = Stopwatch()

    response = impatient.call(do="spawn", pause=parent, child=child)

    assert response.failure == TIMED_OUT
    assert clock.seconds >= 1
    eventually(parent.visit().abandoned, "the worker to end")
    eventually(child.visit().abandoned, "its child to end")
    assert len(parent.visits) == 1


@pytest.mark.usefixtures("needs_sandbox")
def test_a_child_that_detaches_itself_is_stopped_too(impatient, witness):
    child = witness.gate()

    response = impatient.call(do="spawn", pause=witness.gate(), child=child, detach=1)

    assert response.failure == TIMED_OUT
    eventually(child.visit().abandoned, "the child to end")


@pytest.mark.local
def test_children_are_stopped_without_a_sandbox_too(own_space, witness):
    child = witness.gate()
    # The child must reach its gate within the limit, which an interpreter's start might not.
    script = f"curl --silent --noproxy '*' {child.url} & wait"
    code = f'[ "$REQUEST_METHOD" = GET ] && exit\n{script}\n'
    function = own_space("--sandbox", "off").deploy(code=code, env="binary")
    function.call().ok()
    function.update(functionTimeout=2)

    assert function.call(b"start the child").failure == TIMED_OUT

    eventually(child.visit().abandoned, "the child to end")


def test_the_timeout_covers_the_body(impatient, witness):
    gate = witness.gate()
    start = "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nstart"
    wire = impatient.begin(do="recite", text=start, pause=gate)

    response = wire.read_head().ok()
    with pytest.raises(CutShortError):
        wire.read_body(response)

    eventually(gate.visit().abandoned, "the worker to end")


def test_after_a_timeout_the_worker_finishes_its_other_calls_and_takes_no_more(space, witness):
    function = space.deploy(requestsPerPod=3)
    patient, stuck = witness.gate(), witness.gate()
    other_call = function.begin(visit=patient)
    worker = patient.visit().worker
    function.update(functionTimeout=1)

    assert function.call(visit=stuck).failure == TIMED_OUT

    function.update(functionTimeout=60)
    assert stuck.visit().worker == worker
    assert function.worker() != worker
    patient.open()
    assert other_call.read_response().status == 200
    eventually(stuck.visit().abandoned, "the worker to end")


@pytest.mark.cluster
def test_a_load_past_its_timeout_fails_the_caller_and_is_stopped(space, witness):
    loads = witness.gate()
    space.environments.create(resources.environment("puppet", poolsize=1))
    pool = f"{space.namespace}/puppet"
    settles(lambda: space.installation.state("pool", pool).get("ready"), 1)
    code = resources.puppet(load_gate=loads)
    function = space.deploy(code=code, InvokeStrategy=ONE_SECOND_TO_START)
    clock = Stopwatch()

    def fails_and_has_loaded():
        assert function.call().failure == (500, "executor", "specialization_failed")
        assert clock.seconds >= 1
        return loads.visits

    # On a busy machine the time may run out before the code is in the worker.
    eventually(fails_and_has_loaded, "a load that reaches the code")

    eventually(loads.visit().abandoned, "the loading worker to end")


def test_a_runtime_that_never_listens_fails_the_caller(space):
    runtime = {"image": "puppet", "container": {"command": ["/bin/sleep", "60"]}}
    space.environments.create(resources.environment("mute", runtime=runtime))
    function = space.deploy(env="mute", InvokeStrategy=ONE_SECOND_TO_START)

    assert function.call().failure == (500, "executor", "specialization_failed")


def test_a_wait_for_a_busy_worker_ends_in_429(space, witness):
    function = space.deploy(concurrency=1)
    gate = witness.gate()
    busy = function.begin(visit=gate)
    gate.visit()
    function.update(InvokeStrategy=ONE_SECOND_TO_START)
    clock = Stopwatch()

    refused = function.call(visit=gate)

    assert refused.failure == (429, "executor", "capacity_exceeded")
    assert refused.headers["Retry-After"] == "1"
    assert clock.seconds >= 1
    gate.open()
    assert busy.read_response().status == 200
    assert len(gate.visits) == 1
