"""A function's backlog and its ended calls are bounded, so no caller can fill the disk."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.ledger import LATER, answering, change, refused
from harness.waiting import settles

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]

FULL = (429, "backlog_full")
# In bytes, however small the backlog is.
RESULTS_KEPT = 32 * 2**20


def test_simultaneous_senders_cannot_pass_the_limit_in_calls(new_receiver):
    orders, other = new_receiver(invocation={"maxBacklogCalls": 5}), new_receiver("other")

    with ThreadPoolExecutor(20) as senders:
        answers = list(senders.map(lambda _: orders.offer(headers=LATER), range(40)))

    assert [refused(answer) for answer in answers if answer.status != 202] == [FULL] * 35
    refusal = orders.offer()
    assert ("maxBacklogCalls" in refusal.text, "Retry-After" in refusal.headers) == (True, True)
    assert len(orders.records()) == 5
    orders.function.call(b"plain").ok()
    other.send().result().ok()


@pytest.mark.parametrize("filler", ["body", "header"])
def test_the_limit_in_bytes_counts_all_that_is_stored(new_receiver, filler):
    orders = new_receiver(invocation={"maxBacklogBytes": 15_000})
    heavy = (b"x" * 6000, LATER) if filler == "body" else (b"", {**LATER, "Note": "x" * 6000})
    first, _ = orders.send(*heavy), orders.send(*heavy)

    refusal = orders.offer(*heavy)

    assert (refused(refusal), "maxBacklogBytes" in refusal.text) == (FULL, True)
    assert 12_000 <= orders.backlog("bytes")["bytes"] <= 15_000
    first.cancel().ok()
    orders.send(*heavy)


def test_dead_letters_take_room_until_they_are_purged(space, new_receiver):
    orders = new_receiver(invocation={"maxBacklogCalls": 1}).reacting(answering(400))
    key = {"Idempotency-Key": "7"}
    ticket = orders.send(headers=key)
    ticket.reach("dead")

    assert refused(orders.offer()) == FULL
    assert orders.send(headers=key).id == ticket.id

    change(space, "/admin/dlq/purge", all=True)
    orders.send()


def test_the_oldest_results_expire_beyond_the_limit_and_free_their_keys(new_receiver):
    orders = new_receiver(invocation={"maxBacklogBytes": 10_000})
    orders.react = answering(200, bytes(RESULTS_KEPT * 2 // 5))
    tickets = []

    for number in range(3):
        tickets.append(orders.send(headers={"Idempotency-Key": str(number)}))
        orders.await_done(number + 1)

    assert [record["id"] for record in orders.records()] == [ticket.id for ticket in tickets[1:]]
    assert refused(tickets[0].read()) == (404, "not_found")
    assert orders.send(headers={"Idempotency-Key": "0", **LATER}).id != tickets[0].id


def test_results_last_a_day_and_dead_letters_30_days(own_ledger, new_receiver):
    ledger = own_ledger()
    orders = new_receiver("orders", ledger.space)
    orders.react = lambda call: call.answer(int(call.body))
    waiting = orders.send(headers=LATER)
    ages = {
        "young": (200, 23),
        "old": (200, 25),
        "dead": (400, 29 * 24),
        "long dead": (400, 31 * 24),
    }
    tickets, statements = {}, []
    for name, (status, hours) in ages.items():
        tickets[name] = orders.send(b"%d" % status)
        tickets[name].result()
        earlier = ", ".join(f"{time} = {time} - {hours * 3_600_000}" for time in ("ended", "due"))
        digits = tickets[name].id.partition("/")[2]
        statements.append(f"UPDATE troupe_calls SET {earlier} WHERE id = '{digits}'")

    ledger.edit(*statements)

    kept = {waiting.id, tickets["young"].id, tickets["dead"].id}
    settles(lambda: {record["id"] for record in orders.records()}, kept)
    orders.await_backlog(waiting=1, deadLetters=1)


@pytest.mark.extended
def test_the_space_of_expired_calls_is_used_again(own_ledger, new_receiver):
    ledger = own_ledger()
    orders = new_receiver("orders", ledger.space, invocation={"maxBacklogBytes": RESULTS_KEPT})
    body = os.urandom(2**20)

    def size_after(calls):
        for _ in range(calls):
            orders.send(body).result().ok()
        orders.calls.clear()
        return ledger.size()

    sizes = [size_after(20) for _ in range(12)]

    # From the fourth on, ten times as much has passed.
    assert sizes[-1] - sizes[3] < RESULTS_KEPT, sizes
