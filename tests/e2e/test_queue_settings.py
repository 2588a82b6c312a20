"""A queue trigger's settings: where it starts, and what is refused or has no effect."""

from datetime import timedelta

import pytest

from harness.api import refusal
from harness.nats_server import NatsServer, stream_of
from harness.queues import UNAVAILABLE, numbered, queue_trigger
from harness.waiting import settles

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = pytest.mark.local("the brokers and the function's other end are on loopback")

JETSTREAM = {"messageQueueType": "nats-jetstream"}
CLI_DEFAULTS = {"pollingInterval": 30, "cooldownPeriod": 300, "minReplicaCount": 0}


@pytest.fixture
def triggers(space):
    return space.api.collection("messagequeuetriggers", space.namespace)


def trigger(**spec):
    """It names no server, and the node has none."""
    return queue_trigger("orders", "hello", **{"messageQueueType": "kafka", "topic": "in", **spec})


def test_a_new_group_is_named_by_the_uid_and_starts_when_the_trigger_was_made(kafka, new_queue):
    queue = new_queue(kafka)
    del queue.settings["consumerGroup"]
    kafka.create_topic(queue.topic)
    kafka.publish(queue.topic, [b"before"], age=timedelta(minutes=1))
    queue.consumer = queue.subscribe()["metadata"]["uid"]
    queue.await_verdict(("False", "FunctionNotFound"))
    queue.publish(b"after")

    queue.callee.deploy()

    queue.drain()
    assert queue.callee.bodies == [b"after"]


def test_a_new_group_may_start_at_the_earliest_record(kafka, kafka_queue):
    kafka.publish(kafka_queue.topic, [b"before"], age=timedelta(minutes=1))
    kafka_queue.settings["offsetResetPolicy"] = "earliest"

    kafka_queue.subscribe()

    assert kafka_queue.callee.call().body == b"before"


def test_the_default_consumer_starts_at_the_first_message_and_outlives_the_trigger(
    nats, nats_queue
):
    del nats_queue.settings["consumer"]
    nats_queue.publish(b"before")
    nats_queue.subscribe()
    nats_queue.callee.call()
    [(nats_queue.consumer, consumer)] = nats.consumers(stream_of(nats_queue.topic)).items()
    assert nats_queue.name in nats_queue.consumer
    assert consumer["config"]["ack_wait"] == 30e9
    nats_queue.drain()

    nats_queue.triggers.delete(nats_queue.name)
    settles(nats_queue.state, {})
    nats_queue.subscribe()

    nats_queue.deliver(b"after")
    assert nats_queue.callee.bodies == [b"before", b"after"]


@pytest.mark.parametrize("names_stream", [False, True], ids=["found", "named"])
def test_a_topic_with_wildcards_takes_its_share_of_a_stream(nats, new_queue, names_stream):
    queue = new_queue(nats)
    queue.callee.deploy()
    stream = stream_of(queue.topic)
    nats.create_stream(stream, f"{queue.topic}.>")
    queue.settings |= {"stream": stream} if names_stream else {}
    for subject in ("eu.new", "eu.paid", "us.new"):
        nats.publish(f"{queue.topic}.{subject}", [subject.encode()])

    queue.subscribe(topic=f"{queue.topic}.*.new")

    queue.drain()
    assert sorted(queue.callee.bodies) == [b"eu.new", b"us.new"]


def test_a_named_stream_that_is_missing_is_not_replaced_by_another(nats_queue):
    nats_queue.settings["stream"] = "archive"
    nats_queue.publish(b"order")

    nats_queue.subscribe()

    nats_queue.await_trouble("archive")
    assert nats_queue.callee.calls == []


def test_an_existing_consumer_keeps_its_place_and_its_ack_wait(nats, nats_queue):
    stream = stream_of(nats_queue.topic)
    nats_queue.publish(*numbered(4))
    place = {"deliver_policy": "by_start_sequence", "opt_start_seq": 3}
    nats.create_consumer(stream, nats_queue.consumer, ack_wait=77 * 10**9, **place)

    nats_queue.subscribe()

    nats_queue.drain()
    assert sorted(nats_queue.callee.bodies) == [b"2", b"3"]
    assert nats.consumers(stream)[nats_queue.consumer]["config"]["ack_wait"] == 77e9


