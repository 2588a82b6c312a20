"""How many stored calls run, and that they hold up nobody else."""

import pytest

from harness.callee import hold
from harness.ledger import POSTGRESQL, only
from harness.postgres_server import PostgresServer
from harness.queues import numbered
from harness.waiting import Stopwatch

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]


def flood(receiver, count):
    for body in numbered(count):
        receiver.send(body)


@pytest.mark.parametrize(("policy", "limit"), [({}, 32), ({"concurrency": 3}, 3)])
def test_no_more_run_at_once_than_the_function_allows(new_receiver, policy, limit):
    orders = new_receiver(invocation=policy).reacting(hold)

    flood(orders, limit + 5)

    orders.await_held(limit)[0].answer()
    orders.call(limit + 1)
    orders.await_backlog(succeeded=1, running=limit, waiting=4)
    assert len(orders.held) == limit
    orders.open()
    orders.await_done(limit + 5)
    assert sorted(orders.bodies) == sorted(numbered(limit + 5))


def test_a_raised_limit_applies_to_calls_that_wait(new_receiver):
    orders = new_receiver(invocation={"concurrency": 1}).reacting(hold)
    flood(orders, 5)
    orders.call()

    orders.configure(concurrency=4)

    orders.await_held(4)
    orders.await_backlog(running=4, waiting=1)


def test_a_rate_spaces_calls_out_and_loses_none(new_receiver):
    orders = new_receiver(invocation={"rate": "20/s"})
    clock = Stopwatch()

    flood(orders, 31)

    orders.await_done(31)
    # Even if a whole second's share went at once.
    assert clock.seconds >= 0.5


def test_a_rate_holds_back_only_stored_calls_until_it_is_lifted(new_receiver):
    orders, other = new_receiver(invocation={"rate": "1/h"}), new_receiver("other")
    flood(orders, 4)
    orders.await_backlog(succeeded=1, waiting=3)

    other.send().result().ok()
    orders.function.call(b"plain").ok()

    assert orders.bodies == [b"0", b"plain"]
    orders.configure(rate=None)
    orders.await_done(4)


def test_slow_flooded_and_broken_functions_delay_no_other(new_receiver):
    slow = [new_receiver(f"slow-{number}").reacting(hold) for number in range(2)]
    broken, quick = new_receiver("broken"), new_receiver("quick")
    broken.fails_to_load = True
    for receiver in (*slow, broken):
        flood(receiver, 60)
    for receiver in slow:
        receiver.await_held(32)

    flood(quick, 10)

    quick.await_done(10)
    assert [len(receiver.calls) for receiver in slow] == [32, 32]


def test_one_slow_call_stalls_none_behind_it(orders):
    orders.react = lambda call: call.body == b"slow" or call.answer()
    orders.send(b"slow")
    orders.call()

    flood(orders, 40)

    orders.await_backlog(succeeded=40, running=1)


def test_stored_calls_leave_slots_to_a_functions_own_callers(new_receiver):
    orders = new_receiver(requestsPerPod=4)
    orders.react = lambda call: call.body == b"plain" and call.answer()
    flood(orders, 10)
    orders.await_held(3)

    assert orders.function.call(b"plain").ok().body == b"plain"

    orders.await_backlog(running=3, waiting=7)


def test_a_caller_goes_ahead_of_a_stored_call_that_waits_for_the_slot(new_receiver):
    orders = new_receiver(requestsPerPod=1).reacting(hold)
    orders.function.begin()
    first = orders.call()
    orders.send(b"stored")
    orders.function.wait_for_queue(1)
    orders.function.begin()
    orders.function.wait_for_queue(2)

    first.answer()

    assert orders.call(2).method == "GET"
    orders.open()
    assert orders.call(3).body == b"stored"


@only(POSTGRESQL)
@pytest.mark.extended
def test_delivery_is_woken_and_does_not_poll(own_space, new_receiver):
    with PostgresServer(log_statement="all") as server:
        orders = new_receiver("orders", own_space(TROUPE_LEDGER=server.url))
        orders.send().result().ok()
        orders.send(headers={"X-Troupe-Delay": "10s"})
        before = server.log().count("BEGIN")

        orders.call(2)

        # To learn of the call, to take it and to settle it, and perhaps a sweep.
        assert 0 < server.log().count("BEGIN") - before <= 4
