"""Calls and messages that have failed for good: reading, redriving and purging them."""

import pytest

from harness.api import Api, refusal
from harness.ledger import answering, change, decoded, look, on_both, refused, retries
from harness.queues import Queue
from harness.waiting import eventually

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]
pytest_plugins += ["harness.queue_fixtures"]

REDRIVE, PURGE = "/admin/dlq/redrive", "/admin/dlq/purge"


def bury(receiver, count=1):
    receiver.react = answering(400)
    tickets = [receiver.send() for _ in range(count)]
    for ticket in tickets:
        ticket.reach("dead")
    receiver.open()
    return tickets


def letters(space, prefix="/admin/dlq", **query):
    return look(space, f"{prefix}/list", **query)["messages"]


@on_both
def test_a_dead_letter_has_the_request_the_cause_and_the_last_answer(space, new_receiver):
    orders = new_receiver(invocation=retries(2))
    orders.react = lambda call: call.answer(503, b"try %d" % len(orders.calls), {"Hint": "later"})
    ticket = orders.send(b"\xff\x00order", {"Note": "kept"})
    ticket.reach("dead")

    for prefix in ("/admin/dlq", "/v1/async/dlq"):
        [listed] = letters(space, prefix)
        shown = look(space, f"{prefix}/show", id=ticket.id)
        assert listed.items() <= shown.items()

    expected = {"id": ticket.id, "namespace": space.namespace, "function": "orders", "attempts": 2}
    assert (expected | {"reason": "retries exhausted", "statusCode": 503}).items() <= listed.items()
    assert "503" in listed["cause"]
    assert listed["diedAt"] == listed["endedAt"]
    request, answer = shown["envelope"], shown["answer"]
    assert (request["method"], decoded(request["body"])) == ("POST", b"\xff\x00order")
    assert ["Note", "kept"] in request["headers"]
    assert (decoded(answer["body"]), ["Hint", "later"] in answer["headers"]) == (b"try 1", True)


def test_a_redriven_call_keeps_its_id_and_begins_anew(space, orders):
    [ticket] = bury(orders)

    assert change(space, "/v1/async/dlq/redrive", ids=[ticket.id]) == 1

    ticket.reach("succeeded", attempts=1)
    again = orders.call(2)
    assert (again.body, again.headers["X-Fission-Invocation-Id"]) == (b"order", ticket.id)
    assert again.headers["X-Fission-Invocation-Attempt"] == "1"
    assert (ticket.read().status, letters(space)) == (200, [])
    assert change(space, REDRIVE, ids=[ticket.id]) == change(space, PURGE, ids=[ticket.id]) == 0
    assert refusal(look, space, "/admin/dlq/show", id=ticket.id)["code"] == 404


@pytest.mark.extended
def test_a_redriven_calls_age_begins_anew(space, new_receiver):
    orders = new_receiver(invocation={"maxAge": "10s"})
    [ticket] = bury(orders)
    orders.send(headers={"X-Troupe-Delay": "11s"}).reach("succeeded")

    change(space, REDRIVE, ids=[ticket.id])

    ticket.reach("succeeded")


@pytest.mark.parametrize("action", [REDRIVE, PURGE])
def test_an_action_takes_only_the_letters_that_it_names(space, new_space, new_receiver, action):
    orders, bills = new_receiver(), new_receiver("bills")
    foreign = new_receiver("orders", new_space())
    [first, *_], [stranger] = bury(orders, 3), bury(foreign)
    bury(bills)

    assert change(space, action, ids=[first.id, stranger.id]) == 1
    assert change(space, action, function="orders") == 2
    assert [letter["function"] for letter in letters(space)] == ["bills"]
    assert change(space, action, all=True) == 1

    assert (letters(space), len(letters(foreign.space))) == ([], 1)
    orders.await_done(3 if action == REDRIVE else 0)
    if action == PURGE:
        assert refused(first.read()) == (404, "not_found")
        orders.await_backlog(deadLetters=0, bytes=0)


