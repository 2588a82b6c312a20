"""A timer, a watch and a JetStream trigger, which must carry on through what a test does."""

from harness import inventory, resources
from harness.api import Object
from harness.cluster_space import ClusterSpace
from harness.inbox import Inbox, assert_in_phase
from harness.nats_server import NatsServer
from harness.queues import queue_trigger
from harness.waiting import eventually, settles
from harness.witness import Gate
from watched import Place, Watched

TOPIC = "orders"
CONSUMER = "billing"
OLD_OBJECTS = ["untouched", "relabelled", "removed", "replaced"]
CHANGES = [
    ("MODIFIED", "relabelled"),
    ("DELETED", "removed"),
    ("DELETED", "replaced"),
    ("ADDED", "replaced"),
    ("ADDED", "newcomer"),
]


def jetstream_trigger(broker: NatsServer, function: str = "hello") -> Object:
    settings = {"natsServer": broker.address, "consumer": CONSUMER, "ackWait": "2s"}
    spec = {"messageQueueType": broker.type, "topic": TOPIC, "metadata": settings}
    return queue_trigger("queue", function, **spec)


class RunningTriggers:
    """It is made once each has called the function `triggered`, and has stored its place."""

    def __init__(self, space: ClusterSpace, gate: Gate, broker: NatsServer) -> None:
        self.inbox = Inbox(space, gate, "triggered")
        self._space, self._broker, self._services = space, broker, Watched(space)
        for name in OLD_OBJECTS:
            self._services.add(name)
        broker.publish(TOPIC, [b"before"])
        space.timers.create(resources.timer("tick", function="triggered"))
        watch = space.watches.create(resources.watch("services", space.namespace, "triggered"))
        inventory.create(space, jetstream_trigger(broker, "triggered"))

        self.inbox.calls_of("tick", 1)
        settles(lambda: sorted(self.inbox.events()), sorted(("ADDED", n) for n in OLD_OBJECTS))
        Place(space, watch).await_first_list()
        settles(lambda: broker.unacknowledged(TOPIC, CONSUMER), 0)

    def give_work(self) -> None:
        self._services.label("relabelled", colour="green")
        self._services.remove("removed")
        self._services.remove("replaced")
        self._services.add("replaced")
        self._services.add("newcomer")
        self._broker.publish(TOPIC, [b"meanwhile"])

    def await_work_done(self) -> None:
        self.inbox.await_slot("tick")
        eventually(lambda: set(self.inbox.events()) >= set(CHANGES), "the watch to catch up")
        settles(lambda: self._broker.unacknowledged(TOPIC, CONSUMER), 0)

    def assert_nothing_lost_or_repeated(self) -> None:
        self.await_work_done()
        # A watch keeps the order, so whatever it would repeat comes before this.
        self._services.add("last")
        eventually(lambda: ("ADDED", "last") in self.inbox.events(), "a new object's event")

        changes = self.inbox.events()[len(OLD_OBJECTS) : -1]
        assert sorted(changes) == sorted(CHANGES), changes
        assert changes.index(("DELETED", "replaced")) < changes.index(("ADDED", "replaced"))
        messages = [call.body for call in self.inbox.calls("X-Fission-MQTrigger-Topic")]
        assert messages == ["before", "meanwhile"], messages
        assert_in_phase(self.inbox.slots("tick"))
        for triggers, name in ((self._space.timers, "tick"), (self._space.watches, "services")):
            settles(lambda: triggers.verdict(name, "Ready")[0], "True")  # noqa: B023
