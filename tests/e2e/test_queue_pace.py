"""How many messages a queue trigger takes at once, in what order, and when it stops."""

import pytest

from harness.callee import hold
from harness.nats_server import stream_of
from harness.queues import numbered
from harness.waiting import eventually, settles

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = pytest.mark.local("the brokers and the function's other end are on loopback")


def consumer_of(queue):
    return queue.broker.consumers(stream_of(queue.topic))[queue.consumer]


def outlast_ack_wait(nats, topic, seconds):
    """Returns once the server has sent a message again that it first sent after this moment."""
    stream = stream_of(topic)
    nats.create_topic(topic)
    nats.publish(topic, [b"ignored"])
    nats.create_consumer(stream, "idler", ack_wait=int(seconds * 1e9))
    with nats.connect() as client:
        for _ in range(2):
            client.pull(stream, "idler")


@pytest.mark.parametrize(
    ("slots", "trigger", "concurrent", "expected"),
    [
        pytest.param((2, 3), {}, None, 6, id="the function's slots"),
        pytest.param((1, 100), {}, None, 32, id="at most 32"),
        pytest.param((1, 100), {"maxReplicaCount": 3}, None, 3, id="maxReplicaCount"),
        pytest.param((1, 100), {"maxReplicaCount": 3}, "40", 40, id="concurrent"),
    ],
)
def test_a_trigger_takes_no_more_than_twice_the_calls_that_it_makes_at_once(
    nats, new_queue, slots, trigger, concurrent, expected
):
    queue = new_queue(nats).prepare(concurrency=slots[0], requestsPerPod=slots[1])
    queue.settings |= {"concurrent": concurrent} if concurrent else {}
    queue.callee.react = hold
    queue.publish(*numbered(200))

    queue.subscribe(**trigger)

    for answered in range(0, 3 * expected, expected):
        held = queue.callee.await_held(expected)
        settles(queue.unacknowledged, 200 - answered)
        assert queue.state()["inFlight"] == expected
        assert consumer_of(queue)["num_ack_pending"] <= 2 * expected
        assert len(queue.callee.calls) == answered + expected
        for call in held:
            call.answer()
    queue.callee.open()
    queue.drain()
    assert sorted(queue.callee.bodies, key=int) == numbered(200)


def test_the_pace_follows_an_update_of_the_function(nats, new_queue):
    queue = new_queue(nats).prepare(requestsPerPod=2)
    queue.callee.react = hold
    queue.publish(*numbered(20))
    queue.subscribe()
    queue.callee.await_held(2)

    queue.space.functions.patch(queue.callee.name, {"spec": {"requestsPerPod": 5}})

    assert len(queue.callee.await_held(5)) == 5


def test_one_call_at_a_time_keeps_a_streams_order_through_retries(nats_queue):
    callee = nats_queue.callee
    callee.react = lambda call: call.answer(500 if len(callee.calls) == 50 else 200)
    nats_queue.settings["concurrent"] = "1"
    nats_queue.keep_responses()
    nats_queue.subscribe(maxRetries=1)

    nats_queue.deliver(*numbered(100))

    assert callee.bodies == numbered(51) + numbered(50, first=50)
    assert [record.body for record in nats_queue.responses()] == numbered(100)


def test_kafkas_partitions_each_have_one_call_at_a_time_in_order(kafka, new_queue):
    queue = new_queue(kafka).prepare(partitions=3)
    callee = queue.callee
    callee.react = hold
    queue.publish(*numbered(300))
    queue.subscribe(maxRetries=1)

    first = {call.body: call for call in callee.await_held(3)}
    assert sorted(first) == numbered(3)
    assert queue.state()["inFlight"] == 3
    assert queue.state()["backlog"] <= 64
    callee.react = lambda call: call.answer()
    first[b"1"].answer(500)
    first[b"2"].answer()
    # The first partition is still in its first call, which holds up neither of the others.
    settles(queue.unacknowledged, 100)
    assert [body for body in callee.bodies if int(body) % 3 == 0] == [b"0"]
    first[b"0"].answer()

    queue.drain()
    for partition, retried in enumerate([[], [1], []]):
        order = [int(body) for body in callee.bodies if int(body) % 3 == partition]
        assert order == [*retried, *range(partition, 300, 3)]


def test_kafkas_partitions_take_turns_when_they_outnumber_the_calls(kafka, new_queue):
    queue = new_queue(kafka).prepare(partitions=5, requestsPerPod=2)
    queue.callee.react = hold
    queue.publish(*numbered(100))
    queue.subscribe()

    queue.callee.await_held(2)

    assert queue.unacknowledged() == 100
    assert queue.state()["inFlight"] == len(queue.callee.calls) == 2
    assert queue.state()["backlog"] <= 4
    queue.callee.open()
    queue.drain()
    assert sorted(queue.callee.bodies, key=int) == numbered(100)


