"""Queue triggers while the node or the broker is away."""

from collections import Counter

import pytest

from harness.callee import hold
from harness.host import Process
from harness.kafka_server import KafkaServer
from harness.nats_server import NatsServer, stream_of
from harness.queues import UNAVAILABLE, numbered
from harness.waiting import eventually

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = pytest.mark.local("the brokers and the function's other end are on loopback")

starts_a_kafka = pytest.mark.extended

CONCURRENT = 8
IN_FLIGHT = 2 * CONCURRENT


@pytest.fixture(
    params=[pytest.param(KafkaServer, marks=starts_a_kafka), NatsServer], ids=["kafka", "nats"]
)
def own_broker(request, tmp_path):
    """Not started yet."""
    broker = request.param(tmp_path)
    yield broker
    broker.close()


def repeats_around(disturbance, queue, batch):
    """Runs it in full flow, with the call for one message held, and delivers the whole batch."""
    callee = queue.callee
    before = len(callee.calls)
    callee.react = lambda call: None if len(callee.calls) == before + 500 else call.answer()
    queue.publish(*batch)

    disturbance(callee.call(before + 501))

    queue.drain()
    calls = Counter(callee.bodies[before:])
    assert calls.keys() == set(batch)
    return calls.total() - len(batch)


def test_ten_thousand_messages_outlast_a_late_broker_a_stop_a_kill_and_a_broker_restart(
    own_broker, own_space, new_queue
):
    # One story, since each start of Kafka takes seconds.
    queue = new_queue(own_broker, within=own_space())
    node = queue.space.installation
    queue.settings["concurrent"] = str(CONCURRENT)
    if own_broker.type == NatsServer.type:
        queue.settings["ackWait"] = "3s"
    queue.callee.deploy()
    queue.subscribe(respTopic=queue.response_topic)
    queue.await_trouble(own_broker.address.removeprefix("nats://"))
    assert queue.triggers.verdict(queue.name, "BindingReady") == UNAVAILABLE
    own_broker.start()
    own_broker.create_topic(queue.response_topic)
    own_broker.create_topic(queue.topic, partitions=CONCURRENT)
    queue.await_verdict()

    def stop_node(call):
        node.terminate()
        call.answer()
        node.wait()
        node.start()

    def kill_node(_):
        node.kill()
        node.start()

    def restart_broker(call):
        own_broker.stop()
        call.answer()
        queue.await_verdict(UNAVAILABLE)
        own_broker.start()

    assert repeats_around(stop_node, queue, numbered(4000)) == 0
    assert 1 <= repeats_around(kill_node, queue, numbered(3000, first=4000)) <= IN_FLIGHT
    assert repeats_around(restart_broker, queue, numbered(3000, first=7000)) <= IN_FLIGHT
    assert {record.body for record in queue.responses()} == set(numbered(10_000))
    queue.await_verdict()


def test_a_clean_stop_finishes_the_running_call_and_gives_the_others_back(
    broker, own_space, new_queue
):
    queue = new_queue(broker, within=own_space()).prepare()
    node = queue.space.installation
    queue.settings["concurrent"] = "1"
    if broker.type == NatsServer.type:
        # Longer than the test waits, so only what is given back comes again.
        queue.settings["ackWait"] = "1h"
    queue.callee.react = hold
    queue.keep_responses()
    queue.publish(*numbered(100))
    queue.subscribe()
    queue.callee.call()

    node.terminate()
    eventually(lambda: "stopping" in node.log(), "the node to begin its stop")
    queue.callee.open()
    node.wait()

    assert [record.body for record in queue.responses()] == queue.callee.bodies
    assert queue.unacknowledged() == 100 - len(queue.callee.calls)
    node.start()
    queue.drain()
    assert queue.callee.bodies == numbered(100)


def test_a_broker_that_is_down_does_not_hold_up_a_stop(own_broker, own_space, new_queue):
    queue = new_queue(own_broker, within=own_space())
    queue.callee.deploy()
    queue.subscribe()
    queue.await_verdict(UNAVAILABLE)

    queue.space.installation.stop()

    assert "cutting off" not in queue.space.installation.log()


@starts_a_kafka
def test_a_kafka_that_never_confirms_an_offset_holds_up_neither_a_stop_nor_an_update(
    nats, own_space, new_queue, tmp_path
):
    with KafkaServer(tmp_path) as kafka:
        stopped = new_queue(kafka, within=own_space()).prepare()
        updated = new_queue(kafka).prepare()
        for queue in (stopped, updated):
            queue.callee.react = hold
            queue.publish(b"from Kafka")
            queue.subscribe()
        calls = [queue.callee.call() for queue in (stopped, updated)]
        nats.create_topic(updated.topic)
        nats.publish(updated.topic, [b"from NATS"])
        settings = dict.fromkeys(updated.settings) | {"natsServer": nats.address}
        node = stopped.space.installation

        with Process.find(kafka.pid).paused():
            for call in calls:
                call.answer()
            node.terminate()
            move = {"messageQueueType": nats.type, "metadata": settings}
            updated.triggers.patch(updated.name, {"spec": move})

            node.wait()
            assert "cutting off" not in node.log()
            assert updated.callee.call(2).body == b"from NATS"


@pytest.mark.sanitize
def test_a_missing_topic_is_waited_for_and_not_created(broker, new_queue):
    queue = new_queue(broker)
    queue.callee.deploy()
    queue.subscribe(respTopic=queue.response_topic)

    queue.await_trouble(queue.topic, queue.response_topic)
    assert not broker.has_topic(queue.topic)
    broker.create_topic(queue.topic)
    queue.publish(b"order")
    queue.await_trouble(queue.response_topic)
    assert not broker.has_topic(queue.response_topic)
    assert queue.unacknowledged() == 1
    broker.create_topic(queue.response_topic)

    queue.drain()
    assert queue.callee.bodies == [record.body for record in queue.responses()] == [b"order"]
    queue.await_verdict()


def test_a_stream_that_is_deleted_and_made_again_is_consumed_again(nats, nats_queue):
    nats_queue.subscribe()
    nats_queue.deliver(b"old")

    nats.delete_topic(nats_queue.topic)
    nats.create_topic(nats_queue.topic)

    nats_queue.deliver(b"new")
    assert nats_queue.callee.bodies == [b"old", b"new"]


def test_deleting_the_consumer_replays_the_stream(nats, nats_queue):
    stream = stream_of(nats_queue.topic)
    nats_queue.subscribe()
    nats_queue.deliver(b"order")

    nats.ask(f"CONSUMER.DELETE.{stream}.{nats_queue.consumer}")

    nats_queue.drain()
    assert nats_queue.callee.bodies == [b"order", b"order"]
