"""What /admin says of timers and queues."""

from datetime import datetime

import pytest

from harness import resources
from harness.admin import details, listed, names
from harness.callee import hold
from harness.inbox import SECOND, Inbox, now
from harness.queues import numbered
from harness.waiting import eventually, settles

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = pytest.mark.local("the cluster suite has the views across nodes")


def trigger(space, name):
    [found] = listed(space.api, "triggers", search=f"{space.namespace}/{name}")
    return found


def test_a_timer_shows_its_next_run(space, hello):
    space.timers.create(resources.timer("new-year", "CRON_TZ=UTC @yearly"))

    upcoming = eventually(lambda: trigger(space, "new-year").get("next"), "the timer to start")

    assert datetime.fromisoformat(upcoming).isoformat() == f"{now().year + 1}-01-01T00:00:00+00:00"
    shown = trigger(space, "new-year")
    assert (shown["kind"], shown["function"]) == ("timer", "hello")
    assert (shown["source"], shown["running"], shown["trouble"]) == (
        "CRON_TZ=UTC @yearly",
        True,
        "",
    )
    assert details(hello)["triggers"] == [shown]


def test_a_timer_counts_its_calls_and_keeps_its_last_error(space, witness):
    inbox = Inbox(space, witness.gate())
    space.timers.create(resources.timer("tick"))
    inbox.call(1).visit.release("503")
    held = inbox.call(2)

    shown = trigger(space, "tick")

    assert (shown["delivered"], shown["failed"], shown["inFlight"]) == (0, 1, 1)
    assert "503" in shown["lastError"]
    assert datetime.fromisoformat(shown["next"]) >= held.slot + SECOND
    assert [failure["status"] for failure in details(inbox.function)["failures"]] == [503]
    inbox.gate.open()
    eventually(lambda: trigger(space, "tick")["delivered"], "a delivery to be counted")


def test_a_trigger_that_cannot_work_says_why(space, hello):
    space.timers.create(resources.timer("orphan", function="absent"))
    space.watches.create(resources.watch("services", space.namespace))

    orphan, watch = trigger(space, "orphan"), trigger(space, "services")

    assert "absent" in orphan["trouble"]
    assert (watch["running"], watch["source"]) == (False, "Service")
    assert "a watch needs a cluster" in watch["trouble"]
    mine = {"namespace": space.namespace}
    assert names(space.api, "triggers", kind="watch,queue", **mine) == ["services"]
    assert names(space.api, "triggers", function="absent", **mine) == ["orphan"]


def test_a_queue_shows_its_backlog_and_its_lag_until_it_has_caught_up(nats, new_queue):
    queue = new_queue(nats).prepare(requestsPerPod=2)
    queue.callee.react = hold
    queue.publish(*numbered(100))

    def progress():
        shown = trigger(queue.space, queue.name)
        lag = [each["messages"] for each in shown.get("lag", [])]
        return shown["delivered"], shown["inFlight"], len(lag), sum(lag) + shown["backlog"]

    queue.subscribe()
    queue.callee.await_held(2)

    settles(progress, (0, 2, 1, 100))
    shown = trigger(queue.space, queue.name)
    assert (shown["kind"], shown["source"], shown["running"]) == ("queue", queue.topic, True)
    # It takes twice as many messages as it makes calls at once.
    settles(lambda: trigger(queue.space, queue.name)["backlog"], 4)

    def described_backlog_and_lag():
        text = queue.space.cli("fn", "describe", "--name", queue.callee.name).stdout
        [row] = [line.split() for line in text.splitlines() if line.split()[1:2] == ["queue"]]
        return int(row[4]) + int(row[5])

    settles(described_backlog_and_lag, 100)
    queue.callee.open()
    settles(progress, (100, 0, 1, 0))


def test_a_queue_without_its_broker_says_so(own_nats, new_queue):
    queue = new_queue(own_nats.start()).prepare()
    queue.subscribe()
    queue.await_verdict()

    own_nats.kill()

    trouble = eventually(lambda: trigger(queue.space, queue.name)["trouble"], "the queue's trouble")
    assert queue.await_trouble(trouble)
