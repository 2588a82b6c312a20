"""The conditions, /admin, the metrics and the CLI agree on a trigger that does not work."""

from datetime import datetime

import pytest

from harness import resources
from harness.admin import listed, restart
from harness.inbox import Inbox, now
from harness.metrics import metrics
from harness.queues import SUBSCRIBED, UNAVAILABLE
from harness.waiting import settles

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = pytest.mark.local("the actors decide this alike on a cluster")

FAILING = ("False", "CallsFailing")
ERROR = "request returned failure: 503"


def shown(space, name):
    [found] = listed(space.api, "triggers", search=f"{space.namespace}/{name}")
    return found


def gauge(space, name):
    return metrics(space).total(f"troupe_trigger_{name}", trigger_namespace=space.namespace)


def test_a_timer_is_not_ready_from_a_failed_run_until_one_succeeds(own_space, witness):
    space = own_space()
    inbox = Inbox(space, witness.gate())
    space.timers.create(resources.timer("tick"))
    first = inbox.call(1)

    first.visit.release("503")

    settles(lambda: space.timers.verdict("tick", "Ready"), FAILING)
    message = f"its last run failed: {ERROR}"
    assert space.timers.condition("tick", "Ready")["message"] == message
    timer = shown(space, "tick")
    assert (timer["ready"], timer["reason"], timer["message"]) == (False, "CallsFailing", message)
    assert timer["lastError"] == ERROR
    assert first.slot <= datetime.fromisoformat(timer["lastErrorTime"]) <= now()
    assert gauge(space, "ready") == 0
    assert f"{space.namespace}/tick is not ready: {message}" in space.cli("check", status=1).stdout

    inbox.gate.open()

    settles(lambda: space.timers.verdict("tick", "Ready"), ("True", "CronRegistered"))
    timer = shown(space, "tick")
    assert (timer["ready"], timer["lastError"], timer.get("lastErrorTime")) == (True, "", None)
    assert gauge(space, "ready") == 1
    space.cli("check")


def test_a_restart_does_not_hide_a_timers_failed_run(space, witness):
    inbox = Inbox(space, witness.gate())
    space.timers.create(resources.timer("tick"))
    inbox.call(1).visit.release("503")
    # A slot fires once it is stored, and the failure is stored with it.
    inbox.call(2)
    before = shown(space, "tick")

    restart(space.installation, "timer", f"{space.namespace}/tick")

    def failure():
        timer = shown(space, "tick")
        return timer["failed"], timer["reason"], timer["lastError"], timer.get("lastErrorTime")

    settles(failure, (0, "CallsFailing", ERROR, before["lastErrorTime"]))
    inbox.gate.open()


def test_a_queue_is_not_ready_while_all_its_messages_fail(nats_queue):
    queue = nats_queue
    queue.callee.react = lambda call: call.answer(int(call.body))
    queue.keep_errors()
    queue.subscribe()

    queue.deliver(b"503")
    settles(lambda: shown(queue.space, queue.name)["lastError"], ERROR)
    queue.await_verdict(SUBSCRIBED)

    queue.deliver(b"503", b"503")
    queue.await_verdict(FAILING)
    assert shown(queue.space, queue.name)["message"] == f"its calls keep failing: {ERROR}"

    queue.deliver(b"200")
    queue.await_verdict(SUBSCRIBED)
    assert shown(queue.space, queue.name)["lastError"] == ""


def test_the_backlog_is_unknown_while_the_broker_is_away(own_nats, new_queue):
    queue = new_queue(own_nats.start()).prepare()
    space = queue.space

    def backlog():
        trigger = shown(space, queue.name)
        return trigger["backlog"], trigger.get("lag"), gauge(space, "backlog")

    nothing_waits = (0, [{"partition": 0, "messages": 0}], 0)
    queue.subscribe()
    settles(backlog, nothing_waits)

    own_nats.kill()

    queue.await_verdict(UNAVAILABLE)
    assert backlog() == (None, None, None)
    text = space.cli("fn", "describe", "--name", queue.name).stdout
    [row] = [line.split() for line in text.splitlines() if line.split()[1:2] == ["queue"]]
    assert row[4:6] == ["unknown", "-"]

    own_nats.start()

    settles(backlog, nothing_waits)
