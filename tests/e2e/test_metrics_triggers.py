"""What /metrics says of timers, and of queue triggers on real brokers."""

import pytest

from harness import resources
from harness.callee import hold
from harness.metrics import metrics
from harness.queues import numbered
from harness.waiting import settles

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = pytest.mark.local("the brokers and the function run on this machine")


def trigger_total(queue, name):
    labels = {"trigger_namespace": queue.space.namespace, "trigger_name": queue.name}
    return metrics(queue.space).total(name, **labels)


def test_a_timers_calls_are_counted_as_delivered_or_failed(space, witness):
    def counts():
        now, labels = metrics(space), {"kind": "timer", "trigger_namespace": space.namespace}
        names = ("troupe_trigger_delivered_total", "troupe_trigger_failed_total")
        return [now.by(name, "trigger_name", **labels) for name in names]

    gate = witness.gate()
    space.deploy(code=resources.puppet(call_gate=gate))
    space.timers.create(resources.timer("tick"))

    for number, verdict in enumerate(("ok", "500", "ok"), 1):
        gate.visit(number).release(verdict)

    settles(counts, [{"tick": 2}, {"tick": 1}])


def test_a_queues_lag_is_given_for_each_partition_and_falls_as_it_works(broker, new_queue):
    def lag():
        found = metrics(queue.space).by("fission_mqt_message_lag", "partition", topic=queue.topic)
        return sorted(found), sum(found.values())

    queue = new_queue(broker).prepare(partitions=2, requestsPerPod=1)
    partitions = ["0", "1"] if broker.type == "kafka" else ["0"]
    queue.callee.react = hold
    queue.publish(*numbered(20))
    queue.subscribe()
    queue.callee.call()

    def lag_and_backlog():
        named, in_broker = lag()
        held = trigger_total(queue, "troupe_trigger_backlog")
        return named, 0 < held < 20, in_broker + held

    settles(lag_and_backlog, (partitions, True, 20))
    assert trigger_total(queue, "fission_mqt_status") == 1
    assert trigger_total(queue, "fission_mqt_messages_processed_total") == 0

    queue.callee.open()
    settles(lag, (partitions, 0))
    for name in ("fission_mqt_messages_processed_total", "troupe_trigger_delivered_total"):
        settles(lambda name=name: trigger_total(queue, name), 20)

    queue.triggers.delete(queue.name)
    settles(lambda: metrics(queue.space).mentioning(queue.topic), set())
    settles(lambda: trigger_total(queue, "fission_mqt_status"), None)


def test_a_message_whose_call_fails_is_processed_but_not_delivered(nats_queue):
    nats_queue.callee.react = lambda call: call.answer(int(call.body))
    nats_queue.keep_errors()
    nats_queue.subscribe()

    nats_queue.deliver(b"200", b"500", b"200")

    names = ("delivered", "failed")
    settles(lambda: [trigger_total(nats_queue, f"troupe_trigger_{n}_total") for n in names], [2, 1])
    assert trigger_total(nats_queue, "fission_mqt_messages_processed_total") == 3


def test_a_subscription_has_the_status_1_while_its_broker_answers(own_space, own_nats, new_queue):
    def figures():
        now = metrics(queue.space)
        return [now.total(f"fission_mqt_{name}") for name in ("subscriptions", "status")]

    queue = new_queue(own_nats.start(), within=own_space()).prepare()
    assert figures() == [0, None]
    queue.callee.react = hold
    queue.subscribe()
    settles(figures, [1, 1])
    queue.publish(b"held")
    queue.callee.call()
    settles(lambda: metrics(queue.space).total("fission_mqt_inprocess"), 1)
    queue.callee.open()
    settles(lambda: metrics(queue.space).total("fission_mqt_inprocess"), 0)

    own_nats.kill()

    settles(figures, [1, 0])
