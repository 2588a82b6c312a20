"""Timers: what they send, and what becomes of each slot."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from harness import host
from harness.api import refusal
from harness.client import with_query
from harness.inbox import SECOND, Inbox, assert_in_phase, now
from harness.resources import timer
from harness.waiting import eventually, settles

alike_on_a_cluster = pytest.mark.local("a cluster would add only the wait for pods")

HOUR = timedelta(hours=1)


def next_slot(space, name):
    shown = eventually(lambda: space.state("timer", name).get("next"), f"a next slot of {name}")
    return datetime.fromisoformat(shown)


def update(space, name, **spec):
    """Returns once the timer runs by the new spec."""
    generation = space.timers.patch(name, {"spec": spec})["metadata"]["generation"]

    def verdict():
        ready = space.timers.condition(name, "Ready")
        return ready.get("status"), ready.get("observedGeneration")

    settles(verdict, ("True", generation))


def create_with_one_slot(space, name):
    """Returns the slot, which is about to come. The next is a year later."""
    space.timers.create(timer(name, "@yearly"))

    def aim():
        slot = (now() + 2 * SECOND).replace(microsecond=0)
        cron = f"TZ=UTC {slot:%S %M %H %d %m} *"
        space.timers.patch(name, {"spec": {"cron": cron}})
        # On a busy machine it may pass before the timer has heard of it.
        return now() < slot and slot

    return eventually(aim, "a slot that is still to come")


def await_time(moment):
    eventually(lambda: now() > moment, f"the clock to pass {moment}")


def gaps(slots):
    """How many slots are missing between these, which are meant to be a second apart."""
    return (slots[-1] - slots[0]) // SECOND + 1 - len(slots)


@pytest.mark.cluster
def test_a_call_has_its_method_its_subpath_the_timers_name_and_its_slot(space, witness):
    inbox = Inbox(space, witness.counter())
    created = now()
    space.timers.create(timer("plain"))
    space.timers.create(timer("even", "*/2 * * * * *", method="PUT", subpath="/a%20b/c?d=e"))

    plain, even = inbox.calls_of("plain", 2)[0], inbox.calls_of("even", 1)[0]

    assert (plain.method, plain.target, plain.body) == ("POST", "/", "")
    assert (even.method, even.target, even.body) == ("PUT", "/a%20b/c?d=e", "")
    assert plain.headers["X-Fission-Function-Namespace"] == space.namespace
    assert "Authorization" not in plain.headers
    stamp = even.headers["X-Troupe-Scheduled-Time"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d[02468]\.000Z", stamp)
    assert created < even.slot <= now()
    assert_in_phase(inbox.slots("plain"))
    for kind in ("Ready", "Scheduled"):
        settles(lambda kind=kind: space.timers.verdict("plain", kind), ("True", "CronRegistered"))


@alike_on_a_cluster
def test_a_failed_call_is_logged_and_counted_and_not_sent_again(installation, space, witness):
    inboxes = {
        "moved": Inbox(space, witness.counter("399"), "moved"),
        "refusing": Inbox(space, witness.counter("400"), "refusing"),
        # The function's own answers, which the router has too.
        "lost": Inbox(space, witness.counter("404"), "lost"),
        "busy": Inbox(space, witness.counter("429"), "busy"),
        "dying": Inbox(space, witness.counter("die"), "dying"),
        "stuck": Inbox(space, witness.gate(), "stuck", functionTimeout=1),
    }
    for name in inboxes:
        space.timers.create(timer(name, function=name))

    for name, inbox in inboxes.items():
        assert_in_phase(inbox.slots(name, 2))

    states = {name: space.state("timer", name) for name in inboxes}
    assert [name for name, state in states.items() if state["delivered"]] == ["moved"]
    assert states.pop("moved")["failed"] == 0
    for name, state in states.items():
        assert state["failed"] >= 1, name
        assert state["lastError"], name
    assert "404" in states["lost"]["lastError"]
    assert re.search(f"timer.*{space.namespace}/lost.*404", installation.log())


def test_a_slow_function_misses_its_own_slots_and_holds_up_no_other(space, witness):
    slow, quick = Inbox(space, witness.gate(), "slow"), Inbox(space, witness.counter(), "quick")
    for name in ("slow", "quick"):
        space.timers.create(timer(name, "* * * * * *", name))
    first = slow.call()

    passed = quick.await_slot("quick", first.slot + 2 * SECOND)
    assert (len(slow.calls()), space.state("timer", "slow")["inFlight"]) == (1, 1)
    slow.gate.open()

    assert slow.call(2).slot >= passed, "only the latest slot runs"
    settles(lambda: space.state("timer", "slow")["delivered"] >= 2, True)
    state = space.state("timer", "slow")
    assert state["missed"] >= gaps(slow.slots("slow")[:2]) >= 1
    assert state["failed"] == 0


@alike_on_a_cluster
def test_a_slot_waits_for_a_function_that_is_missing(space, witness):
    slot = create_with_one_slot(space, "early")
    settles(lambda: space.timers.verdict("early", "Ready"), ("False", "FunctionNotFound"))
    assert "hello" in space.timers.condition("early", "Ready")["message"]
    await_time(slot)

    inbox = Inbox(space, witness.counter())

    assert inbox.call().slot == slot
    settles(lambda: space.timers.verdict("early", "Ready"), ("True", "CronRegistered"))
    space.functions.delete("hello")
    settles(lambda: space.timers.verdict("early", "Ready"), ("False", "FunctionNotFound"))


@alike_on_a_cluster
def test_a_slot_is_sent_again_while_its_function_fails_to_load(space, witness):
    loads = witness.counter("fail")
    inbox = Inbox(space, witness.counter(), load_gate=loads)
    slot = create_with_one_slot(space, "patient")
    eventually(lambda: space.state("timer", "patient").get("lastError"), "a failed attempt")
    assert space.state("timer", "patient")["backlog"] == 1

    loads.open()

    settles(lambda: space.state("timer", "patient")["delivered"], 1)
    assert (inbox.slots("patient"), space.state("timer", "patient")["failed"]) == ([slot], 0)


@alike_on_a_cluster
def test_a_slot_that_has_not_arrived_gives_way_to_the_next(space, witness):
    space.timers.create(timer("early"))
    first = next_slot(space, "early")
    eventually(lambda: next_slot(space, "early") > first + SECOND, "the slot after it to come")
    eventually(lambda: space.state("timer", "early")["missed"], "a missed slot")

    inbox = Inbox(space, witness.counter())

    assert inbox.call().slot > first


@pytest.mark.sanitize
def test_a_deleted_timer_lets_its_call_finish_and_starts_no_other(space, witness):
    inbox = Inbox(space, witness.gate())
    space.timers.create(timer("doomed"))
    running = inbox.call()

    space.timers.delete("doomed")

    # By the time that this one fires, the other has a slot due.
    space.timers.create(timer("clock"))
    inbox.calls_of("clock", 1)
    assert not running.visit.abandoned()
    inbox.gate.open()
    settles(lambda: space.state("timer", "doomed"), {})
    inbox.await_slot("clock")
    assert inbox.slots("doomed") == [running.slot]


@alike_on_a_cluster
def test_an_update_waits_for_the_running_call_and_repeats_no_slot(space, witness):
    inbox = Inbox(space, witness.gate())
    space.timers.create(timer("tick"))
    running = inbox.call()

    space.timers.patch("tick", {"spec": {"method": "DELETE", "subpath": "/new"}})

    space.timers.create(timer("clock"))
    inbox.calls_of("clock", 1)
    assert (inbox.slots("tick"), running.visit.abandoned()) == ([running.slot], False)
    inbox.gate.open()
    updated = inbox.calls_of("tick", 2)[1]
    assert (updated.method, updated.target) == ("DELETE", "/new")
    assert_in_phase(inbox.slots("tick"))


def test_an_interval_starts_anew_only_with_another_schedule_or_another_timer(space, hello):
    def starts_now(change, interval):
        before = now() - SECOND / 1000
        change()
        settles(lambda: before <= next_slot(space, "slow") - interval <= now(), True)
        return next_slot(space, "slow")

    slot = starts_now(lambda: space.timers.create(timer("slow", "@every 1h")), HOUR)
    update(space, "slow", subpath="/new")
    assert next_slot(space, "slow") == slot

    starts_now(lambda: update(space, "slow", cron="@every 2h"), 2 * HOUR)
    space.timers.delete("slow")
    starts_now(lambda: space.timers.create(timer("slow", "@every 2h")), 2 * HOUR)


@pytest.mark.local
def test_a_stop_lets_the_call_finish_and_what_passes_meanwhile_is_missed(own_space, witness):
    space = own_space()
    node, inbox = space.installation, Inbox(space, witness.gate())
    space.timers.create(timer("tick"))
    running = inbox.call()

    node.terminate()
    await_time(running.slot + 2 * SECOND)
    assert (node.running, running.visit.abandoned()) == (True, False)
    inbox.gate.open()
    node.wait()
    assert len(inbox.calls()) == 1
    node.start()

    assert inbox.call(2).slot >= running.slot + 2 * SECOND
    assert_in_phase(inbox.slots("tick"))
    settles(lambda: space.state("timer", "tick").get("missed") == gaps(inbox.slots("tick")), True)
    assert re.search(f"{space.namespace}/tick.*missed", node.log())

    missed = space.state("timer", "tick")["missed"]
    node.stop()
    node.start()
    next_slot(space, "tick")
    assert space.state("timer", "tick")["missed"] >= missed, "the count outlasts the node"


@pytest.mark.local
def test_a_kill_keeps_the_phase_and_the_running_slot_does_not_fire_again(own_space, witness):
    space = own_space()
    node, inbox = space.installation, Inbox(space, witness.gate())
    space.timers.create(timer("hourly", "@every 1h"))
    hourly = next_slot(space, "hourly")
    space.timers.create(timer("tick"))

    for number in (1, 2):
        inbox.call(number)
        workers = host.worker_processes(inbox.function)
        node.kill()
        host.wait_for_end(workers)
        node.start()

    assert_in_phase(inbox.slots("tick", 3))
    assert next_slot(space, "hourly") == hourly


@pytest.mark.local
def test_a_slot_that_passed_while_no_node_ran_fires_at_the_start(own_space, witness):
    space = own_space()
    node, inbox = space.installation, Inbox(space, witness.counter())
    slot = create_with_one_slot(space, "once")
    # On a busy machine the slot may have come already.
    eventually(lambda: next_slot(space, "once") == slot or inbox.calls(), "the timer to start")
    node.stop()
    await_time(slot)

    node.start()

    assert inbox.call().slot == slot
    assert space.state("timer", "once")["missed"] == 0


@alike_on_a_cluster
@pytest.mark.sanitize
def test_restarted_actors_keep_the_phase_and_repeat_no_slot(installation, space, witness):
    inbox = Inbox(space, witness.counter())
    space.timers.create(timer("tick"))
    inbox.call()

    for kind in ("timer", "triggers", "positions"):
        name = f"{space.namespace}/tick" if kind == "timer" else kind
        before = installation.actor(kind, name)["restarts"]
        target = with_query("/admin/actors/restart", {"kind": kind, "name": name})
        installation.api.request("POST", target).ok()
        settles(lambda: installation.actor(kind, name).get("restarts"), before + 1)  # noqa: B023
        inbox.await_slot("tick")

    assert_in_phase(inbox.slots("tick"))


@pytest.mark.local
def test_a_schedule_without_a_zone_has_the_nodes(own_space):
    space = own_space(TZ="Asia/Kathmandu")
    space.timers.create(timer("here", "@daily"))
    space.timers.create(timer("there", "CRON_TZ=Asia/Tokyo @daily"))

    for name, zone in (("here", "Asia/Kathmandu"), ("there", "Asia/Tokyo")):
        assert f"{next_slot(space, name).astimezone(ZoneInfo(zone)):%T}" == "00:00:00"
    shown = space.installation.cli("timer", "show", "--cron", "@daily", env={"TZ": "Europe/Paris"})
    assert "Asia/Kathmandu" in shown.stdout
    assert "T00:00:00+05:45" in shown.stdout


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [
        ("cron", "61 * * * *", "minute '61'"),
        ("cron", "CRON_TZ=Mars/Olympus @daily", "Mars/Olympus"),
        ("cron", "", "required"),
        ("method", "FETCH", "POST"),
        ("subpath", "/a b", "%20"),
        ("subpath", "/a\r\nInjected: yes", "one line"),
    ],
)
def test_an_invalid_timer_is_refused_with_the_field_and_the_reason(space, field, value, reason):
    status = refusal(space.timers.create, timer("bad", **{field: value}))

    assert (status["code"], space.timers.names()) == (422, [])
    assert f"spec.{field}" in status["message"]
    assert reason in status["message"]


def test_a_timer_with_weights_says_that_it_is_unsupported(space):
    weights = {"type": "function-weights", "functionweights": {"hello": 100}}

    space.timers.create(timer("split", functionref=weights))

    settles(lambda: space.timers.verdict("split", "Ready"), ("False", "Unsupported"))
    assert "weights" in space.timers.condition("split", "Ready")["message"]
