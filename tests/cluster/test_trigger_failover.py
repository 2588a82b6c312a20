"""Triggers lose their streams, their node, or the router that carries their calls."""

from contextlib import contextmanager

import pytest

from harness import inventory, resources
from harness.canaries import Split
from harness.inbox import Inbox, assert_in_phase
from harness.node_network import API_SERVER_PORT, NodeNetwork
from harness.pods import NODE
from harness.waiting import settles
from running_triggers import CONSUMER, TOPIC, jetstream_trigger
from watched import Place, Watched

pytestmark = pytest.mark.exclusive


def carriers(cluster, function):
    """The names of the nodes whose function actor has a worker."""
    wanted = ("function", function.qualified_name)
    actors = [actor for actor in cluster.actors() if (actor["kind"], actor["name"]) == wanted]
    return {actor["node"] for actor in actors if actor["state"]["leases"]}


def paused(node):
    return node.process(NODE).paused()


@contextmanager
def cut_off_from_kubernetes(node):
    network = NodeNetwork(node)
    with network.cut(API_SERVER_PORT):
        network.close_connections(API_SERVER_PORT)
        yield


def test_a_closed_stream_is_resumed_with_every_event(cluster, space, witness):
    inbox, services = Inbox(space, witness.counter()), Watched(space)
    services.add("old")
    watch = space.watches.create(resources.watch("services", space.namespace))
    Place(space, watch).await_first_list()

    with cut_off_from_kubernetes(cluster.holder("triggers")):
        space.timers.create(resources.timer("unheard-of"))
        services.add("brief")
        services.remove("brief")
        services.remove("old")

    # A list would not have shown the one that came and went.
    brief = [("ADDED", "brief"), ("DELETED", "brief")]
    settles(inbox.events, [("ADDED", "old"), *brief, ("DELETED", "old")])
    assert inbox.calls("X-Kubernetes-Event-Type")[-1].object["spec"]["clusterIP"] == "None"
    assert inbox.calls_of("unheard-of", 1), "the node's own streams are resumed too"


@pytest.mark.extended
def test_triggers_call_through_routers_and_carry_on_when_their_node_is_killed(
    cluster, space, triggers
):
    split = Split(space).deploy()
    split.start_canary(weightincrement=40)
    settles(split.weights, (60, 40))
    holder = cluster.holder("triggers")
    used = carriers(cluster, triggers.inbox.function)
    assert used
    assert used <= {router.name for router in cluster.routers}

    holder.process(NODE).kill()
    triggers.give_work()

    cluster.await_restart(holder)
    triggers.assert_nothing_lost_or_repeated()
    assert split.weights() == (60, 40)
    assert split.call_until_ended() == "succeeded"
    assert (split.weights(), split.changes()) == ((0, 100), 3)


@pytest.mark.parametrize(
    "fault", [pytest.param(paused, marks=pytest.mark.extended), cut_off_from_kubernetes]
)
def test_a_standby_takes_over_and_the_deposed_node_does_nothing_more(cluster, triggers, fault):
    deposed = cluster.holder("triggers")

    with fault(deposed):
        triggers.give_work()
        triggers.await_work_done()
        assert cluster.holder("triggers").name != deposed.name

    cluster.connect()
    kinds = {"timer", "watch", "queue", "canary"}
    settles(lambda: kinds & {actor["kind"] for actor in cluster.actors(deposed.name)}, set())
    settles(lambda: cluster.state("store", node=deposed.name)["unwrittenStatuses"], 0)
    triggers.assert_nothing_lost_or_repeated()


def test_when_a_router_dies_an_event_and_a_message_are_sent_again_but_no_slot(
    cluster, space, witness, broker
):
    space.start_pool(1, terminationGracePeriod=1)
    inbox = Inbox(space, witness.gate())
    Watched(space).add("seen")
    broker.publish(TOPIC, [b"order"])
    timer, watch = resources.timer("tick"), resources.watch("services", space.namespace)
    inventory.create(space, timer, watch, jetstream_trigger(broker))
    inbox.call(3)
    used = carriers(cluster, inbox.function)
    doomed = [router for router in cluster.routers if router.name in used]

    for router in doomed:
        router.process(NODE).kill()
    inbox.gate.open()

    settles(inbox.events, [("ADDED", "seen")] * 2)
    settles(lambda: broker.unacknowledged(TOPIC, CONSUMER), 0)
    assert [call.body for call in inbox.calls("X-Fission-MQTrigger-Topic")] == ["order"] * 2
    assert_in_phase(inbox.slots("tick", 2))
    actors = {"timer": "tick", "watch": "services", "queue": "queue"}
    failed = {kind: space.state(kind, name)["failed"] for kind, name in actors.items()}
    assert failed == {"timer": 1, "watch": 0, "queue": 0}
    for router in doomed:
        cluster.await_restart(router)
