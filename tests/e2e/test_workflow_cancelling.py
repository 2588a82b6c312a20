"""Cancelling a run lets its code clean up, unless it is done by force."""

import pytest

from harness.waiting import settles
from harness.workflows import HOUR

pytest_plugins = ["harness.ledger_fixtures", "harness.workflow_fixtures"]
pytestmark = pytest.mark.local("the shared cluster has no ledger")


@pytest.mark.parametrize("way", ["admin", "location"])
def test_clean_up_runs_steps_and_waits_before_the_run_is_cancelled(flows, start, way):
    run = start(flows, "saga", seconds=HOUR)
    run.await_wait("sleep")
    cancel = run.cancel if way == "admin" else lambda: run.ticket.cancel().ok()

    cancel()

    assert run.await_wait("refunded")["isCancelling"]
    assert run.ticket.read().status == 202
    cancel()
    run.signal("refunded")
    run.await_end("cancelled")
    assert run.acts == ["reserve", "refund", "release"]
    assert (run.step("sleep")["state"], run.ticket.read().status) == ("cancelled", 410)


def test_a_step_that_is_under_way_finishes_and_is_cleaned_up_after(flows, start):
    run = start(flows, "saga", hold=["reserve"], seconds=HOUR)
    reserving = run.gates["reserve"].visit()

    run.cancel()
    run.signal("refunded")
    reserving.release()

    run.await_end("cancelled")
    assert run.step("reserve")["state"] == "succeeded"
    assert run.acts == ["reserve", "refund", "release"]


def test_cancelling_a_parent_has_its_child_clean_up(flows, start):
    parent = start(flows, "parent", child="saga", seconds=HOUR)
    child = parent.child()
    child.await_wait("sleep")

    parent.cancel()

    child.signal("refunded")
    for run in parent, child:
        run.await_end("cancelled")
    assert parent.acts == ["first", "reserve", "refund", "release"]


def test_a_child_that_is_cancelled_fails_its_parent(flows, start):
    parent = start(flows, "parent", child="approval")

    parent.child().cancel()

    assert "cancelled" in parent.cause()


def test_force_ends_a_run_at_once_and_without_clean_up(flows, start):
    run = start(flows, "saga", seconds=HOUR)
    run.await_wait("sleep")

    assert run.cancel(force="true")["state"] == "cancelled"

    assert (run.acts, run.offer_signal("refunded").status) == (["reserve"], 409)


def test_after_force_a_running_turn_starts_no_further_step(new_workflow, start):
    flows = new_workflow()
    run = start(flows, "purchase", hold=["charge"])
    charging = run.gates["charge"].visit()

    run.cancel(force="true")
    charging.release()

    run.await_end("cancelled")
    settles(flows.slots_in_use, 0)
    assert (run.show()["state"], run.acts) == ("cancelled", ["reserve", "charge"])


def test_a_run_that_has_succeeded_cannot_be_cancelled(flows, start):
    run = start(flows, "purchase")
    output = run.output()

    statuses = run.offer("cancel").status, run.ticket.cancel().status

    assert (statuses, run.output()) == ((409, 409), output)
