"""Stored calls, keys and state across a restart, a stop and a crash of the node."""

import pytest

from harness import admin
from harness.callee import hold
from harness.ledger import LATER, Insider, Keyspace, answering, on_both, publish, retries
from harness.queues import numbered
from harness.restarts import Clients, restart
from harness.space import Function, Space
from harness.waiting import eventually

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = pytest.mark.local


@on_both
def test_a_restart_repeats_no_attempt_that_is_in_flight(own_ledger, new_receiver):
    ledger = own_ledger()
    orders = new_receiver("orders", ledger.space, functionTimeout=3600)
    orders.react = lambda call: call.body == b"long" or call.answer()
    ticket = orders.send(b"long")
    call = orders.call()

    for _ in range(2):
        restart(ledger.node)
        # The new process delivers meanwhile, so it would have repeated the attempt by now.
        orders.send(b"short").result().ok()
    call.answer(200, b"done")

    assert ticket.result().body == b"done"
    orders.await_done(3)
    assert orders.bodies == [b"long", b"short", b"short"]


def test_restarts_under_load_refuse_lose_and_repeat_no_call(own_ledger, new_receiver):
    ledger = own_ledger()
    orders = new_receiver("orders", ledger.space)
    orders.subscribe("news")
    sent, events = [], []

    def announce():
        events.append(b"%d" % len(events))
        publish(ledger.space, "news", events[-1]).ok()

    with Clients(lambda: sent.append(orders.send().id), announce) as clients:
        for _ in range(3):
            clients.await_round()
            restart(ledger.node)
        clients.await_round()

    orders.await_done(len(sent) + len(events))
    calls = [call for call in orders.calls if call.body == b"order"]
    assert sorted(call.headers["X-Fission-Invocation-Id"] for call in calls) == sorted(sent)
    assert [body for body in orders.bodies if body != b"order"] == events


def test_a_restart_of_the_dispatcher_loses_no_call(own_ledger, new_receiver):
    ledger = own_ledger()
    orders = new_receiver("orders", ledger.space, invocation={**retries(1), "concurrency": 2})
    orders.react = hold
    for body in numbered(5):
        orders.send(body)
    orders.await_held(2)

    admin.restart(ledger.node, "dispatcher", "dispatcher")

    orders.open()
    orders.await_done(5)
    assert set(orders.bodies) == set(numbered(5))
    assert len(orders.calls) <= 5 + 2


def test_a_call_in_flight_reaches_the_function_listener_after_a_restart(own_ledger, new_receiver):
    ledger = own_ledger()
    orders, bills = (new_receiver(name, ledger.space) for name in ("orders", "bills"))
    insider = Insider(ledger.space.deploy())
    ticket = orders.reacting(hold).send()
    orders.call()

    restart(ledger.node)

    assert insider.request("POST", "/v1/call/bills", b"bill").ok().body == bills.call().body
    orders.open()
    ticket.result().ok()


def test_a_node_that_stops_finishes_its_attempts_and_serves_them_meanwhile(
    own_ledger, new_receiver
):
    ledger = own_ledger()
    node, insider = ledger.node, Insider(ledger.space.deploy())
    orders = new_receiver("orders", ledger.space, invocation={"concurrency": 1}).reacting(hold)
    first, second = orders.send(b"first"), orders.send(b"second")
    call = orders.call()

    node.terminate()
    eventually(node.has_stopped_accepting, "the node to drain")
    insider.request("GET", "/v1/call/hello").ok()
    insider.request("POST", "/v1/eventing/topic/publish?topic=news", b"").ok()
    call.answer()
    node.wait()

    assert orders.bodies == [b"first"]
    orders.open()
    node.start()
    assert (first.read().body, second.result().body) == (b"first", b"second")
    assert orders.bodies == [b"first", b"second"]


@pytest.mark.sanitize
def test_a_crash_uses_no_attempt_and_forgets_nothing(own_ledger, new_receiver):
    ledger = own_ledger()
    space, key = ledger.space, {"Idempotency-Key": "7"}
    orders = new_receiver("orders", space, invocation=retries(1))
    Keyspace(space.deploy(state={})).put("cart", b"full").ok()
    orders.subscribe("news")
    done, delayed = orders.send(b"done", key), orders.send(headers=LATER)
    done.result().ok()
    dead = orders.reacting(answering(400)).send()
    records = [dead.reach("dead"), done.record(), delayed.record()]
    cut = orders.reacting(hold).send(b"cut")
    orders.call(3)
    for body in numbered(3):
        publish(space, "news", body).ok()
    orders.call(4)

    ledger.node.kill()
    orders.open()
    ledger.node.start()

    cut.reach("succeeded")
    orders.await_backlog(succeeded=5, running=0, waiting=1)
    assert [body for body in orders.bodies if body.isdigit()] == [b"0", *numbered(3)]
    assert [ticket.record() for ticket in (dead, done, delayed)] == records
    assert orders.send(b"done", key).id == done.id
    hello = Function(Space(ledger.node, space.namespace), "hello")
    assert Keyspace(hello).get("cart").body == b"full"


def test_a_restart_does_not_change_where_the_ledger_is(own_space, new_receiver):
    space = own_space()
    ticket = new_receiver("orders", space).send(headers=LATER)

    result = space.installation.cli(
        "restart", "--with-environment", env={"TROUPE_LEDGER": "off"}, status=1
    )

    assert "ledger" in result.stderr
    assert ticket.record()["state"] == "waiting"