@pytest.mark.parametrize(
    ("share", "config", "lack"),
    [
        pytest.param("eu", {}, "filter", id="another filter"),
        pytest.param(None, {}, "filter", id="no filter"),
        pytest.param("*", {"ack_policy": "none"}, "acknowledgement", id="no acknowledgement"),
        pytest.param("*", {"max_deliver": 3}, "max_deliver", id="max_deliver"),
    ],
)
def test_an_existing_consumer_that_does_not_suit_is_refused(nats, new_queue, share, config, lack):
    queue = new_queue(nats)
    queue.callee.deploy()
    stream = stream_of(queue.topic)
    nats.create_stream(stream, f"{queue.topic}.>")
    nats.publish(f"{queue.topic}.eu", [b"order"])
    subject = f"{queue.topic}.{share}" if share else ""
    nats.create_consumer(stream, queue.consumer, filter_subject=subject, **config)

    queue.subscribe(topic=f"{queue.topic}.*")

    assert queue.consumer in queue.await_trouble(lack)
    assert queue.callee.calls == []


def test_a_push_consumer_is_continued_from_its_place_in_a_new_one(nats, nats_queue):
    stream, pushed = stream_of(nats_queue.topic), nats_queue.consumer
    nats_queue.publish(*numbered(5))
    with nats.connect() as client:
        nats.create_consumer(stream, pushed, deliver_subject=client.inbox)
        for _, receipt in [client.receive() for _ in range(5)][:2]:
            client.acknowledge(receipt)
        settles(nats_queue.unacknowledged, 3)

    nats_queue.subscribe()

    nats_queue.consumer = f"{pushed}-pull"
    nats_queue.drain()
    assert sorted(nats_queue.callee.bodies) == numbered(3, first=2)
    assert nats.consumers(stream).keys() == {pushed, nats_queue.consumer}


def test_a_push_consumer_of_new_messages_is_continued_without_the_older_ones(nats, nats_queue):
    stream, pushed = stream_of(nats_queue.topic), nats_queue.consumer
    nats_queue.publish(b"older")
    nats.create_consumer(stream, pushed, deliver_subject="nobody", deliver_policy="new")
    nats_queue.publish(b"newer")

    nats_queue.subscribe()

    nats_queue.consumer = f"{pushed}-pull"
    nats_queue.drain()
    assert nats_queue.callee.bodies == [b"newer"]


def test_a_push_consumer_on_a_work_queue_must_be_deleted(nats, new_queue):
    queue = new_queue(nats)
    queue.callee.deploy()
    stream = stream_of(queue.topic)
    nats.create_stream(stream, queue.topic, retention="workqueue")
    nats.create_consumer(stream, queue.consumer, deliver_subject="nobody")
    queue.publish(b"order")
    queue.subscribe()
    assert queue.consumer in queue.await_trouble("delete")

    nats.ask(f"CONSUMER.DELETE.{stream}.{queue.consumer}")

    assert queue.callee.call().body == b"order"


def test_a_server_that_is_down_is_passed_over_in_a_list(queue, own_nats):
    down = own_nats.address
    down = down if queue.broker.type == NatsServer.type else down.removeprefix("nats://")
    queue.settings[queue.broker.servers_key] = f"{down}, {queue.broker.address}"
    queue.subscribe()

    queue.deliver(b"order")

    assert queue.callee.bodies == [b"order"]


def test_keys_may_be_spelled_in_any_way_and_the_secrets_win(kafka, kafka_queue):
    kafka_queue.settings = {"broker-list": kafka.address, "consumerGroup": "overruled"}
    kafka_queue.keep_secret({"CONSUMER_GROUP": kafka_queue.consumer})
    kafka_queue.subscribe()

    kafka_queue.deliver(b"order")

    assert kafka_queue.consumer in kafka.groups()
    assert "overruled" not in kafka.groups()


def test_a_trigger_waits_for_its_secret(nats_queue):
    settings, nats_queue.settings = nats_queue.settings, {}
    nats_queue.subscribe(secret=nats_queue.name)
    nats_queue.await_verdict(("False", "SecretNotFound"))

    nats_queue.keep_secret(settings)

    nats_queue.deliver(b"order")
    assert nats_queue.callee.bodies == [b"order"]


