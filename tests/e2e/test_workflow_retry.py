"""Why a run fails for good, and how `retry` resumes it."""

import re

import pytest

pytest_plugins = ["harness.ledger_fixtures", "harness.workflow_fixtures"]
pytestmark = pytest.mark.local("the shared cluster has no ledger")


def test_retry_resumes_at_the_failed_step_under_the_same_key(flows, start):
    run = start(flows, "purchase", hold=["charge"])
    run.gates["charge"].visit().release("refuse")
    run.await_end("failed")

    run.gates["charge"].open("paid")
    run.retry()

    assert run.output() == run.ticket.result().json() == ["reserve", "paid", "ship"]
    assert run.acts == ["reserve", "charge", "charge", "ship"]
    assert len(run.order.step_keys("charge")) == 1
    assert run.offer("retry").status == 409


def test_retry_keeps_the_finished_sibling_of_a_failed_step(flows, start):
    run = start(flows, "fork", hold=["left", "right"])
    left, right = (run.gates[name].visit() for name in ("left", "right"))
    left.release("refuse")
    right.release("kept")
    assert "'left'" in run.cause()

    run.gates["left"].open("mended")
    run.retry()

    assert run.output() == ["mended", "kept", "join"]
    assert sorted(run.acts) == ["join", "left", "left", "right"]


def test_retry_forgets_the_clean_up_after_the_failure(flows, start):
    run = start(flows, "saga", hold=["charge"], seconds=0.001)
    run.signal("refunded")
    run.gates["charge"].visit().release("refuse")
    run.await_end("failed")

    run.gates["charge"].open("paid")
    run.retry()

    assert run.output() == "paid"
    assert run.acts == ["reserve", "charge", "refund", "release", "charge"]
    assert [name for _, name, _ in run.steps()] == ["reserve", "sleep", "charge"]


def test_retrying_a_parent_resumes_its_failed_child(flows, start):
    parent = start(flows, "parent", hold=["charge"], child="purchase")
    parent.gates["charge"].visit().release("refuse")
    assert "'charge'" in parent.cause()

    parent.gates["charge"].open("paid")
    parent.retry()

    assert parent.output() == ["first", ["reserve", "paid", "ship"]]
    assert parent.acts == ["first", "reserve", "charge", "charge", "ship"]


def test_a_failed_run_keeps_a_signal_for_its_retry(flows, start):
    run = start(flows, "approval", hold=["reserve"])
    run.gates["reserve"].visit().release("refuse")
    run.await_end("failed")

    run.signal("approved", True)
    assert run.show()["state"] == "failed"
    run.gates["reserve"].open()
    run.retry()

    assert run.output() == ["ok", True, "ship", 1]


@pytest.mark.parametrize(("path", "words"), [("rail", "'rail'"), ("end", "ends before")])
def test_another_path_on_replay_fails_the_run_and_names_the_step(flows, start, path, words):
    run = start(flows, "fickle", hold=["path"])
    run.gates["path"].open("road")
    run.await_wait("go")

    run.gates["path"].open(path)
    run.signal("go", "arrived")

    assert re.search(f"another path.*step 2.*'road'.*{words}", run.cause())
    run.gates["path"].open("road")
    run.retry()
    assert (run.output(), run.acts) == ("arrived", ["reserve", "road"])
