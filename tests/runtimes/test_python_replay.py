"""How a Python workflow replays, on the module's own stand-in for a node."""

import contextlib
import contextvars
import itertools
import json
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from python_module import Node, troupe

workflow = troupe.workflow


class Steps:
    """Makes steps that note each attempt, and that fail while their names are in `failing`."""

    def __init__(self):
        self.ran, self.failing, self.keys = [], set(), []

    def __call__(self, name, retries=0, **options):
        def work():
            self.ran.append(name)
            self.keys.append(workflow.step_key)
            if name in self.failing:
                raise ValueError(f"no {name}")
            return name

        return workflow.step(name, work, retries=retries, **options)


@pytest.fixture
def step():
    return Steps()


@pytest.fixture
def node():
    return Node()


@pytest.fixture
def start(node):
    def start_run(main, input=None):
        node.workflow("flow", main)
        return node.start("flow", input)

    return start_run


def states(run):
    return [(record["name"], record["state"]) for record in run.steps]


def test_a_step_returns_what_was_stored_also_the_first_time(start, node):
    seen = []

    def main():
        seen.append(workflow.step("shape", lambda: {1: (2**70, "é")}))
        seen[-1]["1"].append("changed")
        workflow.sleep(1)

    start(main)
    node.advance(1)
    assert seen == [{"1": [2**70, "é", "changed"]}] * 2


def test_a_step_is_tried_again_after_pauses_that_double(start, node):
    times, errors, begin = [], [], node.now

    def fail():
        times.append((node.now - begin).total_seconds())
        raise KeyError("k")

    def main():
        try:
            workflow.step("charge", fail)
        except troupe.StepError as error:
            errors.append((str(error), error.step, error.attempts, error.error, error.code))
        workflow.sleep(1)

    run = start(main)
    assert run.steps[0].items() >= {"state": "waiting", "error": "KeyError: 'k'"}.items()
    node.advance(60)

    assert (times, run.state) == ([0, 1, 3, 7], "succeeded")
    message = "step 'charge' failed after 4 attempts: KeyError: 'k'"
    assert errors == [(message, "charge", 4, "KeyError: 'k'", "step_failed")] * 2


def refuse():
    raise troupe.PermanentError("declined")


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (refuse, "PermanentError: declined"),
        (set, "TypeError: the step's result has no JSON form"),
        (lambda: "x" * 2**20, "ValueError: the step's result is 1048578 bytes"),
        (lambda: workflow.sleep(1), "a sleep cannot be inside step 'only'"),
        (lambda: troupe.send("absent"), "there is no function 'absent'"),
    ],
)
def test_a_step_that_cannot_succeed_is_not_tried_again(start, function, cause):
    run = start(lambda: workflow.step("only", function))
    assert run.cause.startswith("test_python_replay.py:")
    assert ": step 'only' failed: " in run.cause
    assert cause in run.cause


def test_signals_are_kept_and_read_once_in_order(start, node):
    def main():
        workflow.sleep("1h")
        return [workflow.wait_for("vote", timeout=60, default="none") for _ in range(4)]

    run = start(main)
    for name, value in [("vote", 1), ("other", 0), ("vote", None)]:
        run.signal(name, value)
    node.advance("1h59s")
    run.signal("vote", "x" * 2000)
    node.advance(60)

    assert run.output == [1, None, "x" * 2000, "none"]
    assert run.steps[-1]["timedOut"]


def test_a_signal_after_the_timeout_is_left_for_the_next_wait(start, node):
    run = start(lambda: [workflow.wait_for("go", timeout=1), workflow.wait_for("go", timeout=0)])
    node._ledger.time += 5000  # As in an outage, the run is not woken in time.
    run.signal("go", "late")
    assert run.output == [None, "late"]


def test_messages_go_once_and_only_with_a_step_that_succeeds(start, node):
    attempts = itertools.count(1)

    def mail():
        troupe.send("mail", attempt := next(attempts))
        assert attempt == 2

    def main():
        troupe.send("mail", "outside")
        troupe.publish("orders", workflow.id)
        workflow.step("mail", mail)
        workflow.sleep(1)

    node.mock("mail")
    run = start(main)
    node.advance(5)

    assert [call.json() for call in node.calls("mail")] == ["outside", 2]
    assert [event.json() for event in node.events("orders")] == [run.id]
    assert [name for name, _ in states(run)] == ["send mail", "publish orders", "mail", "sleep"]


