"""Steps, sleeps, signals, branches and children, in real workers of a real node.

tests/runtimes covers replay in depth, against a stand-in. This shows that the node agrees.
"""

import json
import re
from datetime import datetime

import pytest

from harness.ledger import change, look, on_both, retries
from harness.waiting import Stopwatch, settles
from harness.workflows import HOUR

pytest_plugins = ["harness.ledger_fixtures", "harness.workflow_fixtures"]
pytestmark = [pytest.mark.local("the shared cluster has no ledger"), on_both]

QUICK_RETRIES = {"retries": 2, "backoff": 0.001}


def test_each_step_is_on_record_before_the_next_begins(flows, start):
    run = start(flows, "purchase", hold=["charge"])
    charging = run.gates["charge"].visit()

    assert (run.show()["state"], run.ticket.read().status) == ("running", 202)
    assert (run.step("reserve")["state"], run.step("ship")) == ("succeeded", {})
    charging.release("paid")

    assert run.ticket.result().ok().json() == run.output() == ["reserve", "paid", "ship"]
    assert run.acts == ["reserve", "charge", "ship"]
    history = [(step["number"], json.loads(step["result"])) for step in run.show()["steps"]]
    assert history == [(1, "reserve"), (2, "paid"), (3, "ship")]


def test_a_run_goes_on_after_its_sleep_without_repeating_a_step(flows, start):
    watch = Stopwatch()

    run = start(flows, "nap", seconds=0.2)

    assert (run.output(), run.acts) == (["before", "after"], ["before", "after"])
    # The ledger counts in whole milliseconds.
    assert watch.seconds >= 0.199


def test_a_signal_does_not_shorten_or_lengthen_a_sleep(flows, start):
    run = start(flows, "nap", seconds=HOUR)
    asleep = run.await_wait("sleep")
    due, started = (datetime.fromisoformat(asleep[field]) for field in ("dueAt", "startedAt"))

    run.signal("unheard")

    assert (due - started).total_seconds() >= HOUR
    settles(lambda: run.show().get("dueAt"), asleep["dueAt"])
    assert run.acts == ["before"]


def test_a_wait_returns_the_value_of_its_own_signal(flows, start):
    run = start(flows, "approval")
    assert "dueAt" not in run.await_wait("approved")

    run.signal("rejected", "other")
    run.signal("approved", {"by": "Zoë"})

    assert run.output() == ["reserve", {"by": "Zoë"}, "ship", 1]
    assert run.acts == ["reserve", "ship"]
    assert run.offer_signal("approved").status == 409


def test_early_signals_are_kept_and_each_is_taken_once_in_its_order(flows, start):
    run = start(flows, "votes", hold=["open"])
    opening = run.gates["open"].visit()

    for name, value in ("vote", 1), ("vote", 2), ("close", "now"):
        run.signal(name, value)
    opening.release()
    run.await_wait("vote")
    run.signal("vote", 3)

    assert run.output() == ["now", 1, 2, 3]


def test_a_signal_during_a_turn_wakes_the_run_after_it(flows, start):
    run = start(flows, "approval", hold=["reserve"])
    reserving = run.gates["reserve"].visit()

    run.signal("approved", True)
    reserving.release()

    assert run.output() == ["ok", True, "ship", 1]


def test_a_wait_that_timed_out_stays_so_on_replay(flows, start):
    late, timely = (start(flows, "deadline", seconds=seconds) for seconds in (0.01, HOUR))
    late.await_wait("go")

    for run in late, timely:
        run.signal("approved", "yes")
        run.signal("go", 1)

    assert (late.output(), timely.output()) == (["late", 1], ["yes", 1])
    assert late.step("approved")["timedOut"]


def test_one_run_signals_another(flows, start):
    waiting = start(flows, "approval")

    approver = start(flows, "approver", other=waiting.id)

    assert (approver.output(), waiting.output()[1]) == (None, approver.id)


def test_a_wait_runs_no_handler_of_exceptions(flows, start):
    run = start(flows, "guarded")
    run.await_wait("go")
    assert run.acts == []

    run.signal("go", 1)

    assert (run.output(), run.acts) == (1, ["finally"])


def test_steps_run_side_by_side_and_keep_their_places(flows, start):
    run = start(flows, "fork", hold=["left", "right"])
    left, right = (run.gates[name].visit() for name in ("left", "right"))

    right.release("early")
    settles(lambda: run.step("right").get("state"), "succeeded")
    left.release("late")

    assert run.output() == ["late", "early", "join"]
    assert sorted(run.acts) == ["join", "left", "right"]


