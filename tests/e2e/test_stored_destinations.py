"""`onSuccess` and `onFailure`: where the outcome of a stored call goes next."""

import json

import pytest

from harness.ledger import LATER, answering, decoded, peek, retries
from harness.waiting import eventually

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]

KEPT = 64 * 1024
DEEPEST = 32


def to_function(name):
    return {"function": {"type": "name", "name": name}}


def report(receiver, number=1):
    return json.loads(receiver.call(number).body)


def test_a_success_is_reported_in_fissions_form(new_receiver):
    good, bad = new_receiver("good"), new_receiver("bad")
    orders = new_receiver(
        invocation={"onSuccess": to_function("good"), "onFailure": to_function("bad")}
    )
    orders.react = answering(201, b"bill")

    ticket = orders.send(b"order")

    assert report(good) == {
        "version": "1.0",
        "requestContext": {
            "invocationId": ticket.id,
            "functionRef": orders.function.qualified_name,
            "condition": "Success",
            "attempts": 1,
            "depth": 0,
        },
        "requestPayload": "b3JkZXI=",
        "responseContext": {"statusCode": 201},
        "responsePayload": "YmlsbA==",
    }
    call = good.call()
    assert (call.method, call.headers["Content-Type"]) == ("POST", "application/json")
    assert call.headers["X-Fission-Invocation-Depth"] == "1"
    assert bad.records() == []


@pytest.mark.parametrize(
    ("status", "policy", "condition"),
    [
        (400, {}, "Http4xx"),
        (500, retries(2), "RetriesExhausted"),
        (500, {**retries(2, "4h"), "maxAge": "1h"}, "EventAgeExceeded"),
    ],
)
def test_a_failure_is_reported_once_and_is_a_dead_letter_too(
    new_receiver, status, policy, condition
):
    bad = new_receiver("bad")
    orders = new_receiver(invocation={**policy, "onFailure": to_function("bad")})
    orders.react = answering(status)

    orders.send().reach("dead")

    # It is stored in the same step as the outcome.
    assert len(bad.records()) == 1
    assert report(bad)["requestContext"]["condition"] == condition
    assert report(bad)["responseContext"]["statusCode"] == status


def test_large_payloads_are_left_out_or_cut(new_receiver):
    good, orders = new_receiver("good"), new_receiver(invocation={"onSuccess": to_function("good")})

    ticket = orders.send(b"x" * (KEPT + 1))

    told = report(good)
    assert (told.get("requestPayload"), told["requestPayloadOmitted"]) == (None, True)
    assert (len(decoded(told["responsePayload"])), told["responseContext"]["truncated"]) == (
        KEPT,
        True,
    )
    assert len(ticket.result().body) == KEPT + 1


def test_a_destination_is_retried_under_its_own_policy(new_receiver):
    good = new_receiver("good", invocation=retries(3)).reacting(answering(500))
    orders = new_receiver(invocation={**retries(1), "onSuccess": to_function("good")})

    orders.send()

    good.await_backlog(deadLetters=1)
    assert (len(orders.calls), len(good.calls)) == (1, 3)


def test_a_destination_may_be_a_topic(space, new_receiver):
    topic = {"topic": {"messageQueueType": "statestore", "topic": "done"}}
    orders, audit = new_receiver(invocation={"onSuccess": topic}), new_receiver("audit")
    audit.subscribe("done")

    ticket = orders.send()

    assert report(audit)["requestContext"]["invocationId"] == ticket.id
    assert peek(space, "done") == audit.bodies


def test_a_report_that_finds_no_room_is_not_lost_in_silence(new_receiver):
    good = new_receiver("good", invocation={"maxBacklogCalls": 1})
    orders = new_receiver(invocation={"onSuccess": to_function("good")})
    good.send(headers=LATER)

    orders.send().reach("dead", reason="destination_full")


def test_a_function_that_is_its_own_destination_is_stopped(new_receiver):
    orders = new_receiver(invocation={"onSuccess": to_function("orders")})
    orders.react = answering(200, b"")

    orders.send()

    [letter] = eventually(lambda: orders.records("dead"), "the chain to be stopped")
    assert letter["reason"] == "chain_too_deep"
    orders.await_backlog(waiting=0, running=0)
    depths = [int(call.headers["X-Fission-Invocation-Depth"]) for call in orders.calls]
    assert depths == list(range(DEEPEST + 1))