def test_a_purge_without_a_body_empties_one_namespace_and_never_all(space, orders):
    bury(orders, 2)

    assert space.api.request("POST", "/v1/async/dlq/purge").status == 400
    assert refusal(change, space, REDRIVE, ids=[])["code"] == 400
    purged = space.api.request("POST", f"/v1/async/dlq/purge?namespace={space.namespace}")

    assert purged.ok().json() == {"count": 2}


def test_an_api_token_handles_only_its_namespaces_letters(space, new_space, new_receiver, orders):
    [own], [foreign] = bury(orders), bury(new_receiver("orders", new_space()))
    node = space.installation
    token = space.cli("apitoken", "create", "--name", space.namespace).stdout.strip()
    team = Api(node.admin_url, token)

    for path in (PURGE, "/v1/async/dlq/purge", "/v1/eventing/topic/publish", "/v1/state/k/cas"):
        scope = f"namespace={foreign.space.namespace}&topic=t&scope-keyspace=k"
        target = f"{path}?{scope}&scope-namespace={foreign.space.namespace}"
        assert team.send("POST", target, {"all": True}).status == 403, path
    assert team.request("GET", "/admin/dlq/list").status == 403
    purged = team.send(
        "POST", f"{PURGE}?namespace={space.namespace}", {"ids": [own.id, foreign.id]}
    )

    assert (purged.json(), foreign.record()["state"]) == ({"count": 1}, "dead")
    node.api.collection("secrets", "troupe-system").delete(f"apitoken-{space.namespace}")


def test_a_brokers_message_that_runs_out_of_attempts_becomes_a_dead_letter(nats, space, orders):
    queue = Queue(nats, orders)
    nats.create_topic(queue.topic)
    orders.react = lambda call: call.answer(500 if call.body == b"poison" else 200, b"no")
    queue.subscribe(maxRetries=1, contentType="text/csv")

    queue.deliver(b"poison", b"sound", headers=[("Note", b"kept")])

    [letter] = letters(space)
    assert sorted(orders.bodies) == [b"poison", b"poison", b"sound"]
    assert (letter["function"], letter["attempts"], letter["statusCode"]) == ("orders", 2, 500)
    assert decoded(look(space, "/admin/dlq/show", id=letter["id"])["answer"]["body"]) == b"no"
    orders.open()
    change(space, REDRIVE, function="orders")
    again = orders.call(4)
    assert (again.body, again.headers["Note"]) == (b"poison", "kept")
    assert again.headers["Content-Type"] == "text/csv"
    assert again.headers["X-Fission-MQTrigger-Topic"] == queue.topic
    orders.await_done(1)


@pytest.mark.parametrize("way_out", ["errorTopic", "dropFailed"])
def test_a_message_with_another_way_out_is_no_dead_letter(nats, space, orders, way_out):
    queue = Queue(nats, orders.reacting(answering(500)))
    nats.create_topic(queue.topic)
    if way_out == "errorTopic":
        queue.keep_errors()
    else:
        queue.settings["dropFailed"] = "true"
    queue.subscribe()

    queue.deliver(b"poison")

    assert letters(space) == []


def test_a_message_stays_at_its_broker_while_its_dead_letter_finds_no_room(
    nats, space, new_receiver
):
    orders = new_receiver(invocation={"maxBacklogCalls": 1})
    bury(orders)
    queue = Queue(nats, orders.reacting(answering(500)))
    nats.create_topic(queue.topic)
    queue.subscribe()

    queue.publish(b"poison")

    eventually(lambda: len(orders.calls) > 1, "the message's attempt")
    eventually(lambda: queue.triggers.verdict("orders", "Ready")[0] == "False", "a complaint")
    assert queue.unacknowledged() == 1
    change(space, PURGE, all=True)
    queue.drain()
    assert [letter["statusCode"] for letter in letters(space)] == [500]
