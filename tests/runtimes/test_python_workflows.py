"""The Python runtimes' `workflow` format, against a stand-in for the node's listener."""

import json
import tempfile
from pathlib import Path

import pytest

from function_listener import HANG_UP, FunctionListener, answer, refusal
from python_module import changes_of, turn
from runtime_process import RuntimeProcess, extended_but, wait_until

CALL = "0123456789abcdef" * 2
STORED = answer(204)

# The run's input names one of these workflows.
CODE = """
import asyncio, threading, time
from troupe import aio, send, workflow
done = []

def note(name):
    done.append(name)
    return name

def two_steps():
    return [workflow.step(name, lambda: note(name)) for name in ("a", "b")]

def take_done():
    taken, done[:] = list(done), []
    return taken

def sending():
    workflow.step("mail", lambda: send("mail"))

def awaiting():
    async def ask():
        return (await aio.call("other")).text
    return workflow.step("ask", ask)

def meeting():
    barrier = threading.Barrier(3, timeout=30)
    return sorted(workflow.parallel(*[lambda: workflow.step("meet", barrier.wait)] * 3))

def sleeping_beside_a_step():
    woken = threading.Event()
    def sleeper():
        workflow.sleep(0.001)
        workflow.step("wake", woken.set)
    return workflow.parallel(lambda: workflow.step("wait", lambda: woken.wait(30)), sleeper)

def parent():
    return workflow.child("part", [1])

def broken():
    return {}["missing"]

def main(order):
    return globals()[order["name"]]() if isinstance(order, dict) else [order]
"""


@pytest.fixture(scope="module")
def listener(tmp_path_factory):
    with FunctionListener(tmp_path_factory.mktemp("tokens")) as served:
        yield served


@pytest.fixture(scope="module")
def runtime(listener):
    with tempfile.TemporaryDirectory() as folder:
        process = RuntimeProcess("python", Path(folder), listener.variables)
        try:
            yield process.load(CODE, handler="workflow", fileName="flows.py")
        finally:
            process.stop()


@pytest.fixture
def attempt(runtime):
    def make(name, fields=(), **details):
        fields = fields if fields is None else dict(fields)
        headers = turn(fields, type="run", key="o-1", call=CALL, **details)
        return runtime.call("POST", "/", json.dumps({"name": name}), headers)

    make("take_done")
    return make


def written(*requests):
    """The fields that checkpoints have set."""
    changes = [json.loads(request.body)["set"] for request in requests]
    return {name: json.loads(text) for one in changes for name, text in one.items()}


def test_each_step_is_one_checkpoint_and_is_not_run_again(attempt, listener):
    requests = listener.expect(STORED, STORED)
    first = attempt("two_steps")

    assert (first.status, first.json) == (200, ["a", "b"])
    assert changes_of(first) == {"run": {"state": "succeeded"}}
    assert [one.target for one in requests] == ["/v1/turn/checkpoint?key=o-1&version=7"] * 2
    record = written(requests[0])["step/000001"]
    shown = {"kind": "step", "name": "a", "state": "succeeded", "attempts": 1, "result": "a"}
    assert record.items() >= shown.items()
    assert record["startedAt"] <= record["endedAt"]

    history = {"step/000001": record}
    requests = listener.expect(STORED)
    assert attempt("two_steps", history).json == ["a", "b"]
    assert list(written(*requests)) == ["step/000002"]
    assert attempt("take_done").json == ["a", "b", "b"]


def test_a_large_history_is_read_in_pages(attempt, listener):
    requests = listener.expect(STORED, STORED)
    attempt("two_steps")
    first, second = [json.loads(request.body)["set"] for request in requests]

    pages = answer(body={"fields": first, "more": True}), answer(body={"fields": second})
    requests = listener.expect(*pages)
    assert attempt("two_steps", None).json == ["a", "b"]
    assert requests[1].target == "/v1/turn/fields?key=o-1&version=7&after=step%2F000001"
    assert attempt("take_done").json == ["a", "b"]


def test_an_attempt_that_has_been_replaced_runs_nothing_more(attempt, listener):
    listener.expect(refusal(409, "conflict"))
    lost = attempt("two_steps")
    assert (lost.status, changes_of(lost)) == (503, None)
    assert attempt("take_done").json == ["a"]


def test_a_checkpoint_is_repeated_unless_it_sends(attempt, listener):
    requests = listener.expect(HANG_UP, STORED, STORED)
    assert attempt("two_steps").status == 200
    assert requests[0].body == requests[1].body

    requests = listener.expect(HANG_UP)
    assert attempt("sending").status == 503
    [checkpoint] = [json.loads(request.body) for request in requests]
    assert (list(checkpoint["set"]), checkpoint["send"][0]["function"]) == (["step/000001"], "mail")


