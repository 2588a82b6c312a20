"""Timers and queues neither skip nor repeat across restarts."""

import itertools

import pytest

from harness.callee import hold
from harness.inbox import SECOND, Inbox, assert_in_phase
from harness.queues import numbered
from harness.resources import timer
from harness.restarts import Clients, restart
from harness.waiting import eventually, settles

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = pytest.mark.local("on a cluster, Kubernetes replaces the pods")


@pytest.fixture
def space(own_space):
    return own_space()


def gaps(slots):
    return (slots[-1] - slots[0]) // SECOND + 1 - len(slots)


def test_a_timer_fires_each_slot_once(space, witness):
    inbox = Inbox(space, witness.counter())
    space.timers.create(timer("tick"))
    inbox.call()

    def restart_and_look():
        """Restarts follow each other closely, so that slots fall into them."""
        restart(space.installation)
        slots = inbox.slots("tick")
        return len(slots) >= 3 and gaps(slots[-3:]) == 0

    eventually(restart_and_look, "three slots in a row")
    inbox.await_slot("tick")

    assert_in_phase(inbox.slots("tick"))
    # A machine that stalls for over a second misses a slot with no restart too, and counts it.
    settles(lambda: space.state("timer", "tick").get("missed") == gaps(inbox.slots("tick")), True)


@pytest.mark.extended
def test_a_timer_moves_only_once_its_call_has_ended(space, witness):
    inbox = Inbox(space, witness.gate())
    space.timers.create(timer("held"))
    first = inbox.call()

    restart(space.installation)
    other = Inbox(space, witness.counter(), "other")
    space.timers.create(timer("free", function="other"))
    other.call()

    assert (len(inbox.calls()), first.visit.abandoned()) == (1, False)
    inbox.gate.open()
    second = inbox.call(2)
    assert second.slot > first.slot
    assert second.visit.worker != first.visit.worker


def test_a_queue_delivers_each_message_once(space, nats_queue):
    queue, numbers = nats_queue, itertools.count()
    # A message that the server sends just as the old process unsubscribes comes this much later.
    queue.settings["ackWait"] = "4s"
    queue.keep_responses()
    queue.subscribe()

    with Clients(lambda: queue.publish(b"%d" % next(numbers))):
        for _ in range(3):
            queue.callee.call(len(queue.callee.calls) + 5)
            restart(space.installation)
    sent = numbered(next(numbers))
    queue.callee.call(len(sent))
    queue.drain()

    assert sorted(queue.callee.bodies, key=int) == sent
    assert sorted((record.body for record in queue.responses()), key=int) == sent


def test_a_message_whose_call_is_open_is_finished_by_the_old_process(space, nats_queue):
    queue = nats_queue
    queue.callee.react = hold
    queue.subscribe()
    queue.publish(b"before")
    queue.callee.call()

    restart(space.installation)
    queue.callee.open()
    queue.deliver(b"after")

    assert queue.callee.bodies == [b"before", b"after"]