def test_a_branch_that_waits_holds_up_no_other(flows, start):
    run = start(flows, "lanes")

    run.signal("right", 2)
    settles(lambda: ("step", "right", "succeeded") in run.steps(), True)
    run.await_wait("left")
    run.signal("left", 1)

    assert (run.output(), run.acts) == ([[1, "left"], [2, "right"]], ["right", "left"])


@pytest.mark.parametrize("language", ["nodejs"], indirect=True)
def test_a_race_has_the_same_winner_on_replay(flows, start):
    run = start(flows, "race")
    run.signal("right", "tortoise")
    run.await_wait("go")

    run.signal("left", "hare")
    run.signal("go")

    assert (run.output(), run.acts) == ("tortoise", ["tortoise"])


def test_a_child_is_a_run_of_its_own_whose_output_its_parent_gets(flows, start):
    parent = start(flows, "parent", child="approval")
    child = parent.child()
    assert child.await_wait("approved")["parent"]["id"] == parent.id
    parent.await_wait(flows.name)

    child.signal("approved", True)

    assert parent.output() == ["first", ["reserve", True, "ship", 1]]
    assert parent.acts == ["first", "reserve", "ship"]


def test_a_failing_step_alone_is_tried_again_under_one_key(flows, start):
    run = start(flows, "purchase", hold=["charge"], options=QUICK_RETRIES)

    for number, verdict in enumerate(["fail", "fail", "paid"], 1):
        run.gates["charge"].visit(number).release(verdict)

    assert run.output() == ["reserve", "paid", "ship"]
    assert run.acts == ["reserve", "charge", "charge", "charge", "ship"]
    assert run.step("charge")["attempts"] == 3
    [key] = run.order.step_keys("charge")
    assert key not in run.order.step_keys("ship")


def test_the_pause_before_a_steps_next_attempt_is_stored(flows, start):
    run = start(flows, "purchase", hold=["charge"], options={"backoff": HOUR})

    run.gates["charge"].open("fail")

    assert "dueAt" in run.await_wait("charge")
    assert "not now" in run.step("charge")["error"]
    assert run.acts == ["reserve", "charge"]


@pytest.mark.parametrize(("verdict", "attempts"), [("fail", 3), ("refuse", 1)])
def test_a_step_that_gives_up_fails_the_run_and_is_named(flows, start, verdict, attempts):
    run = start(flows, "purchase", hold=["charge"], options=QUICK_RETRIES)

    run.gates["charge"].open(verdict)

    assert re.search(r":\d+: step 'charge' failed.*(not now|never)", run.cause())
    assert run.step("charge")["attempts"] == attempts
    assert run.acts == ["reserve", *["charge"] * attempts]
    answer = run.ticket.result()
    assert (answer.status, "charge" in answer.text) == (500, False)
    letters = look(flows.space, "/admin/dlq/list", function=flows.name)["messages"]
    assert run.ticket.id in [letter["id"] for letter in letters]


@pytest.mark.parametrize(
    ("details", "code"),
    [({}, "step_failed"), ({"child": True}, "child_failed")],
    ids=["step", "child"],
)
def test_a_failure_that_was_caught_is_the_same_on_replay(flows, start, details, code):
    run = start(flows, "forgiving", hold=["charge"], **details)
    run.gates["charge"].visit().release("refuse")
    run.await_wait("go")

    run.gates["charge"].open("paid")
    run.signal("go")

    assert (run.output(), run.acts) == (code, ["charge"])


def test_a_send_happens_once_despite_failed_attempts_and_replays(flows, start):
    flows.space.deploy("mailer")
    run = start(flows, "mail", hold=["notify"])
    run.gates["notify"].visit().release("fail")
    second_attempt = run.gates["notify"].visit(2)
    assert look(flows.space, "/admin/stored-calls/list", function="mailer")["messages"] == []

    second_attempt.release()
    run.await_wait("go")
    run.signal("go", 1)

    assert run.output() == 1
    # One from the step, and one from outside it.
    assert change(flows.space, "/admin/stored-calls/cancel", function="mailer") == 2


@pytest.mark.extended
def test_a_step_that_outlasts_the_timeout_cannot_overwrite_its_repeat(new_workflow, start):
    flows = new_workflow(functionTimeout=2, invocation=retries(15))
    run = start(flows, "purchase", hold=["charge"])
    charge = run.gates["charge"]
    charge.visit(2)

    charge.visit(1).release("stale")
    charge.open("fresh")

    assert run.output() == ["reserve", "fresh", "ship"]
    assert run.acts.count("reserve") == 1
