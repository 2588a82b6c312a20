"""Restarting any kind of actor under load costs only the calls inside it, and leaks nothing.

The kinds that only a cluster has are in tests/cluster/test_admin.py.
"""

from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from harness import admin, host, inventory, resources
from harness.inbox import Inbox, assert_in_phase
from harness.node import Node
from harness.queues import numbered, queue_trigger
from harness.space import Space
from harness.traffic import Traffic
from harness.waiting import settles

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = [pytest.mark.local, pytest.mark.sanitize]

ROUNDS = 2
SLOTS = 2
# The positions come first, while the queue is sure to have started after them.
SINGLETONS = ["positions", "store", "watcher", "peers", "launcher", "pool-manager", "builder"]
SINGLETONS += ["router", "triggers", "dispatcher", "canary", "releaser"]
NAMES = {"pool": "puppet", "function": "hello", "timer": "tick", "queue": "orders"}
KINDS = [*SINGLETONS, *NAMES]


class Scene:
    """A node in which an actor of every kind has work."""

    def __init__(self, space: Space, witness, nats):
        self.space, self.node, self.nats = space, space.installation, nats
        self.topic, self.published = f"{space.namespace}.orders", 0
        space.environments.create(resources.environment("puppet", poolsize=1))
        self.hello = space.deploy(concurrency=1, requestsPerPod=SLOTS)
        self.inbox = Inbox(space, witness.counter(), "triggered", concurrency=1)
        space.timers.create(resources.timer("tick", function="triggered"))
        nats.create_topic(self.topic)
        settings = {"natsServer": nats.address, "consumer": "billing", "ackWait": "1s"}
        spec = {"messageQueueType": nats.type, "topic": self.topic, "metadata": settings}
        inventory.create(space, queue_trigger("orders", "triggered", maxRetries=5, **spec))

    def publish(self):
        self.nats.publish(self.topic, numbered(20, self.published))
        self.published += 20

    def come_to_rest(self):
        """Returns once each slot is free, and all agree on which workers there are."""
        settles(lambda: self.nats.unacknowledged(self.topic, "billing"), 0)
        for function in (self.hello, self.inbox.function):
            function.call().ok()
            settles(lambda: disagreement(admin.details(function)), None)  # noqa: B023
        settles(lambda: self.space.state("pool", "puppet").get("ready"), 1)
        settles(lambda: len(self.node.state("launcher")["workers"]), 3)


def disagreement(shown):
    granted = [(w["name"], lease["slots"]) for w in shown["workerList"] for lease in w["leases"]]
    held = [(each["worker"], each["slots"]) for r in shown["routers"] for each in r["leases"]]
    counts = shown["workers"], shown["waiting"], shown["inFlight"]
    whole = [(worker["name"], shown["limits"]["slotsPerWorker"]) for worker in shown["workerList"]]
    return None if counts == (1, 0, 0) and granted == held == whole else shown


def descriptors(pid: int):
    """Without spares: a node keeps Unix sockets for triggers' calls, and SQLite a closed file."""
    targets = host.descriptors(pid)
    sockets = Path(f"/proc/{pid}/net/unix").read_text().splitlines()
    spares = {f"socket:[{line.split()[6]}]" for line in sockets}
    return [each for each in targets if each not in spares and not each.endswith(".db")]


def threads(process: Path):
    """Without those that come and go by themselves: a group's one spare, and io_uring's."""
    names = []
    for thread in (process / "task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            names.append((thread / "comm").read_text())
    return [name for name in names if not name.startswith(("troupe-spare", "iou-"))]


def footprint(node: Node):
    """The least of several looks, which leaves out what a request has open just then."""
    process = Path(f"/proc/{node.pid}")
    probes = {
        "actors": node.actors,
        "processes": lambda: host.descendants(node.pid),
        "descriptors": lambda: descriptors(node.pid),
        "threads": lambda: threads(process),
    }
    return {name: min(len(probe()) for _ in range(3)) for name, probe in probes.items()}


def restart_under_load(scene: Scene, kind):
    name = f"{scene.space.namespace}/{NAMES[kind]}" if kind in NAMES else kind
    [worker] = scene.hello.workers()

    # Workers end with the launcher, so their calls are inside it.
    with Traffic(scene.hello, may_fail=kind == "launcher") as traffic:
        for _ in range(ROUNDS):
            scene.publish()
            admin.restart(scene.node, kind, name)
            traffic.sample()
    scene.come_to_rest()

    # There may be none: a restart can fall between two calls.
    assert {each.failure for each in traffic.casualties} <= {(500, "function", "function_error")}
    assert len(traffic.casualties) <= ROUNDS * SLOTS
    assert (scene.hello.workers() == [worker]) == (kind != "launcher"), kind


@pytest.mark.extended
def test_restarts_under_load_fail_only_calls_inside_and_leak_nothing(own_space, nats, witness):
    # Kept connections would come and go among the descriptors.
    scene = Scene(own_space(ROUTER_ROUND_TRIP_DISABLE_KEEP_ALIVE="true"), witness, nats)
    scene.publish()
    scene.come_to_rest()
    scene.inbox.await_slot("tick")
    assert {actor["kind"] for actor in scene.node.actors()} == {"supervisor", *KINDS}
    before = footprint(scene.node)

    def growth(kind):
        after = footprint(scene.node)
        return [(kind, what, before[what], n) for what, n in after.items() if n > before[what]]

    for kind in KINDS:
        restart_under_load(scene, kind)
        settles(partial(growth, kind), [])

    scene.inbox.await_slot("tick")
    assert_in_phase(scene.inbox.slots("tick"))
    messages = {call.body.encode() for call in scene.inbox.calls("X-Fission-MQTrigger-Topic")}
    assert messages == set(numbered(scene.published))
