"""A run outlives its worker, its node and its ledger, and repeats no step that has finished."""

from collections import Counter
from itertools import product

import pytest

from harness.host import descendants, wait_for_end, worker_processes
from harness.ledger import POSTGRESQL, SQLITE, look, retries
from harness.restarts import restart
from harness.space import Space
from harness.waiting import settles
from harness.workflows import HOUR, SOURCES, Workflow, usually_in

pytest_plugins = ["harness.ledger_fixtures", "harness.workflow_fixtures"]
pytestmark = pytest.mark.local

# Where the flow `eventful` is stopped: before, within and after each of its operations.
STOPS = [
    *("boundary-0", "reserve", "boundary-1", "boundary-2", "boundary-3", "notify"),
    *("boundary-4", "charge", "boundary-5", "right", "boundary-6"),
]


def kill_worker(flows):
    [worker] = worker_processes(flows)
    processes = [worker, *descendants(worker.pid)]
    worker.kill()
    wait_for_end(processes)


def kill_node(flows):
    node = flows.space.installation
    processes = descendants(node.pid)
    node.kill()
    wait_for_end(processes)
    node.start()


def each_loss():
    """By default each language, back end and victim has one turn."""
    usual = [(SQLITE, "python", kill_node), (POSTGRESQL, "nodejs", kill_worker)]
    for case in product((SQLITE, POSTGRESQL), SOURCES, (kill_worker, kill_node)):
        yield pytest.param(*case, marks=[] if case in usual else pytest.mark.extended)


@pytest.mark.parametrize(("backend", "language", "kill"), list(each_loss()), indirect=["backend"])
def test_a_run_that_is_killed_at_every_step_boundary_ends_with_the_right_result(
    own_ledger, start, language, kill
):
    space = own_ledger().space
    space.deploy("mailer")
    # Fewer attempts than kills, since each finished step starts the count anew.
    flows = Workflow(space, language).deploy(concurrency=1, invocation=retries(4))
    run = start(flows, "eventful", hold=STOPS)

    for stop in STOPS:
        if stop == "boundary-3":
            run.await_wait("approved")
            kill(flows)
            run.signal("approved", "yes")
        run.gates[stop].visit()
        if stop == "right":
            settles(lambda: run.step("left").get("state"), "succeeded")
        kill(flows)
        run.gates[stop].open(stop)

    assert run.output() == ["reserve", None, "yes", "notify", "charge", ["left", "right"]]
    # A step that was killed before it had finished ran once more, and no other did.
    assert Counter(run.acts) == {"reserve": 2, "notify": 2, "charge": 2, "right": 2, "left": 1}
    assert len(look(space, "/admin/stored-calls/list", function="mailer")["messages"]) == 1
    assert [each["state"] for each in flows.runs()] == ["succeeded"] * 2


@pytest.mark.extended
def test_a_restart_lets_a_step_finish_and_repeats_none(own_ledger, start, language):
    ledger = own_ledger()
    run = start(Workflow(ledger.space, language).deploy(), "approval", hold=["reserve"])
    reserving = run.gates["reserve"].visit()

    restart(ledger.node)
    run.signal("approved", True)
    reserving.release()

    assert (run.output(), run.acts) == (["ok", True, "ship", 1], ["reserve", "ship"])


@usually_in("python")
def test_waiting_runs_move_with_a_dump_from_sqlite_to_postgresql_and_back(
    shared_postgres, new_node, start, language, tmp_path
):
    flows = Workflow(Space(new_node().start()), language).deploy(versioning={"retain": 1})
    voting, asleep = start(flows, "votes"), start(flows, "nap", seconds=HOUR)
    parent = start(flows, "parent", child="approval")
    child = parent.child()
    voting.signal("vote", 1)
    waits = {voting: "close", asleep: "sleep", child: "approved", parent: flows.name}
    histories = [run.await_wait(name)["steps"] for run, name in waits.items()]
    due = asleep.show()["dueAt"]
    flows.release(2)

    for variables in {"TROUPE_LEDGER": shared_postgres.new_database()}, {}:
        flows.space.installation.cli("dump", "--file", tmp_path / "dump.zip")
        flows.space.installation.kill()
        node = new_node(env=variables).start()
        node.cli("restore", "--file", tmp_path / "dump.zip")
        flows.space = Space(node, flows.space.namespace)

        assert [run.show()["steps"] for run in waits] == histories
        settles(lambda: asleep.show().get("dueAt"), due)

    for name, value in ("close", "now"), ("vote", 2), ("vote", 3):
        voting.signal(name, value)
    child.signal("approved", True)
    assert (voting.output(), voting.acts) == (["now", 1, 2, 3], ["open"])
    assert parent.output() == ["first", ["reserve", True, "ship", 1]]
    assert parent.acts == ["first", "reserve", "ship"]
    assert flows.post_as(voting.id, None).json()["invocationId"] == voting.ticket.id
