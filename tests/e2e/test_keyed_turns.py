"""A key has one turn at a time, and all that a turn does is one commit."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.callee import hold
from harness.keyed import HOUR, encoded, key_entry, live_keys, moment, texts
from harness.ledger import LARGEST_BODY, LATER, POSTGRESQL, on_both, only, peek, refused
from harness.queues import numbered
from harness.space import Space
from harness.waiting import eventually, settles

pytest_plugins = ["harness.keyed_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]

LONGEST_QUEUE = 1000


def everything():
    """A change of each kind."""
    return {
        "set": texts(n=7),
        "alarm": moment(HOUR),
        "send": [{"function": "orders", "body": encoded(b"sent")}],
        "publish": [{"topic": "news", "contentType": "text/plain", "body": encoded(b"event")}],
    }


def assert_untouched(counter, orders):
    """Nothing of `everything` has happened to the key `a`, which had counted to one."""
    assert counter.committed("a") == {"n": 1}
    assert "alarmAt" not in key_entry(counter.function, "a")
    assert (orders.records(), peek(counter.space, "news")) == ([], [])


@on_both
def test_simultaneous_calls_take_turns_and_lose_no_change(counter):
    with ThreadPoolExecutor(20) as threads:
        answers = list(threads.map(counter.add, ["a", "b"] * 40))

    for own in (answers[0::2], answers[1::2]):
        assert sorted(int(answer.ok().body) for answer in own) == list(range(1, 41))
    assert counter.committed("a") == counter.committed("b") == {"n": 40}


def test_a_keys_calls_run_in_their_order_of_arrival(counter):
    counter.holding("a")
    wires = []
    for waiting, body in enumerate(numbered(8)):
        wires.append(counter.begin("a", body))
        counter.await_mailbox("a", waiting)
    counter.turn()
    assert len(counter.calls) == 1

    counter.open()

    assert [wire.read_response().body for wire in wires] == numbered(8, first=1)
    assert counter.bodies == numbered(8)
    settles(lambda: live_keys(counter.function), [])


@on_both
def test_state_alarm_sends_and_events_are_there_once_the_caller_hears(space, counter, orders):
    counter.add("a").ok()
    changes = everything()
    wire = counter.holding("a").begin("a", headers={"X-Fission-Request-ID": "order-7"})
    turn = counter.turn(2)
    assert_untouched(counter, orders)

    turn.answer(201, b"made", {"Note": "kept"}, **changes)
    answer = wire.read_response()

    assert (answer.status, answer.body, answer.headers["Note"]) == (201, b"made", "kept")
    assert "X-Troupe-Changes" not in answer.headers
    assert (counter.committed("a"), peek(space, "news")) == ({"n": 7}, [b"event"])
    assert len(orders.records()) == 1
    sent = orders.call()
    assert (sent.body, sent.headers["X-Troupe-Auth-Subject"]) == (b"sent", "counter")
    assert sent.headers["X-Fission-Request-ID"] == "order-7"
    assert sent.headers["X-Fission-Invocation-Depth"] == "1"
    counter.open()
    assert counter.seen("a")["alarm"] == changes["alarm"]


@pytest.mark.sanitize
def test_a_failed_turn_commits_nothing_and_the_next_sees_the_last_commit(counter, orders):
    counter.add("a").ok()
    unknown = everything()
    unknown["send"].append({"function": "absent"})

    counter.holding("a")
    wires = [counter.begin("a") for _ in range(3)]
    counter.await_mailbox("a", 2)

    counter.turn(2).answer(500, **everything())
    counter.turn(3).answer(**unknown)
    counter.turn(4).call.die()

    assert [wire.read_response().status for wire in wires] == [500] * 3
    assert [turn.fields for turn in counter.turns[1:]] == [{"n": 1}] * 3
    assert_untouched(counter, orders)
    settles(counter.function.workers, [])
    counter.open()
    assert counter.add("a").ok().body == b"2"


def test_an_answer_below_500_commits(counter):
    for status in (303, 404, 429):
        assert counter.write("a", status, set=texts(n=status)).status == status
        assert counter.committed("a") == {"n": status}


def test_a_turn_that_answers_after_its_timeout_commits_nothing(counter, orders):
    counter.add("a").ok()
    counter.function.update(functionTimeout=1)
    late = counter.holding("a").begin("a")
    turn = counter.turn(2)

    assert late.read_response().status == 504
    counter.function.update(functionTimeout=60)
    turn.answer(**everything())

    counter.open()
    assert counter.seen("a")["fields"] == texts(n=1)
    assert_untouched(counter, orders)


def test_a_turn_whose_receiver_is_full_commits_nothing(counter, new_receiver):
    orders = new_receiver(invocation={"maxBacklogCalls": 1})
    orders.send(headers=LATER)
    counter.add("a").ok()

    assert refused(counter.write("a", **everything())) == (429, "backlog_full")

    assert (counter.committed("a"), peek(counter.space, "news")) == ({"n": 1}, [])
    assert len(orders.records()) == 1


@only(POSTGRESQL)
def test_a_turn_that_loses_to_another_owner_gets_a_503_that_is_safe_to_retry(
    own_ledger, new_node, new_keyed, new_receiver
):
    ledger = own_ledger()
    elsewhere = Space(new_node(env={"TROUPE_LEDGER": ledger.url}).start(), ledger.space.namespace)
    loser, winner = new_keyed("counter", ledger.space), new_keyed("counter", elsewhere)
    orders = new_receiver("orders", ledger.space)
    wire = loser.holding("a").begin("a")
    turn = loser.turn()

    winner.add("a").ok()
    turn.answer(**everything())

    answer = wire.read_response()
    assert (refused(answer), "Retry-After" in answer.headers) == ((503, "turn_conflict"), True)
    assert_untouched(loser, orders)
    loser.open()
    assert loser.add("a").ok().body == b"2"


@only(POSTGRESQL)
@pytest.mark.extended
def test_without_its_database_a_turn_is_refused_and_can_be_repeated(own_ledger, new_keyed):
    ledger = own_ledger(own_server=True)
    counter, key = new_keyed("counter", ledger.space), {"Idempotency-Key": "7"}
    wire = counter.holding("a").begin("a", headers=key)
    counter.turn()

    ledger.server.stop()
    counter.open()

    for answer in (wire.read_response(), counter.add("b")):
        assert refused(answer) == (503, "capability_unavailable")
    ledger.server.start()
    settles(lambda: counter.add("a", key).body, b"1")


def test_a_hot_key_has_a_bounded_queue_and_delays_no_other(new_keyed):
    # A call that waits for its key takes no slot, so one is left for all other keys.
    counter = new_keyed(requestsPerPod=2).holding("hot")
    first = counter.begin("hot")
    counter.turn()
    waiting = [counter.begin("hot") for _ in range(LONGEST_QUEUE)]
    counter.await_mailbox("hot", LONGEST_QUEUE)

    extra = counter.add("hot")

    assert (refused(extra), "Retry-After" in extra.headers) == ((429, "key_busy"), True)
    assert [counter.add(key).ok().body for key in ("b", "c", "b")] == [b"1", b"1", b"2"]
    # Turns that change nothing need no sync, of which a thousand may take long.
    counter.react = lambda call: call.answer()
    counter.call().answer()
    assert {wire.read_response().status for wire in (first, *waiting)} == {200}


@pytest.mark.extended
def test_a_keys_queue_is_bounded_in_bytes(counter):
    counter.holding("hot").begin("hot")
    counter.turn()
    waiting = [counter.begin("hot", bytes(LARGEST_BODY - 2**16)) for _ in range(4)]
    counter.await_mailbox("hot", 4)

    assert refused(counter.request("POST", "hot", bytes(2**20))) == (429, "key_busy")
    counter.open()
    assert {wire.read_response().status for wire in waiting} == {200}


@pytest.mark.extended
def test_a_call_waits_for_its_key_no_longer_than_twice_the_timeout(new_keyed):
    counter = new_keyed(functionTimeout=1).reacting(hold)

    wires = [counter.begin("hot") for _ in range(20)]

    answers = [wire.read_response() for wire in wires]
    assert {answer.status for answer in answers} == {504, 429}
    assert {refused(answer) for answer in answers if answer.status == 429} == {(429, "key_busy")}


def test_keys_spread_over_workers_and_outlive_them(new_keyed):
    counter, keys = new_keyed(concurrency=2, requestsPerPod=1).reacting(hold), ("a", "b")
    wires = [counter.begin(key) for key in keys]
    counter.await_held(2)
    assert len(counter.function.workers()) == 2
    counter.open()
    assert [wire.read_response().body for wire in wires] == [b"1", b"1"]

    counter.function.update(idletimeout=0)
    eventually(lambda: not counter.function.workers(), "the workers to be stopped")

    counter.function.update(idletimeout=120)
    assert [counter.add(key).ok().body for key in keys] == [b"2", b"2"]
