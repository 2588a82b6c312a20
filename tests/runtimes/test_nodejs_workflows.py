"""The Node.js runtime's `workflow` format, against a stand-in for the node."""

import json
from urllib.parse import unquote

import pytest

from function_listener import HANG_UP, SILENCE, FunctionListener, answer, refusal
from nodejs_apps import load_error
from nodejs_turns import changes_of, turn, values_set
from runtime_process import INSTALLED, wait_until

COMMITTED = answer(204)
IMPORT = 'import { PermanentError, send, workflow } from "troupe";\n'
THREE_STEPS = """
export default async (n) => {
  for (const name of "abc") n = await workflow.step(name, () => (console.log(name), n * 2));
  return n;
};
"""


@pytest.fixture
def listener(tmp_path):
    with FunctionListener(tmp_path) as served:
        yield served


@pytest.fixture
def workflow(start, listener):
    def load(code):
        runtime = start("nodejs", **listener.variables)
        return runtime.load(IMPORT + code, handler="workflow", fileName="order.mjs")

    return load


def resume(runtime, fields=None, body="1", **parts):
    return runtime.call("POST", "/", body, turn("run", fields, **parts))


def saved(requests):
    fields = {}
    for request in requests:
        fields |= values_set(json.loads(request.body))
    return fields


def steps_in(log):
    return "".join(line[-1] for line in log.splitlines() if line.startswith("requestId=request-1 "))


def test_each_step_is_checkpointed_on_one_connection(workflow, listener):
    runtime, requests = workflow(THREE_STEPS), listener.expect(*[COMMITTED] * 3)

    reply = resume(runtime)

    assert (reply.status, reply.json) == (200, 8)
    assert changes_of(reply) == {"run": {"state": "succeeded"}}
    [(target, token, request_id, _)] = {
        (one.target, one.headers["Authorization"], one.headers["X-Fission-Request-ID"], one.port)
        for one in requests
    }
    assert target == "/v1/turn/checkpoint?key=k%20%C3%A9&version=7"
    assert (token, request_id) == ("Bearer secret", "request-1")
    [(field, record)] = saved(requests[1:2]).items()
    expected = {"kind": "step", "name": "b", "state": "succeeded", "attempts": 1, "result": 4}
    assert (field, record) == ("step/000002", record | expected)
    assert record["startedAt"] <= record["endedAt"]
    # A kept connection is no unfinished work.
    assert (runtime.terminate(), steps_in(runtime.log), runtime.log.count("\n")) == (0, "abc", 3)


def test_a_worker_killed_at_each_checkpoint_repeats_no_step(workflow, listener):
    fields = {}
    for name in "abc":
        runtime, requests = workflow(THREE_STEPS), listener.expect(SILENCE)
        runtime.connect().request("POST", "/", "1", turn("run", fields))
        wait_until(requests.__len__)
        runtime.stop()
        fields |= saved(requests)
        assert steps_in(runtime.log) == name

    runtime, texts = workflow(THREE_STEPS), {name: json.dumps(fields[name]) for name in fields}
    listener.expect(answer(body={"fields": texts, "more": False}))
    assert (resume(runtime, complete=False).json, runtime.log) == (8, "")


def test_a_checkpoint_is_repeated_only_if_that_does_no_harm(workflow, listener):
    runtime = workflow(
        """export default async () => {
          try {
            await workflow.step("plain", () => {});
            await workflow.step("mail", () => send("mailer"));
          } finally {
            console.log("went on");
          }
        };"""
    )
    passing = [HANG_UP, refusal(503, "capability_unavailable"), answer(204, Connection="close")]
    requests = listener.expect(*passing, refusal(429, "backlog_full"), HANG_UP)
    lost = resume(runtime)
    assert [b'"send"' in request.body for request in requests] == [False] * 3 + [True] * 2
    assert (lost.status, changes_of(lost)) == (503, {})

    requests = listener.expect(refusal(409, "conflict"))
    replaced = resume(runtime)
    assert (replaced.status, changes_of(replaced), len(requests)) == (503, {}, 1)
    assert "409 conflict" in unquote(replaced.headers["X-Troupe-Cause"])

    listener.expect(refusal(413, "too_large"))
    cause = "step 'plain' cannot be stored: checkpoint: the cause (413 too_large)"
    assert changes_of(resume(runtime)) == {"run": {"state": "failed", "cause": cause}}
    assert "went on" not in runtime.log


def test_a_turn_that_has_lasted_long_starts_no_further_step(workflow, listener):
    runtime = workflow(
        """export default async () => {
          await workflow.step("slow", () => new Promise((resolve) => setTimeout(resolve, 20)));
          await workflow.step("next", () => {});
        };"""
    )
    requests = listener.expect(COMMITTED, COMMITTED)
    reply = resume(runtime, timeout=0.02)
    assert (reply.status, len(requests)) == (202, 1)
    assert changes_of(reply)["run"]["until"] >= saved(requests)["step/000001"]["endedAt"]
    assert resume(runtime, saved(requests), timeout=0.02).status == 200