def in_own_thread():
    with ThreadPoolExecutor() as pool:
        pool.submit(contextvars.copy_context().run, workflow.sleep, 1).result()


@pytest.mark.parametrize(
    ("main", "cause"),
    [
        (lambda: troupe.call("f"), "call to 'f': outside a step this would be done again"),
        (lambda: troupe.state.get("k"), "outside a step"),
        (lambda: troupe.actor.state, "a workflow has no actor"),
        (lambda: workflow.step_key, "only a step has a step_key"),
        (lambda: workflow.step("a", 1), "takes a function to call"),
        (lambda: workflow.step("a", int, retries=-1), "retries must be an integer from 0"),
        (lambda: workflow.parallel(*[int] * 1001), "at most 1000 branches"),
        (lambda: workflow.child("absent"), "there is no function 'absent'"),
        (lambda: {1}, "the run's output has no JSON form"),
        (lambda: sys.exit(3), "SystemExit: 3"),
        (in_own_thread, "side by side with workflow.parallel"),
    ],
)
def test_a_mistake_fails_the_run_and_says_why(start, main, cause):
    assert cause in start(main).cause


def test_a_suspension_cannot_be_caught_and_runs_no_clean_up(start, node, step):
    def main():
        try:
            while True:
                while True:
                    with contextlib.suppress(BaseException):
                        workflow.sleep(1)
                        return "woken"
        except Exception:
            step("handler")
        finally:
            step("finally")

    tracer = sys.gettrace()
    run = start(main)
    assert (run.state, step.ran, sys.gettrace()) == ("waiting", [], tracer)
    node.advance(1)
    assert (run.output, step.ran) == ("woken", ["finally"])


def test_nested_loops_that_catch_everything_are_left(start, node):
    def poll():
        while True:
            try:
                return workflow.wait_for("go")
            except BaseException:
                continue

    def main():
        while True:
            try:
                return workflow.parallel(poll, poll) + [poll()]  # noqa: RUF005
            except BaseException:
                continue

    run = start(main)
    for value in range(3):
        run.signal("go", value)
    assert run.output == [0, 1, 2]


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (lambda step: step("other"), "step 2 was step 'b', and is now step 'other'"),
        (lambda step: workflow.wait_for("b"), "step 2 was step 'b', and is now wait 'b'"),
        (lambda step: workflow.parallel(lambda: step("b")), "was step 'b', and is now step 'b'"),
        (None, "step 2 was step 'b', and the code now ends before it"),
    ],
)
def test_another_path_fails_the_run_until_the_code_is_put_right(start, node, step, changed, cause):
    def original():
        return [step("a"), step("b"), workflow.wait_for("go")]

    def swallowing():
        step("a")
        if changed:
            with contextlib.suppress(BaseException):
                changed(step)
            step("after")

    run = start(original)
    node.workflow("flow", swallowing)
    run.signal("go", "kept")
    assert cause in run.cause

    node.workflow("flow", original)
    run.retry()
    assert (run.output, step.ran) == (["a", "b", "kept"], ["a", "b"])


def test_branches_get_their_outcomes_in_the_same_order_on_every_replay(start, node, step):
    orders = []

    def main():
        order = []

        def branch(name, seconds):
            workflow.sleep(seconds)
            order.append(step(name))
            return name

        results = workflow.parallel(
            lambda: branch("slow", 3),
            lambda: workflow.parallel(lambda: branch("middle", 2), lambda: branch("fast", 1)),
        )
        orders.append(order)
        workflow.sleep(1)
        return results

    run = start(main)
    node.advance(4)
    assert run.output == ["slow", ["middle", "fast"]]
    assert orders == [["fast", "middle", "slow"]] * 2
    assert step.ran == orders[0]


def test_cancelling_is_raised_once_and_clean_up_may_wait(start, node, step):
    def main():
        step("charge")
        try:
            with contextlib.suppress(Exception):
                workflow.wait_for("approved")
            step("ship")
        except workflow.Cancelled:
            workflow.sleep(10)
            step("refund")
            raise

    run = start(main)
    run.cancel()
    run.signal("approved")
    run.cancel()
    assert (run.state, step.ran) == ("waiting", ["charge"])
    node.advance(10)

    assert run.state == "cancelled"
    assert [state for _, state in states(run)] == ["succeeded", "cancelled", *["succeeded"] * 2]
    assert step.ran == ["charge", "refund"]