def test_a_call_longer_than_the_ack_wait_runs_once_and_so_does_the_next(nats, nats_queue):
    nats_queue.settings |= {"ackWait": "2s", "concurrent": "1"}
    nats_queue.callee.react = hold
    nats_queue.publish(b"long", b"waiting")
    nats_queue.subscribe()
    nats_queue.callee.call()
    assert consumer_of(nats_queue)["config"]["ack_wait"] == 2e9

    outlast_ack_wait(nats, f"{nats_queue.topic}.clock", seconds=3)
    nats_queue.callee.open()

    nats_queue.drain()
    assert nats_queue.callee.bodies == [b"long", b"waiting"]
    assert consumer_of(nats_queue)["delivered"]["consumer_seq"] == 2


@pytest.mark.sanitize
def test_a_rebalance_lets_the_running_call_finish_once(kafka, nats, kafka_queue, new_queue):
    newcomer = new_queue(kafka, "newcomer").prepare()
    newcomer.settings["consumerGroup"] = kafka_queue.consumer
    kafka_queue.callee.react = hold
    kafka_queue.keep_responses()
    kafka_queue.subscribe()
    kafka_queue.publish(b"during")
    kafka_queue.callee.call()

    newcomer.subscribe()
    settles(lambda: kafka.count_members(kafka_queue.consumer), 2)
    # A member hears of it with its next heartbeat, within 3 s, and shows nothing.
    outlast_ack_wait(nats, f"{kafka_queue.topic}.clock", seconds=4)
    kafka_queue.callee.open()

    newcomer.await_verdict()
    kafka_queue.deliver(b"after")
    responses = [record.body for record in kafka_queue.responses()]
    assert kafka_queue.callee.bodies == responses == [b"during", b"after"]


def test_a_slow_function_holds_up_no_other_trigger(broker, new_queue):
    slow, quick = (new_queue(broker, name).prepare() for name in ("slow", "quick"))
    slow.callee.react = hold
    slow.publish(*numbered(200))
    slow.subscribe()
    slow.callee.call()
    quick.subscribe()

    quick.deliver(*numbered(200))

    assert sorted(quick.callee.bodies, key=int) == numbered(200)
    assert slow.unacknowledged() == 200


def test_a_deleted_trigger_finishes_its_call_and_starts_no_other(queue):
    queue.settings["concurrent"] = "1"
    queue.callee.react = hold
    queue.keep_responses()
    queue.publish(*numbered(10))
    queue.subscribe()
    queue.callee.call()

    queue.triggers.delete(queue.name)
    queue.callee.open()

    settles(queue.state, {})
    settles(queue.unacknowledged, 9)
    assert queue.callee.bodies == [record.body for record in queue.responses()] == [b"0"]


def test_an_update_lets_the_running_call_finish_and_repeats_nothing(queue):
    queue.settings["concurrent"] = "1"
    queue.callee.react = hold
    queue.publish(*numbered(10))
    queue.subscribe(contentType="text/old")
    queue.callee.call()

    queue.triggers.patch(queue.name, {"spec": {"contentType": "text/new"}})
    queue.callee.open()

    queue.drain()
    assert queue.callee.bodies == numbered(10)
    types = [call.headers["Content-Type"] for call in queue.callee.calls]
    assert types == ["text/old"] + ["text/new"] * 9


def test_calls_beyond_the_functions_slots_wait_and_use_up_no_retry(nats, new_queue):
    queue = new_queue(nats).prepare(requestsPerPod=1)
    queue.settings["concurrent"] = "10"
    queue.callee.react = hold
    queue.keep_errors()
    queue.publish(*numbered(30))
    queue.subscribe()
    queue.callee.call()
    eventually(lambda: queue.state()["inFlight"] == 10, "nine calls to wait for the slot")

    queue.callee.open()

    queue.drain()
    assert (sorted(queue.callee.bodies, key=int), queue.errors()) == (numbered(30), [])


@pytest.mark.extended
def test_a_restored_kafka_trigger_goes_on_where_the_dumped_one_stopped(kafka_queue, tmp_path):
    queue, dump = kafka_queue, tmp_path / "dump.zip"
    del queue.settings["consumerGroup"], queue.settings["offsetResetPolicy"]
    queue.consumer = queue.subscribe()["metadata"]["uid"]
    queue.await_verdict()
    queue.deliver(b"before")
    queue.space.cli("dump", "--file", dump)
    assert "up to date" in queue.space.cli("restore", "--file", dump).stdout
    queue.triggers.delete(queue.name)
    queue.publish(b"backlog")

    queue.space.cli("restore", "--file", dump)

    assert queue.triggers.get(queue.name)["spec"]["metadata"]["consumerGroup"] == queue.consumer
    settles(lambda: queue.callee.bodies, [b"before", b"backlog"])
