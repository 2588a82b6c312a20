"""Built-in topics: queue triggers with no broker."""

import pytest

from harness.callee import hold
from harness.ledger import (
    Insider,
    answering,
    change,
    look,
    on_both,
    peek,
    publish,
    refused,
    retries,
)
from harness.queues import numbered
from harness.waiting import Stopwatch, settles

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]


def publish_all(space, topic, bodies):
    for body in bodies:
        publish(space, topic, body).ok()


@on_both
def test_each_trigger_gets_every_later_event_of_its_namespace(space, new_space, new_receiver):
    orders, audit = new_receiver(), new_receiver("audit")
    foreign = new_receiver("orders", new_space())
    assert publish(space, "news", b"unheard").json() == {"published": True, "receivers": 0}
    for receiver in (orders, audit, foreign):
        receiver.subscribe("news", contentType="text/html")

    answer = publish(space, "news", b"\xff1,2", "text/csv")

    assert answer.json() == {"published": True, "receivers": 2}
    for receiver in (orders, audit):
        receiver.await_done(1)
        [call] = receiver.calls
        assert (call.method, call.body) == ("POST", b"\xff1,2")
        assert call.headers.get_all("Content-Type") == ["text/csv"]
        assert call.headers["X-Fission-MQTrigger-Topic"] == "news"
    assert foreign.records() == []


def test_a_function_publishes_and_peeks_in_its_own_namespace_only(space, new_space, hello, orders):
    orders.subscribe("news")
    insider, other = Insider(hello), new_space()
    publish(other, "news", b"foreign").ok()

    answer = insider.request("POST", "/v1/eventing/topic/publish?topic=news", b"own")
    insider.request(
        "POST", f"/v1/eventing/topic/publish?topic=news&namespace={other.namespace}", b"x"
    )
    seen = insider.request("GET", f"/v1/eventing/topic/peek?topic=news&namespace={other.namespace}")

    assert (answer.json()["receivers"], orders.call().body) == (1, b"own")
    assert peek(other, "news") == [b"foreign"]
    assert "Zm9yZWlnbg" not in seen.text
    assert insider.request("GET", "/v1/eventing/topic/peek?topic=news").ok().json()["events"]
    for topic in ("", "a/b", "t" * 250):
        answer = insider.request("POST", f"/v1/eventing/topic/publish?topic={topic}", b"")
        assert refused(answer) == (400, "bad_request"), topic


def test_events_keep_their_order_even_behind_a_retry(space, new_receiver):
    orders = new_receiver(invocation=retries(5, "50ms")).reacting(hold)
    orders.subscribe("news")
    publish_all(space, "news", numbered(20))

    orders.call(1).answer(500)
    orders.call(2)

    orders.await_backlog(running=1, waiting=19)
    orders.open()
    orders.await_done(20)
    assert orders.bodies == [b"0", *numbered(20)]


def test_a_trigger_may_take_several_at_once_and_a_stuck_one_holds_up_no_other(space, new_receiver):
    stuck, audit = new_receiver("stuck").reacting(hold), new_receiver("audit")
    stuck.subscribe("news", metadata={"concurrent": "3"})
    audit.subscribe("news")

    publish_all(space, "news", numbered(8))

    audit.await_done(8)
    stuck.await_held(3)
    stuck.await_backlog(running=3, waiting=5)
    [backlog] = look(space, "/admin/backlogs", function="stuck")["backlogs"]
    assert backlog["trigger"] == "stuck"


def test_answers_go_to_the_response_topic_and_failed_events_to_the_error_topic(space, new_receiver):
    orders, good, bad = (new_receiver(name) for name in ("orders", "good", "bad"))
    orders.react = lambda call: call.answer(500 if call.body == b"poison" else 201, b"bill")
    good.subscribe("bills")
    bad.subscribe("errors")
    orders.subscribe("news", respTopic="bills", errorTopic="errors", maxRetries=1)
    clock = Stopwatch()

    publish_all(space, "news", [b"poison", b"sound"])

    assert (good.call().body, bad.call().body) == (b"bill", b"poison")
    assert clock.seconds >= 0.499
    assert orders.bodies == [b"poison", b"poison", b"sound"]
    assert sorted(record["state"] for record in orders.records()) == ["failed", "succeeded"]


@pytest.mark.parametrize("spec", [{}, {"errorTopic": "unheard"}], ids=["none", "unheard"])
def test_a_failed_event_that_nobody_takes_is_a_dead_letter(space, new_receiver, spec):
    orders = new_receiver(invocation=retries(1)).reacting(answering(500))
    orders.subscribe("news", **spec)

    publish_all(space, "news", numbered(2))

    orders.await_backlog(deadLetters=2)
    assert [letter["trigger"] for letter in orders.records("dead")] == ["orders"] * 2
    orders.open()
    change(space, "/admin/dlq/redrive", function="orders")
    orders.await_done(2)
    assert orders.bodies == numbered(2) * 2


def test_an_event_is_stored_for_all_of_its_triggers_or_for_none(space, new_receiver):
    full = new_receiver("full", invocation={"maxBacklogCalls": 1}).reacting(hold)
    audit = new_receiver("audit")
    for receiver in (audit, full):
        receiver.subscribe("news")
    publish(space, "news", b"first").ok()

    assert publish(space, "news", b"second").status == 429

    audit.await_done(1)
    assert peek(space, "news") == audit.bodies == [b"first"]


def test_a_trigger_gets_nothing_of_a_topic_that_it_has_left(space, orders):
    triggers = space.api.collection("messagequeuetriggers", space.namespace)
    orders.subscribe("old")

    def receivers():
        return [publish(space, topic, b"").json()["receivers"] for topic in ("old", "new")]

    triggers.patch("orders", {"spec": {"topic": "new"}})
    assert receivers() == [0, 1]
    triggers.delete("orders")
    assert receivers() == [0, 0]


def test_topics_that_feed_each_other_are_stopped(space, orders):
    orders.subscribe("ping", "there", respTopic="pong")
    orders.subscribe("pong", "back", respTopic="ping")

    publish(space, "ping", b"again").ok()

    settles(lambda: [letter["reason"] for letter in orders.records("dead")], ["chain_too_deep"])
    orders.await_backlog(waiting=0, running=0)
    assert len(orders.calls) <= 33


def test_peek_shows_the_start_of_the_newest_hundred_events(space):
    publish_all(space, "news", [*numbered(104), b"x" * 100_000])

    newest = [*numbered(99, first=5), b"x" * 2**16]
    assert peek(space, "news", limit=100) == newest
    assert peek(space, "news") == newest[-10:]
    page = look(space, "/v1/eventing/topic/peek", topic="news", limit=1)
    assert (page["head"], page["events"][0]["seq"]) == (105, 105)
    assert page["events"][0]["type"] == "text/plain"