def test_cancelling_reaches_each_open_branch_and_child(start, node, step):
    def guarded(name, operation):
        try:
            operation()
        finally:
            step(f"tidy {name}")

    step.failing = {"retried", "failed"}
    node.workflow("part", lambda: guarded("in child", lambda: workflow.sleep("1d")))
    run = start(
        lambda: workflow.parallel(
            lambda: step("failed"),
            lambda: guarded("step", lambda: step("retried", retries=1)),
            lambda: guarded("child", lambda: workflow.child("part")),
        )
    )
    run.cancel()

    [child] = [record["child"] for record in run.steps if record["kind"] == "child"]
    assert (run.state, node.run("part", child).state) == ("cancelled", "cancelled")
    assert step.ran == ["failed", "retried", "tidy step", "tidy child", "tidy in child"]


def test_a_cancel_cuts_short_the_clean_up_of_a_failure(start, step):
    def main():
        try:
            step("ship")
        except troupe.StepError:
            try:
                workflow.wait_for("returned")
            finally:
                step("refund")

    step.failing = {"ship"}
    run = start(main)
    run.cancel()
    assert run.state == "cancelled"
    assert states(run) == [("ship", "failed"), ("returned", "cancelled"), ("refund", "succeeded")]


def test_retry_resumes_the_clean_up_of_a_cancel(start, step):
    def main():
        try:
            workflow.wait_for("approved")
        finally:
            step("release")
            step("refund")

    step.failing = {"refund"}
    run = start(main)
    run.cancel()
    assert "step 'refund' failed: ValueError: no refund" in run.cause

    step.failing = set()
    run.retry()
    assert (run.state, step.ran) == ("cancelled", ["release", "refund", "refund"])


def test_retry_redoes_the_failed_step_and_forgets_its_clean_up(start, step):
    def main():
        step("charge")
        with contextlib.suppress(troupe.StepError):
            step("optional")
        try:
            step("ship")
        except troupe.StepError as error:
            step("notify")
            raise RuntimeError("undeliverable") from error
        return step("notify")

    step.failing = {"optional", "ship"}
    run = start(main)
    run.retry()
    assert run.cause.endswith("RuntimeError: undeliverable")
    step.failing = set()
    run.retry()

    assert (run.output, step.ran) == ("notify", ["charge", "optional", *["ship", "notify"] * 3])
    ships, notices = step.keys[2::2], step.keys[3::2]
    assert len(set(ships)) == 1
    assert notices[0] == notices[1] != notices[2]


def test_retry_keeps_finished_siblings_and_redoes_each_failed_branch(start, step):
    def branch(*names):
        try:
            return [step(name) for name in names]
        finally:
            step(f"end of {names[0]}")

    def main():
        try:
            return workflow.parallel(
                lambda: branch("a", "a2"), lambda: branch("b", "b2"), lambda: branch("c", "c2")
            )
        finally:
            step("joined")

    step.failing = {"a", "c2"}
    run = start(main)
    assert "step 'a' failed" in run.cause
    step.ran, step.failing = [], set()
    run.retry()

    assert run.output == [["a", "a2"], ["b", "b2"], ["c", "c2"]]
    assert sorted(step.ran) == ["a", "a2", "c2", "end of a", "end of c", "joined"]


def test_retry_keeps_the_finished_steps_of_a_fallback(start, step):
    def main():
        try:
            return step("card")
        except troupe.StepError:
            return [step("invoice"), step("post")]

    step.failing = {"card", "post"}
    run = start(main)
    step.failing = set()
    run.retry()
    assert (run.output, step.ran) == (["invoice", "post"], ["card", "invoice", "post", "post"])


def test_retry_with_mended_code_forgets_the_clean_up_of_the_bug(start, node, step):
    def version(order):
        def main():
            step("charge")
            try:
                return step(order["action"])
            except KeyError:
                step("refund")
                raise

        return main

    run = start(version({}))
    node.workflow("flow", version({"action": "ship"}))
    run.retry()
    assert (run.output, step.ran) == ("ship", ["charge", "refund", "ship"])


def test_retry_resumes_a_failed_child(start, node, step):
    node.workflow("part", lambda input: [step("cut"), step("glue"), input])
    step.failing = {"glue"}
    run = start(lambda: workflow.child("part", 7))
    assert "child 'part' (run '" in run.cause
    assert "step 'glue' failed" in run.cause

    step.failing = set()
    run.retry()
    assert (run.output, step.ran) == (["cut", "glue", 7], ["cut", "glue", "glue"])


