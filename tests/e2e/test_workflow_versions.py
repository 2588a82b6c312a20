"""A run stays on the version of its first step, which is kept for it."""

from contextlib import suppress

import pytest

from harness.waiting import settles
from harness.workflows import usually_in

pytest_plugins = ["harness.ledger_fixtures", "harness.workflow_fixtures"]
pytestmark = pytest.mark.local("the shared cluster has no ledger")


def test_a_run_ends_on_its_version_while_new_runs_get_the_new_one(new_workflow, start):
    flows = new_workflow()
    old = start(flows, "approval")
    old.await_wait("approved")

    flows.release(2)
    new = start(flows, "approval")
    for run in old, new:
        run.signal("approved", True)

    assert (old.output()[-1], new.output()[-1]) == (1, 2)
    assert old.acts == ["reserve", "ship"]


def test_retry_stays_on_the_version_unless_it_asks_for_the_latest(new_workflow, start):
    flows = new_workflow()
    run = start(flows, "approval", hold=["ship"])
    ship = run.gates["ship"].open("refuse")
    run.signal("approved", True)
    run.await_end("failed")
    flows.release(2)

    run.retry()
    run.await_end("failed")
    ship.open("shipped")
    run.retry(latest="true")

    assert run.output() == ["reserve", True, "shipped", 2]
    assert [visit.note for visit in ship.visits] == ["1", "1", "2"]
    assert run.acts.count("reserve") == 1


@usually_in("python")
def test_a_version_is_kept_beyond_retain_until_its_last_run_has_ended(new_workflow, start):
    flows = new_workflow(versioning={"retain": 1})
    waiting = start(flows, "approval")
    waiting.await_wait("approved")
    flows.release(2)
    failed = start(flows, "approval", hold=["ship"])
    failed.gates["ship"].open("refuse")
    failed.signal("approved")
    failed.await_end("failed")

    flows.release(3)
    flows.release(4)

    # That the third has gone shows that the node has looked.
    settles(flows.versions, [1, 2, 4])
    waiting.signal("approved")
    assert waiting.output()[-1] == 1
    # The node looks at each change, and otherwise only once a minute.
    flows.release(5)
    settles(flows.versions, [2, 5])
    failed.gates["ship"].open()
    failed.retry()
    assert failed.output()[-1] == 2
    flows.release(6)
    settles(flows.versions, [6])


@pytest.mark.extended
@pytest.mark.parametrize("language", ["nodejs"], indirect=True)
def test_a_cancelled_runs_version_goes_with_no_further_change(new_workflow, start):
    flows = new_workflow(versioning={"retain": 1})
    run = start(flows, "approval")
    run.await_wait("approved")
    flows.release(2)
    flows.release(3)
    settles(flows.versions, [1, 3])

    run.cancel()

    run.await_end("cancelled")
    # A minute is longer than one wait's patience.
    with suppress(AssertionError):
        settles(flows.versions, [3])
    settles(flows.versions, [3])
