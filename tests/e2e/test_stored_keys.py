"""`Idempotency-Key` and Fission's `X-Fission-Dedup-Key`."""

import pytest

from harness.callee import hold
from harness.credentials import API_KEY, bearer, guard, new_key
from harness.ledger import ASYNC, LATER, Ticket, on_both, refused
from harness.wire import head

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]

KEY = {"Idempotency-Key": "k" * 255}
DEDUP = {"X-Fission-Dedup-Key": "order-7"}


@on_both
@pytest.mark.parametrize("key", [KEY, DEDUP], ids=["idempotency", "dedup"])
def test_100_simultaneous_requests_with_one_key_run_once(space, orders, key):
    orders.react = hold
    message = head("POST", orders.path, {**ASYNC, **key, "Content-Length": 5}) + b"order"
    wires = [space.connect().send(message[:-1]) for _ in range(100)]

    for wire in wires:
        wire.send(message[-1:])
    tickets = [Ticket(space, wire.read_response()) for wire in wires]

    assert len({(ticket.id, ticket.location) for ticket in tickets}) == 1
    orders.open()
    orders.await_done(1)
    assert orders.bodies == [b"order"]


def test_a_repeat_after_the_end_leads_to_the_first_result(orders):
    first = orders.send(headers=KEY)
    first.result().ok()

    repeat = orders.send(headers=KEY)

    assert (repeat.id, repeat.read().body) == (first.id, b"order")
    assert len(orders.records()) == len(orders.calls) == 1


def test_a_key_cannot_be_used_for_another_request(space, orders):
    orders.send(b"order", KEY | LATER)

    for method, tail, body in (
        ("POST", "", b"other"),
        ("PUT", "", b"order"),
        ("POST", "/more", b"order"),
        ("POST", "?more", b"order"),
    ):
        response = space.installation.request(method, orders.path + tail, body, ASYNC | KEY | LATER)
        assert refused(response) == (422, "key_reused"), (method, tail, body)
    assert len(orders.records()) == 1


@pytest.mark.parametrize("key", [KEY, DEDUP], ids=["idempotency", "dedup"])
def test_equal_keys_of_other_functions_and_callers_do_not_meet(space, new_space, new_receiver, key):
    orders = new_receiver()
    others = new_receiver("bills"), new_receiver("orders", new_space())
    tickets = [receiver.send(headers=key | LATER) for receiver in (orders, *others)]
    guard(orders.function, access=API_KEY)

    for name in ("first", "second"):
        tickets.append(orders.send(headers=key | LATER | bearer(new_key(space, name))))

    assert len({ticket.id for ticket in tickets}) == 5


def test_a_dedup_key_discards_new_bodies_only_while_its_call_is_open(orders):
    orders.react = hold
    first = orders.send(b"first", DEDUP)
    orders.call()

    assert orders.send(b"discarded", DEDUP).id == first.id
    orders.call().answer(400)
    first.reach("dead")
    orders.open()
    for body in (b"after a failure", b"after a success"):
        assert orders.send(body, DEDUP).result().body == body

    assert orders.bodies == [b"first", b"after a failure", b"after a success"]
