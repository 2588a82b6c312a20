"""`Idempotency-Key` on a keyed call."""

import pytest

from harness.credentials import API_KEY, bearer, guard, new_key
from harness.keyed import Turn, perform, texts
from harness.ledger import LATER, on_both, refused

pytest_plugins = ["harness.keyed_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]

ONCE = {"Idempotency-Key": "order-7"}


@on_both
def test_repeats_get_the_first_answer_also_if_they_came_during_its_turn(counter):
    wires = [counter.holding("a").begin("a", headers=ONCE) for _ in range(10)]
    counter.await_mailbox("a", 9)

    counter.turn().answer(201, b"\x00made", {"Note": "kept"}, set=texts(n=1))
    counter.open()

    answers = [wire.read_response() for wire in wires]
    assert counter.add("a").ok().body == b"2"
    answers.append(counter.add("a", ONCE))
    assert {(a.status, a.body, a.headers["Note"]) for a in answers} == {(201, b"\x00made", "kept")}
    assert answers[-1].headers["X-Troupe-Call-State"] == "succeeded"
    assert len(counter.calls) == 2


@pytest.mark.sanitize
def test_a_caller_that_has_hung_up_can_repeat_its_call(counter):
    wire = counter.holding("a").begin("a", headers=ONCE)
    counter.turn()

    wire.close()
    counter.open()

    assert counter.add("a", ONCE).ok().body == b"1"
    assert counter.committed("a") == {"n": 1}


def test_a_failed_turn_runs_again_but_a_refusal_that_changed_nothing_stands(counter):
    counter.react = lambda call: Turn(call).answer(500, set=texts(n=9))
    assert counter.add("a", ONCE).status == 500
    counter.react = lambda call: Turn(call).answer(402, b"no funds")
    assert counter.add("a", ONCE).status == 402

    repeat = counter.reacting(perform).add("a", ONCE)

    assert (repeat.status, repeat.body, len(counter.calls)) == (402, b"no funds", 2)


def test_an_idempotency_key_cannot_be_used_for_another_request(counter):
    counter.add("a", ONCE).ok()

    for other in (
        counter.request("POST", "a", b"other", ONCE),
        counter.request("GET", "a", b"", ONCE),
    ):
        assert refused(other) == (422, "key_reused")
    assert len(counter.calls) == 1


def test_a_repeat_for_another_key_does_not_get_the_first_keys_answer(space, new_keyed):
    counter = new_keyed(keyed={"from": "header:X-Cart"})
    counter.react = lambda call: Turn(call).answer(body=Turn(call).key.encode(), set=texts(n=1))

    first, second = (counter.add("", ONCE | {"X-Cart": cart}) for cart in ("a", "b"))

    assert first.ok().body == b"a"
    assert refused(second) == (422, "key_reused")


def test_equal_idempotency_keys_of_two_callers_do_not_meet(space, counter):
    guard(counter.function, access=API_KEY)
    callers = [bearer(new_key(space, name)) for name in ("first", "second")]

    answers = [counter.add("a", ONCE | caller).ok().body for caller in callers * 2]

    assert answers == [b"1", b"2", b"1", b"2"]


def test_the_idempotency_key_of_an_open_stored_call_runs_no_turn(counter):
    counter.store("a", headers=ONCE | LATER)

    assert refused(counter.add("a", ONCE)) == (409, "conflict")
    assert counter.calls == []
