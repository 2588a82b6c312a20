"""A waiting run holds no worker, and a history is bounded and expires."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api import RefusedError
from harness.ledger import look
from harness.waiting import settles
from harness.workflows import HOUR, Workflow, usually_in

pytest_plugins = ["harness.ledger_fixtures", "harness.workflow_fixtures"]
pytestmark = pytest.mark.local("the shared cluster has no ledger")

DAY = 24 * HOUR * 1000


@usually_in("nodejs")
def test_waiting_runs_hold_no_slot_no_live_key_and_no_worker(new_workflow, start):
    flows = new_workflow(concurrency=1, requestsPerPod=2, idletimeout=1)
    paused = start(flows, "purchase", hold=["charge"], options={"backoff": HOUR})
    paused.gates["charge"].open("fail")
    asleep, parent = start(flows, "nap", seconds=HOUR), start(flows, "parent", child="approval")
    child = parent.child()

    for run, name in (paused, "charge"), (asleep, "sleep"), (child, "approved"), (parent, "orders"):
        run.await_wait(name)

    settles(flows.workers, [])
    live = [actor["name"] for actor in look(flows.space, "/admin/actors", kind="key")["actors"]]
    assert live == []
    child.signal("approved", True)
    assert parent.output() == ["first", ["reserve", True, "ship", 1]]


def test_a_result_that_is_too_large_fails_its_step(flows, start):
    run = start(flows, "oversized")

    assert re.search("'download'.*(1 MiB|limit)", run.cause())
    assert run.steps() == [("step", "download", "failed")]


@pytest.mark.extended
def test_a_run_fails_at_its_ten_thousand_and_first_step(flows, start):
    run = start(flows, "endless")

    assert run.ticket.result().status == 500
    assert "10000 steps" in run.cause()
    assert len(run.steps()) == 10_000


@pytest.mark.extended
@pytest.mark.parametrize("language", ["nodejs"], indirect=True)
def test_a_run_takes_ten_thousand_signals(flows, start):
    run = start(flows, "approval", hold=["reserve"])
    run.gates["reserve"].open("refuse")
    run.await_end("failed")

    with ThreadPoolExecutor(8) as clients:
        statuses = Counter(clients.map(lambda _: run.offer_signal("ping").status, range(10_001)))

    assert (statuses[200], len(run.show()["signals"])) == (10_000, 10_000)


def test_an_ended_run_expires_with_its_history_and_frees_its_id(own_ledger, start):
    ledger = own_ledger()
    flows = Workflow(ledger.space, "python").deploy()
    ages = {
        ("succeeded", 6): True,
        ("succeeded", 8): False,
        ("failed", 29): True,
        ("failed", 31): False,
        ("waiting", 400): True,
    }
    runs, statements = {}, []
    for state, days in ages:
        run = runs[state, days] = start(flows, "approval", hold=["ship"])
        run.await_wait("approved")
        columns = ["accepted", "starts"]
        if state != "waiting":
            run.gates["ship"].open("refuse" if state == "failed" else "ok")
            run.signal("approved")
            run.await_end(state)
            columns += ["ended", "due"]
        earlier = ", ".join(f"{column} = {column} - {days * DAY}" for column in columns)
        digits = run.ticket.id.partition("/")[2]
        statements.append(f"UPDATE troupe_calls SET {earlier} WHERE id = '{digits}'")

    ledger.edit(*statements)

    kept = {runs[age].id for age, is_kept in ages.items() if is_kept}
    settles(lambda: {run["id"] for run in flows.runs()}, kept)
    expired, old = runs["succeeded", 8], runs["waiting", 400]
    with pytest.raises(RefusedError, match="404"):
        expired.show()
    flows.post_as(expired.id, "anew").ok()
    assert expired.output() == {"id": expired.id, "input": "anew"}
    assert (expired.steps(), expired.show()["signals"]) == ([("step", "echo", "succeeded")], [])
    old.gates["ship"].open()
    old.signal("approved", True)
    assert old.output() == ["reserve", True, "ok", 1]