def test_retry_gives_a_child_its_mended_input(start, node):
    node.workflow("part", lambda input: input["size"])
    run = start(lambda: workflow.child("part", {"sise": 7}))
    node.workflow("flow", lambda: workflow.child("part", {"size": 7}))
    run.retry()
    assert run.output == 7


def test_retry_replaces_a_cancelled_child_and_resumes_the_replacement(start, node, step):
    node.workflow("part", lambda: [workflow.sleep(1), step("cut"), step("glue")])
    run = start(lambda: workflow.child("part"))
    node.run("part", run.steps[0]["child"]).cancel()
    step.failing = {"glue"}
    run.retry()
    node.advance(1)
    step.failing = set()
    run.retry()
    assert (run.state, step.ran) == ("succeeded", ["cut", "glue", "glue"])


def test_retry_redoes_a_last_step_whose_error_the_code_has_dropped(start, step):
    def main():
        step("charge")
        with contextlib.suppress(troupe.StepError):
            return step("ship")
        raise RuntimeError("undeliverable")

    step.failing = {"ship"}
    run = start(main)
    step.failing = set()
    run.retry()
    assert (run.output, step.ran) == ("ship", ["charge", "ship", "ship"])


def test_a_child_that_is_cancelled_is_an_error_of_its_parent(start, node):
    def main():
        try:
            workflow.child("part")
        except troupe.ChildError as error:
            workflow.sleep(node.now + timedelta(seconds=1))
            return [error.code, error.workflow, error.run_id]

    node.workflow("part", lambda: workflow.wait_for("never"))
    run = start(main)
    node.run("part", run.steps[0]["child"]).cancel()
    node.advance(1)
    assert run.output == ["child_cancelled", "part", run.steps[0]["child"]]


def test_a_run_may_not_have_more_than_ten_thousand_steps(start):
    def main():
        while True:
            with contextlib.suppress(Exception):
                workflow.sleep(0)

    run = start(main)
    assert "at most 10000 steps" in run.cause
    assert len(run.steps) == 10_000


@pytest.mark.extended
def test_a_history_may_not_outgrow_its_key(start):
    run = start(lambda: [workflow.step("large", lambda: "x" * 10**6) for _ in range(40)])
    assert "history would exceed 30 MiB" in run.cause
    assert len(run.steps) == 32


def run_an_order(kill_at=None, is_stored=False, *, cancels):
    """The worker dies at its checkpoint number `kill_at`, before or after the node stores that."""
    node, step, checkpoints = Node(), Steps(), []
    exchange = node._router.exchange

    def dying(request):
        if not request.target.startswith("/v1/turn/checkpoint"):
            return exchange(request)
        checkpoints.append(json.loads(request.body))
        if len(checkpoints) != kill_at:
            return exchange(request)
        if is_stored:
            exchange(request)
        raise troupe.TroupeError("the worker has died", "answer_lost")

    def pack():
        workflow.sleep(1)
        return [step("box"), workflow.child("label")]

    def main():
        try:
            results = [step("charge"), *workflow.parallel(pack, lambda: step("invoice"))]
            troupe.send("mail")
            with contextlib.suppress(troupe.StepError):
                step("survey", retries=1)
            return [*results, workflow.wait_for("approved"), step("ship")]
        finally:
            step("close")

    node._router.exchange = dying
    step.failing = {"survey"}
    node.mock("mail")
    node.workflow("label", lambda: step("print"))
    node.workflow("order", main)
    run = node.start("order")
    node.advance(10)
    run.cancel() if cancels else run.signal("approved", "yes")
    outcome = run.state, run.output, sorted(states(run)), len(node.calls("mail"))
    return outcome, Counter(step.ran), checkpoints


@pytest.mark.parametrize("cancels", [False, True])
def test_a_worker_may_die_at_any_checkpoint(cancels):
    expected, attempts, checkpoints = run_an_order(cancels=cancels)
    output = ["charge", ["box", "print"], "invoice", "yes", "ship"]
    assert expected[:2] == (("cancelled", None) if cancels else ("succeeded", output))
    assert expected[3] == 1

    for number, checkpoint in enumerate(checkpoints, 1):
        assert run_an_order(number, True, cancels=cancels)[:2] == (expected, attempts)

        # Only an attempt whose checkpoint was lost is made again.
        records = map(json.loads, checkpoint["set"].values())
        lost = [one["name"] for one in records if one["attempts"] and one["name"] in attempts]
        assert run_an_order(number, cancels=cancels)[:2] == (expected, attempts + Counter(lost))