def test_a_bad_setting_in_the_secret_is_named_in_the_condition(nats_queue):
    nats_queue.keep_secret({"concurrent": "plenty"})

    nats_queue.subscribe()

    nats_queue.await_verdict(("False", "InvalidSpec"))
    assert "concurrent" in nats_queue.triggers.condition(nats_queue.name, "Ready")["message"]


def test_a_trigger_with_no_server_says_which_setting_it_lacks(triggers, hello):
    triggers.create(trigger())

    settles(lambda: triggers.verdict("orders", "Ready"), UNAVAILABLE)
    assert "bootstrapServers" in triggers.condition("orders", "Ready")["message"]


def test_a_trigger_for_another_broker_is_stored_and_says_that_it_is_unsupported(triggers, hello):
    triggers.create(trigger(messageQueueType="rabbitmq", mqtkind="keda", topic="any thing"))

    for kind in ("Ready", "BindingReady"):
        assert triggers.verdict("orders", kind) == ("False", "Unsupported")
    message = triggers.condition("orders", "Ready")["message"]
    assert all(name in message for name in ("rabbitmq", "kafka", "nats-jetstream")), message


def test_weights_are_unsupported(triggers, hello):
    weights = {"type": "function-weights", "functionweights": {"hello": 100}}

    triggers.create(trigger(functionref=weights))

    assert triggers.verdict("orders", "Ready") == ("False", "Unsupported")


def test_what_steers_kedas_pods_is_named_and_does_not_stop_the_trigger(nats_queue):
    steering = {"pollingInterval": 5, "cooldownPeriod": 5, "minReplicaCount": 1}
    steering["podspec"] = {"nodeSelector": {"disk": "fast"}}
    keys = {"lagThreshold": "10", "misspelt": "x"}
    nats_queue.settings |= keys

    nats_queue.subscribe(mqtkind="keda", **steering)

    supported = nats_queue.triggers.condition(nats_queue.name, "Supported")
    assert supported["status"] == "False"
    assert [name for name in (*steering, *keys) if name not in supported["message"]] == []
    nats_queue.deliver(b"order")
    nats_queue.await_verdict()


def test_fissions_defaults_for_kedas_pods_draw_no_warning(triggers):
    triggers.create(trigger(mqtkind="keda", maxReplicaCount=100, **CLI_DEFAULTS))

    assert triggers.condition("orders", "Supported") == {}


@pytest.mark.parametrize(
    ("spec", "field", "reason"),
    [
        ({"topic": ""}, "topic", "required"),
        ({"topic": "new orders"}, "topic", "letters"),
        ({"topic": "x" * 250}, "topic", "249"),
        ({"errorTopic": "failed/orders"}, "errorTopic", "letters"),
        ({"respTopic": "in"}, "respTopic", "differ"),
        ({**JETSTREAM, "topic": "orders..new"}, "topic", "dots"),
        ({**JETSTREAM, "topic": "orders.>.new"}, "topic", "last"),
        ({**JETSTREAM, "respTopic": "bills.*"}, "respTopic", "wildcard"),
        ({**JETSTREAM, "topic": "orders.>", "errorTopic": "orders.failed"}, "errorTopic", "differ"),
        ({"mqtkind": "kaeda"}, "mqtkind", "keda"),
        ({"maxRetries": -1}, "maxRetries", "0"),
        ({"contentType": "text/plain\r\nSecond: line"}, "contentType", "line"),
        ({"metadata": {"concurrent": "0"}}, "concurrent", "from 1"),
        ({"metadata": {"concurrent": "1001"}}, "concurrent", "from 1"),
        ({"metadata": {"tls": "perhaps"}}, "tls", "enable"),
        ({"metadata": {"sasl": "gssapi"}}, "sasl", "scram_sha512"),
        ({"metadata": {"offsetResetPolicy": "oldest"}}, "offsetResetPolicy", "earliest"),
        ({**JETSTREAM, "metadata": {"ackWait": "999ms"}}, "ackWait", "1s"),
        ({**JETSTREAM, "metadata": {"consumer": "a.b"}}, "consumer", "'.'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_topic_or_setting_is_refused_with_the_reason(triggers, spec, field, reason):
    status = refusal(triggers.create, trigger(**spec))

    assert status["code"] == 422
    assert field in status["message"]
    assert reason in status["message"].lower()
    assert triggers.names() == []
