"""Stored calls to a keyed function: in order for each key, and with their changes made once."""

import pytest

from harness.keyed import Turn, encoded, perform, texts
from harness.ledger import LATER, change, on_both, retries
from harness.queues import Queue, numbered

pytest_plugins = ["harness.keyed_fixtures", "harness.queue_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]


def bodies_of(counter, key):
    return [turn.call.body for turn in counter.turns if turn.key == key]


@on_both
def test_a_keys_backlog_keeps_its_order_and_delays_no_other_key(new_keyed):
    counter = new_keyed(invocation={"concurrency": 2}).holding("hot")
    tickets = [counter.store("hot", body) for body in numbered(40)]
    counter.turn()

    for body in numbered(5):
        counter.store("cold", body)

    counter.await_backlog(succeeded=5, running=1, waiting=39)
    assert (bodies_of(counter, "hot"), bodies_of(counter, "cold")) == ([b"0"], numbered(5))
    counter.open()
    counter.await_done(45)
    assert bodies_of(counter, "hot") == numbered(40)
    assert (tickets[-1].read().body, counter.committed("hot")) == (b"40", {"n": 40})


def test_a_failing_call_holds_up_its_key_until_it_succeeds_or_is_dead(new_keyed):
    counter = new_keyed(invocation=retries(3)).holding("a")
    mended, dead, last = (counter.store("a", body) for body in (b"mended", b"dead", b"last"))

    for number, status in enumerate((429, 408), 1):
        counter.turn(number).answer(status, set=texts(n=50))
    counter.turn(3).perform()
    for number in (4, 5, 6):
        counter.turn(number).answer(500, set=texts(n=50))
    counter.turn(7).perform()

    assert (mended.result().body, last.result().body) == (b"1", b"2")
    assert dead.record()["state"] == "dead"
    assert counter.bodies == [b"mended"] * 3 + [b"dead"] * 3 + [b"last"]


def test_a_pause_before_a_retry_holds_up_only_that_keys_stored_calls(new_keyed):
    counter = new_keyed(invocation=retries(2, "1h"))
    counter.react = lambda call: call.answer(500) if call.body == b"bad" else perform(call)
    failing, behind = counter.store("a", b"bad"), counter.store("a")
    failing.reach("waiting", attempts=1)

    assert (counter.store("b").result().body, counter.add("a").body) == (b"1", b"1")

    assert behind.record()["attempts"] == 0
    failing.cancel().ok()
    assert behind.result().body == b"2"


def test_a_delayed_call_holds_up_none_of_its_key(counter):
    counter.store("a", headers=LATER)

    assert counter.store("a").result().body == b"1"


def test_stored_and_plain_calls_of_a_key_take_turns(counter):
    ticket = counter.holding("a").store("a")
    turn = counter.turn()
    plain = counter.begin("a")
    counter.await_mailbox("a", 1)

    counter.open()

    assert (ticket.result().body, plain.read_response().body) == (b"1", b"2")
    assert ticket.id.endswith(turn.document["call"])


def test_a_turns_sends_reach_other_keys_and_its_own_in_their_order(counter):
    def sends(key):
        return [{"function": "counter", "key": key, "body": encoded(n)} for n in numbered(5)]

    counter.write("a", send=sends("a") + sends("b")).ok()

    counter.await_done(10)
    assert (bodies_of(counter, "a")[1:], bodies_of(counter, "b")) == (numbered(5), numbered(5))
    assert counter.committed("a") == counter.committed("b") == {"n": 5}


def test_a_dead_letter_names_the_field_that_failed_its_turn(new_keyed):
    counter = new_keyed(invocation=retries(1))
    counter.react = lambda call: Turn(call).answer(set={"basket": "?"})

    ticket = counter.store("a")

    assert "basket" in ticket.reach("dead")["cause"]
    assert (ticket.read().status, "basket" in ticket.read().text) == (500, False)


def test_a_call_that_is_redriven_counts_once(space, counter):
    ticket = counter.holding("a").store("a")
    counter.turn().answer(404, set=texts(n=1))
    ticket.reach("dead")
    counter.open()

    change(space, "/admin/dlq/redrive", function="counter")

    ticket.reach("succeeded")
    assert counter.committed("a") == {"n": 1}


def test_a_brokers_message_counts_once_whatever_its_turns_answer(nats, counter):
    statuses = iter([404, 201])

    def count(call):
        turn = Turn(call)
        turn.answer(next(statuses, 200), set=texts(n=turn.fields.get("n", 0) + 1))

    queue = Queue(nats, counter.reacting(count))
    nats.create_topic(queue.topic)
    queue.subscribe(maxRetries=3)

    queue.deliver(b"order", headers=[("X-Troupe-Key", b"a")])

    assert (counter.committed("a"), len(counter.calls)) == ({"n": 1}, 2)
