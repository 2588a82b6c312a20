"""`troupe workflow`, and the commands of functions as they apply to workflows."""

import json

import pytest

from harness import resources
from harness.workflows import HOUR, SOURCES, Order, Run, Workflow, usually_in

pytest_plugins = ["harness.ledger_fixtures", "harness.workflow_fixtures"]
pytestmark = pytest.mark.local("the shared cluster has no ledger")


def workflow_run(flows, *flags, status=0):
    return flows.space.cli("workflow", "run", "--name", flows.name, *flags, status=status)


def runs_command(run, command, *flags, status=0):
    line = ["workflow", "runs", command, "--name", run.id, *flags]
    done = run.workflow.space.cli(*line, status=status)
    return done.stderr if status else done.stdout


@pytest.mark.usefixtures("backend")
def test_a_workflow_is_created_run_and_deleted(space, language):
    flows = Workflow(space, language)
    space.environments.create(resources.environment(language))
    code = ["--env", language, "--code", SOURCES[language]]

    space.cli("fn", "create", "--name", flows.name, *code, "--workflow")

    output = workflow_run(flows, "--id", "a", "--input", "[1]", "--wait").stdout
    assert json.loads(output) == {"id": "a", "input": [1]}
    refusal = space.cli("fn", "delete", "--name", flows.name, status=1).stderr
    assert "--delete-state" in refusal
    space.cli("fn", "delete", "--name", flows.name, "--delete-state")
    assert flows.runs() == []


@usually_in("python")
def test_run_starts_an_id_once(flows, tmp_path):
    (tmp_path / "input.json").write_text('{"n": 1}')

    first = workflow_run(flows, "--id", "é 7", "--input", f"@{tmp_path}/input.json").stdout
    second = workflow_run(flows, "--id", "é 7", "--input", "2").stdout
    output = workflow_run(flows, "--id", "é 7", "--wait").stdout

    assert (first, second) == ("run 'é 7' started\n", "run 'é 7' exists already\n")
    assert json.loads(output) == {"id": "é 7", "input": {"n": 1}}


@usually_in("python")
def test_wait_gives_the_cause_and_retry_resumes(flows, witness):
    order, run = Order(witness, "purchase", hold=["charge"]), Run(flows, "failing")
    order.gates["charge"].open("refuse")

    done = workflow_run(
        flows, "--id", run.id, "--input", json.dumps(order.input), "--wait", status=1
    )

    assert (done.stdout, "step 'charge' failed" in done.stderr) == ("", True)
    assert "step 'charge' failed" in runs_command(run, "describe")
    order.gates["charge"].open("paid")
    runs_command(run, "retry")
    assert run.output() == ["reserve", "paid", "ship"]


@usually_in("python")
def test_describe_and_history_show_a_waiting_run_and_signal_moves_it_on(flows, start):
    run = start(flows, "approval")
    run.await_wait("approved")

    described = json.loads(runs_command(run, "describe", "-o", "json"))
    history = runs_command(run, "history").splitlines()
    runs_command(run, "signal", "--signal", "approved", "--input", '{"by": "me"}')

    assert (described["id"], described["state"]) == (run.id, "waiting")
    assert {"reserve", "succeeded"} <= set(history[1].split())
    assert {"approved", "waiting"} <= set(history[2].split())
    assert run.output()[1] == {"by": "me"}
    assert "ship" in json.dumps(json.loads(runs_command(run, "history", "-o", "json")))


@usually_in("python")
def test_cancel_waits_for_clean_up_and_force_does_not(flows, start):
    run = start(flows, "saga", seconds=HOUR)
    run.await_wait("sleep")

    runs_command(run, "cancel")
    run.await_wait("refunded")
    runs_command(run, "cancel", "--force")

    assert (run.show()["state"], run.acts) == ("cancelled", ["reserve", "refund"])
    assert "cancelled" in workflow_run(flows, "--id", run.id, "--wait", status=1).stderr


@usually_in("python")
def test_retry_takes_the_latest_version_if_asked(new_workflow, start):
    flows = new_workflow()
    run = start(flows, "approval", hold=["ship"])
    run.gates["ship"].open("refuse")
    run.signal("approved")
    run.await_end("failed")
    flows.release(2)
    run.gates["ship"].open()

    runs_command(run, "retry", "--latest")

    assert run.output()[-1] == 2


@usually_in("python")
def test_list_selects_runs_and_an_id_that_two_workflows_have_needs_the_workflow(
    space, new_workflow, start
):
    orders, refunds = new_workflow("orders"), new_workflow("refunds")
    waiting = start(orders, "approval")
    waiting.await_wait("approved")
    for flows in orders, refunds:
        workflow_run(flows, "--id", "twin", "--wait")

    def listed(*flags):
        runs = json.loads(space.cli("workflow", "runs", "list", "-o", "json", *flags).stdout)
        return sorted((run["function"], run["id"]) for run in runs)

    assert len(listed()) == 3
    assert len(listed("--limit", 2)) == 2
    assert listed("--workflow", "refunds") == [("refunds", "twin")]
    assert listed("--state", "waiting") == [("orders", waiting.id)]
    assert waiting.id in space.installation.cli("workflow", "runs", "list", "-A").stdout
    twin = Run(refunds, "twin")
    assert "--workflow" in runs_command(twin, "describe", status=1)
    assert "refunds" in runs_command(twin, "describe", "--workflow", "refunds")


@usually_in("python")
def test_slips_are_refused_with_their_cause(flows):
    flows.space.deploy("plain")
    before = len(flows.runs())
    slips = {
        "JSON": ["run", "--name", flows.name, "--input", "{"],
        "absent.json": ["run", "--name", flows.name, "--input", "@absent.json"],
        "--workflow": ["run", "--name", "plain"],
        "nowhere": ["run", "--name", "nowhere"],
        "nothing": ["runs", "describe", "--name", "nothing"],
        "nobody": ["runs", "signal", "--name", "nobody", "--signal", "approved"],
        "waiting": ["runs", "list", "--state", "asleep"],
    }

    for word, line in slips.items():
        assert word in flows.space.cli("workflow", *line, status=1).stderr, line
    assert len(flows.runs()) == before
