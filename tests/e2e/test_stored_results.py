"""A stored call's `Location`: its result, who may read it, and cancelling."""

import pytest

from harness.api import refusal
from harness.callee import hold
from harness.credentials import API_KEY, bearer, guard, new_key
from harness.ledger import (
    ASYNC,
    LARGEST_BODY,
    LATER,
    Ticket,
    answering,
    change,
    look,
    refused,
    retries,
)

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]

CANCEL = "/admin/stored-calls/cancel"


def test_the_result_is_the_functions_answer_and_can_be_read_again(orders):
    orders.react = hold
    ticket = orders.send()
    call = orders.call()
    open_call = ticket.read()
    assert (open_call.status, open_call.json()["state"]) == (202, "running")

    call.answer(
        201, b"\xff bill", {"Content-Type": "text/csv", "Bill-Number": "17", "Set-Cookie": "a=1"}
    )

    for result in (ticket.result(), ticket.read()):
        assert (result.status, result.body) == (201, b"\xff bill")
        assert (result.headers["Content-Type"], result.headers["Bill-Number"]) == ("text/csv", "17")
        assert result.headers["X-Troupe-Call-State"] == "succeeded"
        assert "Set-Cookie" not in result.headers
    assert len(orders.calls) == 1
    record = ticket.record()
    assert ("envelope" in record, record["statusCode"], record["attempts"]) == (False, 201, 1)


def test_a_function_cannot_forge_the_state_of_its_call(orders):
    orders.react = lambda call: call.answer(404, b"no", {"X-Troupe-Call-State": "succeeded"})

    result = orders.send().result()

    assert (result.status, result.body) == (404, b"no")
    assert result.headers.get_all("X-Troupe-Call-State") == ["dead"]


def test_an_answer_that_is_too_large_to_keep_does_not_repeat_the_work(orders):
    orders.react = answering(200, bytes(LARGEST_BODY + 1))

    orders.send().reach("dead", reason="answer_too_large")

    assert len(orders.calls) == 1


def test_a_route_for_posts_alone_still_serves_its_results(space, orders):
    space.route("hook", "orders", relativeurl=space.path("/hook"), methods=["POST"])

    def send(headers):
        return Ticket(space, space.installation.request("POST", space.path("/hook"), b"1", headers))

    assert send(ASYNC).result().body == b"1"
    assert send(ASYNC | LATER).cancel().status == 200
    assert space.get("/hook").status == 405


def test_only_its_sender_reads_or_cancels_a_call(space, orders):
    guard(orders.function, access=API_KEY)
    sender, other = (bearer(new_key(space, name)) for name in ("sender", "other"))
    done, waiting = orders.send(b"private", sender), orders.send(headers=sender | LATER)
    assert done.result(sender).body == b"private"

    for ask in (done.read, waiting.read, waiting.cancel):
        assert ask().status == 401
        assert refused(ask(other)) == (404, "not_found")
    assert waiting.record()["state"] == "waiting"
    space.cli("apikey", "revoke", "--name", "sender")
    assert done.read(sender).status == 401


def test_no_other_route_gives_a_result_away(space, new_space, new_receiver, orders):
    guard(orders.function, access=API_KEY)
    space.route("open", "orders", relativeurl=space.path("/open"), methods=["GET", "POST"])
    key = bearer(new_key(space))
    guarded = orders.send(b"private", key)
    public = Ticket(space, space.installation.request("POST", space.path("/open"), b"1", ASYNC))
    guarded.result(key).ok()
    public.result().ok()
    neighbour, foreign = new_receiver("bills"), new_receiver("orders", new_space())

    def read_at(path, ticket):
        return refused(space.installation.get(f"{path}?{ticket.location.partition('?')[2]}"))

    assert read_at(space.path("/open"), guarded) == (404, "not_found")
    assert read_at(neighbour.path, public) == read_at(foreign.path, public) == (404, "not_found")
    assert refusal(look, foreign.space, "/admin/stored-calls/show", id=public.id)["code"] == 404


def test_asking_for_an_unknown_call_runs_nothing(space, orders):
    def ask(method, name):
        return refused(space.installation.request(method, f"{orders.path}?troupe-call={name}"))

    assert ask("GET", f"POST-{'0' * 32}") == ask("DELETE", f"POST-{'0' * 32}") == (404, "not_found")
    assert orders.calls == []


def test_a_waiting_call_is_cancelled_and_never_runs(new_receiver):
    orders = new_receiver(invocation={"concurrency": 1}).reacting(hold)
    first = orders.send(b"first")
    orders.call()
    unwanted, _ = orders.send(b"unwanted"), orders.send(b"last")

    response = unwanted.cancel()

    assert (response.status, response.json()["state"]) == (200, "cancelled")
    orders.open()
    orders.await_done(2)
    assert orders.bodies == [b"first", b"last"]
    assert refused(unwanted.read()) == (410, "cancelled")
    assert "envelope" not in unwanted.record()
    assert refused(first.cancel()) == (409, "conflict")
    assert first.read().body == b"first"


def test_a_running_call_that_is_cancelled_gets_no_further_attempt(new_receiver):
    orders = new_receiver(invocation=retries(5)).reacting(hold)
    ticket = orders.send()
    call = orders.call()

    response = ticket.cancel()
    call.answer(500)

    assert (response.status, response.json()["state"]) == (202, "running")
    assert refused(ticket.result()) == (410, "cancelled")
    orders.await_backlog(waiting=0, running=0, deadLetters=0)
    assert len(orders.calls) == 1


def test_an_operator_cancels_by_id_by_function_or_a_whole_namespace(space, new_space, new_receiver):
    orders, bills = new_receiver(), new_receiver("bills")
    tickets = [receiver.send(headers=LATER) for receiver in (orders, orders, orders, bills)]
    foreign = new_receiver("orders", new_space()).send(headers=LATER)

    assert change(space, CANCEL, ids=[tickets[0].id, foreign.id]) == 1
    assert change(space, CANCEL, function="orders") == 2
    assert change(space, CANCEL, all=True) == 1

    assert {ticket.read().status for ticket in tickets} == {410}
    assert foreign.record()["state"] == "waiting"
    assert space.api.send("POST", CANCEL, {"all": True}).status == 400
    for selection in ({}, {"ids": []}, {"ids": [foreign.id] * 1001}):
        assert refusal(change, space, CANCEL, **selection)["code"] == 400


def test_calls_are_listed_by_state_and_in_pages_oldest_first(space, orders):
    orders.react = answering(400)
    dead = orders.send()
    dead.reach("dead")
    waiting = [orders.send(headers=LATER).id for _ in range(5)]

    pages, token = [], ""
    while token or not pages:
        page = look(space, "/admin/stored-calls/list", state="waiting", limit=2, token=token)
        pages.append([record["id"] for record in page["messages"]])
        token = page["nextToken"]

    assert pages == [waiting[:2], waiting[2:4], waiting[4:]]
    assert {record["id"] for record in orders.records()} == {dead.id, *waiting}
    assert refusal(orders.records, "asleep")["code"] == 400