def test_a_full_backlog_is_a_failed_attempt_of_the_step(attempt, listener):
    requests = listener.expect(refusal(429, "backlog_full"), STORED)
    waiting = attempt("sending")

    record = written(requests[1])["step/000001"]
    assert (record["state"], record["attempts"]) == ("waiting", 1)
    assert "backlog_full" in record["error"]
    assert "send" not in json.loads(requests[1].body)
    assert changes_of(waiting) == {"run": {"state": "waiting", "until": record["until"]}}


def test_late_in_a_turn_no_further_step_starts(attempt, listener):
    requests = listener.expect(STORED)
    waiting = attempt("two_steps", timeout=0)

    outcome = changes_of(waiting)["run"]
    assert (waiting.status, outcome["state"]) == (202, "waiting")
    assert outcome["until"] >= written(*requests)["step/000001"]["endedAt"]
    assert attempt("take_done").json == ["a"]


def test_a_step_may_be_async(attempt, listener):
    listener.expect(answer(body=b"answered"), STORED)
    assert attempt("awaiting").json == "answered"


def test_the_steps_of_branches_run_at_once(attempt, listener):
    listener.expect(*[STORED] * 3)
    assert attempt("meeting").json == [0, 1, 2]


def test_a_branch_wakes_while_another_is_in_a_step(attempt, listener):
    listener.expect(*[STORED] * 5)
    assert attempt("sleeping_beside_a_step", timeout=3600).json == [True, None]


def test_a_child_is_asked_for_until_it_reports(attempt, listener):
    requests = listener.expect(STORED)
    assert changes_of(attempt("parent")) == {"run": {"state": "waiting"}}
    [child] = json.loads(requests[0].body)["children"]
    assert (child["function"], child["id"][:-8], child["input"]) == ("part", "o-1.1.", "[1]")

    history = written(*requests)
    assert changes_of(attempt("parent", history))["children"] == [child]

    report = {"child": child["id"], "state": "succeeded", "value": "whole", "at": 1}
    assert attempt("parent", {**history, f"signal/{1:020}": report}).json == "whole"


def test_a_failure_has_its_line_and_is_not_told_to_the_caller(attempt, runtime):
    failed = attempt("broken")
    line = CODE.splitlines().index('    return {}["missing"]') + 1

    cause = f"flows.py:{line}: KeyError: 'missing'"
    assert changes_of(failed)["run"] == {"state": "failed", "cause": cause}
    assert (failed.status, failed.json) == (500, {"error": "the run failed"})
    wait_until(lambda: f"run 'o-1' failed: {cause}" in runtime.log)


def test_the_input_is_json_or_else_text(runtime):
    def run(body, kind):
        return runtime.call("POST", "/", body, {**turn({}, type="run"), "Content-Type": kind})

    bodies = [b"", b"[1]", "é".encode()]
    assert [run(body, "text/plain").json for body in bodies] == [[None], [[1]], ["é"]]
    assert "declared as JSON" in changes_of(run(b"{", "application/json"))["run"]["cause"]


def test_only_a_run_is_served(runtime):
    refused = runtime.call()
    assert refused.status == 400
    assert "troupe workflow run" in refused.text


def test_the_fastapi_runtime_runs_a_workflow_of_a_folder(start, listener):
    runtime = start("fastapi", **listener.variables)
    runtime.load({"flows.py": CODE}, "flows.two_steps", handler="workflow")
    listener.expect(STORED, STORED)
    assert runtime.call("POST", "/", b"ignored", turn({}, type="run")).json == ["a", "b"]


@pytest.mark.extended
def test_branches_run_after_gevents_patches(start, listener):
    code = """
from gevent import monkey
monkey.patch_all()
from troupe import workflow
main = lambda: workflow.parallel(*[lambda: workflow.step("one", lambda: 1)] * 2)
"""
    runtime = start("python", **listener.variables).load(code, handler="workflow")
    listener.expect(STORED, STORED)
    assert runtime.call("POST", "/", b"", turn({}, type="run")).json == [1, 1]


UNFIT = {
    "async def main(): pass": "flow.py: main is async, and a workflow is a plain def",
    "def main(event, context): pass": "flow.py: main(event, context) is no workflow",
    "def other(): pass": "no function named 'main'",
}


@pytest.mark.parametrize("code", extended_but(list(UNFIT), "async def main(): pass"))
def test_code_that_is_no_workflow_does_not_load(python, code):
    refused = python.try_load(code, handler="workflow", fileName="flow.py")
    assert refused.status == 500
    assert UNFIT[code] in refused.text
