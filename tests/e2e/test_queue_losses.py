"""With no ledger, a message stays at its broker until it succeeds or reaches an error topic."""

import pytest

from harness.callee import Call, hold
from harness.waiting import eventually

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = pytest.mark.local("the brokers and the function's other end are on loopback")

FAILING = ("False", "MessageFailing")
EXCUSED_DEATHS = 3


@pytest.fixture
def space(own_space):
    return own_space(TROUPE_LEDGER="off")


def test_without_an_error_topic_a_failed_message_is_tried_until_it_succeeds(queue):
    queue.callee.react = lambda call: call.answer(500)
    queue.subscribe(maxRetries=0)

    queue.publish(b"order")

    queue.await_verdict(FAILING)
    assert "500" in queue.triggers.condition(queue.name, "Ready")["message"]
    queue.callee.call(3)
    assert queue.unacknowledged() == 1
    queue.callee.open()
    queue.drain()
    queue.await_verdict()


@pytest.mark.sanitize
def test_a_failing_message_outlasts_its_trigger_and_reaches_a_new_error_topic(queue):
    queue.callee.react = lambda call: call.answer(500)
    queue.subscribe()
    queue.publish(b"order")
    queue.await_verdict(FAILING)

    queue.keep_errors()
    queue.triggers.patch(queue.name, {"spec": {"errorTopic": queue.error_topic}})

    queue.drain()
    assert [error["FunctionHTTPRequest"]["Message"] for error in queue.errors()] == ["order"]


def test_a_function_that_answers_204_is_not_called_for_ever(nats_queue):
    nats_queue.callee.react = lambda call: call.answer(204, b"")
    nats_queue.subscribe(mqtkind="fission")

    nats_queue.deliver(b"order")

    assert nats_queue.callee.bodies == [b"order"]


def test_a_call_whose_worker_is_lost_is_made_again_without_a_retry(queue):
    callee = queue.callee
    callee.react = lambda call: call.answer() if callee.calls else call.die()
    queue.keep_errors()
    queue.subscribe(maxRetries=0)

    queue.deliver(b"order")

    assert (callee.bodies, queue.errors()) == ([b"order", b"order"], [])


@pytest.mark.sanitize
def test_a_message_that_kills_every_worker_ends_in_the_error_topic(queue):
    queue.callee.react = Call.die
    queue.keep_errors()
    queue.subscribe(maxRetries=0)

    queue.deliver(b"poison")

    [error] = queue.errors()
    assert error["FunctionHTTPRequest"]["Message"] == "poison"
    assert error["FunctionHTTPResponse"]["ErrorString"].startswith("function_error")
    assert len(queue.callee.calls) == EXCUSED_DEATHS + 1


@pytest.mark.extended
@pytest.mark.parametrize(("status", "role"), [(200, "responses"), (500, "errors")])
def test_a_message_stays_while_its_only_record_is_too_large(queue, status, role):
    queue.callee.react = lambda call: call.answer(status)
    getattr(queue, f"keep_{role}")(max_bytes=1000)
    queue.subscribe()

    queue.publish(b"x" * 2000)

    queue.await_trouble("cannot publish")
    assert queue.unacknowledged() == 1
    metadata = {**queue.settings, "dropFailed": "true"}
    queue.triggers.patch(queue.name, {"spec": {"metadata": metadata}})
    queue.drain()


def test_a_keda_trigger_keeps_a_streams_order_unless_it_asks_for_more(nats_queue):
    callee = nats_queue.callee
    callee.react = hold
    nats_queue.publish(b"1", b"2", b"3")

    nats_queue.subscribe(mqtkind="keda", maxReplicaCount=100)

    eventually(lambda: nats_queue.state().get("backlog") == 2, "the next message to be taken")
    assert (nats_queue.state()["inFlight"], callee.call().body) == (1, b"1")
    callee.open()
    nats_queue.drain()
    assert callee.bodies == [b"1", b"2", b"3"]

    callee.react = hold
    metadata = {**nats_queue.settings, "concurrent": "3"}
    nats_queue.triggers.patch(nats_queue.name, {"spec": {"metadata": metadata}})
    nats_queue.publish(b"4", b"5", b"6")
    assert len(callee.await_held(3)) == 3
