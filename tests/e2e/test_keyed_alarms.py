"""A key's alarm, and its expiry."""

import pytest

from harness.keyed import BY_QUERY, HOUR, Turn, key_entry, moment, perform, texts
from harness.ledger import POSTGRESQL, SQLITE, change, look, on_both, retries
from harness.waiting import Stopwatch, eventually, settles

pytest_plugins = ["harness.keyed_fixtures"]
pytestmark = pytest.mark.local("the shared cluster has no ledger")

on_each = pytest.mark.usefixtures("backend")


@on_both
@on_each
def test_an_alarm_fires_once_and_not_before_its_time(space, counter):
    due = moment(0.3)

    counter.write("a", set=texts(n=1), alarm=due).ok()

    alarm = counter.turn(2)
    assert moment() >= due
    assert (alarm.is_alarm, alarm.key, alarm.fields) == (True, "a", {"n": 1})
    assert (alarm.call.method, alarm.call.target, alarm.call.body) == ("POST", "/", b"")
    assert "alarm" not in alarm.document
    counter.await_done(1)
    assert counter.committed("a") == {"n": 1, "alarms": 1}
    assert "alarm" not in counter.seen("a")
    backlogs = look(space, "/admin/backlogs", function="counter")["backlogs"]
    assert [each["trigger"] for each in backlogs if each["succeeded"]] == ["(alarms)"]


@on_each
def test_a_key_has_one_alarm_which_turns_move_keep_and_cancel(counter):
    later = moment(2 * HOUR)
    for key in ("moved", "kept", "cancelled"):
        counter.write(key, set=texts(n=1), alarm=moment(HOUR)).ok()

    counter.write("moved", alarm=moment()).ok()
    counter.write("kept", alarm=later).ok()
    counter.write("kept", clear=True).ok()
    counter.write("cancelled", alarm=None).ok()

    counter.await_backlog(succeeded=1, waiting=1, running=0)
    assert [turn.key for turn in counter.turns if turn.is_alarm] == ["moved"]
    assert [counter.seen(key).get("alarm") for key in ("kept", "cancelled")] == [later, None]


@on_each
@pytest.mark.parametrize("hours", [None, 1], ids=["cancelled", "moved"])
def test_an_alarm_that_waits_behind_the_turn_that_withdraws_it_does_not_fire(new_keyed, hours):
    # The rate lets the first alarm through, and keeps the second until it is lifted.
    counter = new_keyed(invocation={"rate": "1/h"})
    counter.write("first", alarm=moment()).ok()
    counter.await_done(1)
    counter.write("a", set=texts(n=1), alarm=moment()).ok()
    wire = counter.holding("a").begin("a")
    turn = counter.turn(4)
    counter.configure(rate=None)
    counter.await_mailbox("a", 1)
    due = hours and moment(hours * HOUR)

    counter.react = perform
    turn.answer(alarm=due)

    wire.read_response().ok()
    assert counter.seen("a").get("alarm") == due
    counter.await_backlog(running=0, waiting=hours or 0)
    assert [turn.key for turn in counter.turns if turn.is_alarm] == ["first"]


@on_each
def test_an_alarm_can_set_the_next(counter):
    def tick(call):
        count = Turn(call).fields.get("n", 0) + 1
        Turn(call).answer(set=texts(n=count), **({"alarm": moment()} if count < 4 else {}))

    counter.reacting(tick).add("a").ok()

    counter.await_done(3)
    assert counter.committed("a") == {"n": 4}


@on_each
def test_a_failing_alarm_is_tried_again_and_becomes_a_dead_letter(space, new_keyed):
    counter = new_keyed(invocation=retries(2)).holding_alarms()
    counter.write("a", set=texts(n=1), alarm=moment()).ok()

    for number in (2, 3):
        counter.turn(number).answer(500, set=texts(n=50))

    counter.await_backlog(deadLetters=1, waiting=0, running=0)
    counter.open()
    assert change(space, "/admin/dlq/redrive", function="counter") == 1
    settles(lambda: counter.committed("a"), {"n": 1, "alarms": 1})


@pytest.mark.parametrize(
    ("backend", "count"),
    [
        pytest.param(SQLITE, 20, marks=pytest.mark.sanitize),
        pytest.param(SQLITE, 1500, marks=pytest.mark.extended),
        pytest.param(POSTGRESQL, 1500, marks=pytest.mark.extended),
    ],
    indirect=["backend"],
)
def test_after_an_outage_every_overdue_alarm_fires_at_the_functions_pace(
    own_ledger, new_keyed, count
):
    ledger = own_ledger()
    # Neither its age nor a full backlog may cost an alarm.
    policy = {"concurrency": 3, "maxAge": "1ms", "maxBacklogCalls": 1, **retries(1)}
    counter = new_keyed("counter", ledger.space, invocation=policy).holding_alarms()
    keys = [str(number) for number in range(count)]
    for key in keys:
        counter.write(key, alarm=moment()).ok()
    counter.await_held(3)

    ledger.node.kill()
    for call in counter.held:
        call.answer()
    ledger.node.start()

    counter.await_held(3)[0].answer(204, b"")
    counter.await_backlog(succeeded=1, running=3, waiting=count - 4)
    assert len(counter.await_held(3)) == 3
    counter.open()
    counter.await_done(count)
    assert sorted(turn.key for turn in counter.turns[count + 3 :]) == sorted(keys)


@on_each
def test_alarms_keep_to_the_functions_rate(new_keyed):
    counter = new_keyed(invocation={"rate": "1/h"})

    for key in "abcd":
        counter.write(key, alarm=moment()).ok()

    counter.await_backlog(succeeded=1, waiting=3, running=0)
    counter.configure(rate=None)
    counter.await_done(4)


@on_each
def test_a_key_expires_unless_it_has_an_alarm_or_a_time_of_its_own(new_keyed):
    counter = new_keyed(keyed={**BY_QUERY, "ttl": "300ms"})
    spared = {"alarmed": {"alarm": moment(HOUR)}, "ever": {"expireIn": 0}}
    spared["longer"] = {"expireIn": HOUR * 1000}
    for key, changes in spared.items():
        counter.write(key, set=texts(n=1), **changes).ok()
    # A key's own time holds for its later changes too.
    counter.add("ever").ok()
    clock = Stopwatch()

    counter.add("brief").ok()

    # Reading does not keep a key alive.
    eventually(lambda: counter.seen("brief")["fields"] == {}, "the key to expire")
    assert clock.seconds >= 0.299
    assert counter.key_names() == sorted(spared)
    assert counter.add("brief").ok().body == b"1"
    counter.write("alarmed", alarm=None).ok()
    eventually(lambda: counter.seen("alarmed")["fields"] == {}, "the key to expire")


@on_each
def test_each_change_puts_a_keys_expiry_off(counter):
    counter.write("a", set=texts(n=1), expireIn=HOUR * 1000).ok()
    first = key_entry(counter.function, "a")["expiresAt"]

    def is_put_off():
        counter.add("a").ok()
        return key_entry(counter.function, "a")["expiresAt"] > first

    eventually(is_put_off, "a later expiry")
