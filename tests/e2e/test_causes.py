"""What a function raised, or why its build failed: who is told, and who is not."""

import pytest

from harness import builds, resources
from harness.admin import await_logged, details_after
from harness.space import Function
from harness.waiting import settles

pytest_plugins = ["harness.queue_fixtures"]

alike_on_a_cluster = pytest.mark.local("a cluster would add only the wait for pods")

ORDERS_PY = """from flask import request
def main():
    return {"tea": "ok", "busy": ("later", 503)}[request.args["item"]]
"""
ORDERS_JS = """module.exports = async () => {

  throw new RangeError("no café");
};
"""


def create(space, folder, runtime, file, code, *flags):
    (folder / file).write_text(code)
    space.environments.create(resources.environment(runtime))
    space.cli("fn", "create", "--name", "orders", "--env", runtime, "--code", folder / file, *flags)
    function = Function(space, "orders")
    space.route("orders", "orders", prefix=function.path)
    return function


def causes(function, calls):
    return [(each["count"], each["cause"]) for each in details_after(function, calls)["causes"]]


@pytest.mark.sanitize
def test_what_a_function_raised_is_counted_by_cause_and_kept_from_its_caller(space, tmp_path):
    orders = create(space, tmp_path, "python", "orders.py", ORDERS_PY)

    *_, last = [orders.call(item=item) for item in ("milk", "tea", "busy", "rum", "milk")]

    assert (last.status, last.text) == (500, "Internal server error")
    assert "troupe-cause" not in str(last.headers).lower()
    assert causes(orders, 5) == [
        (2, "orders.py:3: KeyError: 'milk'"),
        (1, "orders.py:3: KeyError: 'rum'"),
        (1, "the function itself answered 503; its log may say why"),
    ]
    shown = details_after(orders, 5)
    latest = shown["failures"][0]
    assert latest["cause"] == "orders.py:3: KeyError: 'milk'"
    assert shown["causes"][0]["lastRequestId"] == latest["requestId"]
    described = space.cli("fn", "describe", "--name", "orders").stdout.splitlines()
    row = f"2 {latest['time']} orders.py:3: KeyError: 'milk'"
    assert row.split() in [line.split() for line in described]


@alike_on_a_cluster
@pytest.mark.parametrize(
    ("runtime", "file", "code", "cause"),
    [
        ("nodejs", "orders.js", ORDERS_JS, "orders.js:3: RangeError: no café"),
        ("binary", "orders.sh", "exit 3", "orders.sh: exit status 3"),
    ],
    ids=["nodejs", "binary"],
)
def test_other_runtimes_give_causes_too(space, tmp_path, runtime, file, code, cause):
    orders = create(space, tmp_path, runtime, file, code)

    answers = [orders.call() for _ in range(2)]

    assert "troupe-cause" not in str(answers[0].headers).lower()
    assert causes(orders, 2) == [(2, cause)]


@pytest.mark.local("the broker and the function's other end are on loopback")
@pytest.mark.sanitize
def test_a_queue_shows_the_cause_and_keeps_it_from_its_error_topic(nats_queue):
    header = {"X-Troupe-Cause": "a.py:3: KeyError: 'milk'%0Aagain"}
    nats_queue.callee.react = lambda call: call.answer(500, b"", header)
    nats_queue.keep_errors()
    nats_queue.subscribe()

    nats_queue.deliver(b"order")

    error = "request returned failure: 500: a.py:3: KeyError: 'milk' again"
    settles(lambda: nats_queue.state()["lastError"], error)
    [record] = nats_queue.broker.records(nats_queue.error_topic)
    assert "milk" not in repr(record)


@alike_on_a_cluster
def test_a_worker_that_idles_out_logs_the_thread_that_it_cut_off(space, tmp_path):
    code = """import threading, time
def send(): time.sleep(600)
def main():
    threading.Thread(target=send, name="mailer").start()
    return "ok"
"""
    orders = create(space, tmp_path, "python", "orders.py", code, "--idletimeout", 1)

    orders.call().ok()

    await_logged(orders, "own work still ran: thread 'mailer' at orders.py:2")


@builds.decided_by_the_actor
def test_a_syntax_error_fails_a_source_build_with_its_file_and_line(space):
    builder = builds.builder("python", "build")
    space.environments.create(resources.environment("python", builder=builder))
    source = resources.zipped({"main.py": "def main(): return 'ok'", "orders.py": "\n1 +* 2"})

    reason = builds.Package(space).create(source, "python").fails("SyntaxError")

    assert reason == (
        "the build command exited with status 1: orders.py:2: SyntaxError: invalid syntax"
    )