def test_what_came_first_wins_however_late_the_run_resumes(workflow):
    runtime = workflow(
        """export default () => Promise.race([
          workflow.sleep(new Date(3000)).then(() => "slept"),
          workflow.waitFor("a"),
          workflow.waitFor("b", { timeout: new Date(2000), default: "timed out" }),
        ]);"""
    )

    def winner(name, at):
        return resume(runtime, {"signal/1": {"name": name, "value": name, "at": at}}).json

    assert [winner("a", 1999), winner("a", 2001)] == ["a", "timed out"]
    assert [winner("b", 2000), winner("b", 2001)] == ["b", "timed out"]


def test_a_child_is_asked_for_until_it_reports(workflow, listener):
    runtime = workflow('export default () => workflow.child("inner", [1]);')
    requests = listener.expect(COMMITTED)
    assert changes_of(resume(runtime)) == {"run": {"state": "waiting"}}
    fields, [child] = saved(requests), json.loads(requests[0].body)["children"]
    assert (child["function"], child["input"]) == ("inner", "[1]")
    assert changes_of(resume(runtime, fields)) == {"children": [child], "run": {"state": "waiting"}}

    report = {"child": child["id"], "state": "succeeded", "value": 2**64, "at": 1}
    assert resume(runtime, fields | {"signal/1": report}).json == 2**64
    cancelled = changes_of(resume(runtime, fields | {"cancel": {"at": 1}}))
    assert cancelled["cancelChildren"] == [{"function": "inner", "id": child["id"]}]
    assert cancelled["run"] == {"state": "cancelled"}


def test_a_failure_has_its_place_in_the_cause_and_not_in_the_body(workflow, listener):
    runtime = workflow(
        """export default async (order) => {
          await workflow.step(order.step, () => {
            throw new PermanentError("declined");
          });
        };"""
    )
    listener.expect(COMMITTED)
    declined = resume(runtime, body='{"step": "charge"}')
    cause = "order.mjs:4: step 'charge' failed after 1 attempt: PermanentError: declined"
    assert (declined.status, changes_of(declined)["run"]["cause"]) == (500, cause)
    assert "declined" not in declined.text
    assert "step 'charge' failed in attempt 1: PermanentError: declined" in runtime.log
    assert changes_of(resume(runtime, body=""))["run"]["cause"].startswith("order.mjs:3: TypeError")


def test_input_is_json_or_text(workflow):
    runtime = workflow("export const main = (input) => [typeof input, input];")
    assert resume(runtime, body="é".encode()).json == ["string", "é"]
    assert resume(runtime, body="").json == ["undefined", None]
    declared = runtime.call("POST", "/", "{", turn("run") | {"Content-Type": "application/json"})
    assert "the input is declared as JSON, and is not" in changes_of(declared)["run"]["cause"]
    assert runtime.call().status == 400


def test_code_that_is_no_workflow_fails_to_load(start):
    assert "Export the workflow's function" in load_error(start("nodejs"), "", "workflow")
    listener = "export default (req, res) => res.end();"
    assert "leave out --workflow" in load_error(start("nodejs"), listener, "workflow")


def test_a_paused_run_leaves_nothing_behind(workflow, listener):
    runtime = workflow(
        """(await import("node:v8")).setFlagsFromString("--expose-gc");
        const [gc, held] = [(await import("node:vm")).runInNewContext("gc"), []];
        export default async (isCheck) => {
          if (isCheck) return gc(), held.filter((one) => one.deref()).length;
          const local = {};
          held.push(new WeakRef(local));
          await Promise.all([workflow.sleep(60), workflow.step("a", () => local)]);
          return local;
        };"""
    )
    listener.expect(*[COMMITTED] * 6)
    connection = runtime.connect()
    for _ in range(3):
        assert connection.call("POST", "/", "false", turn("run")).status == 202
    assert connection.call("POST", "/", "true", turn("run")).json == 0
    assert (runtime.terminate(), runtime.log) == (0, "")


def test_a_functions_own_copy_of_the_module_works_with_the_runtimes(start, listener):
    module = INSTALLED / "nodejs/node_modules/troupe"
    files = {f"node_modules/troupe/{file.name}": file.read_bytes() for file in module.glob("*.js*")}
    code = """export default () => workflow
      .step("a", () => { throw new PermanentError(); })
      .catch((error) => error instanceof workflow.StepError && error.attempts);"""
    runtime = start("nodejs", **listener.variables)
    runtime.load(files | {"index.mjs": IMPORT + code}, handler="workflow")
    listener.expect(COMMITTED)
    assert resume(runtime).json == 1
